"""Forward entry: one pass over the columns, given the members' fitted model."""

import math
from collections.abc import Mapping, Sequence

from mitables.kernels.jit import Array
from mitables.selection.pairs.scan import log_pair_count
from mitables.selection.stepwise.finalists import SLACK, finalists
from mitables.selection.stepwise.guard import Guard
from mitables.selection.stepwise.scores import Evidence, Scores
from mitables.selection.stepwise.screen import Screen, effect_of
from mitables.selection.stepwise.search import FIRST_ROOM, Search
from mitables.selection.stepwise.shapes import Offer
from mitables.selection.stepwise.standing import first_to_pass, guard_against, simpler_offers
from mitables.selection.stepwise.together import group, masked_pair

SURPLUS = 1.5  # finalists for each place on a quick pass, since some are copies of others
RUNNERS_UP = 24  # tested on a thorough pass though not hopeful, since the screen can understate
REPORTED = 12  # of those, the best are calibrated though they fail, for the summary
RESHAPING = 0.05  # the level, over the number of members, at which one gets a richer shape


def grow(search: Search, thorough: bool) -> bool:
    """Make one pass over the columns, and admit what passes. False if nothing does."""
    progress, members, model = search.problem.settings.progress, search.members, search.model
    progress.start(f"Selecting, with {len(search.selected)} in", 1)
    lined = [column for column, member in members.items() if member.has_line]
    if thorough:
        effects = [effect_of(model, column, member.weights) for column, member in members.items()]
        search.screen = Screen(model, search.columns, lined, effects)
        # This pass may be the last, so no verdict from an earlier model stands.
        search.proxies = {c: given for c, given in search.proxies.items() if given is model}
        search.missed = {column: search.missed[column] for column in search.proxies}
        rounds = finalists(search.screen, _margins(search), math.inf, RUNNERS_UP)
    else:
        search.screen = Screen(model, search.hopeful, lined)
        rounds = finalists(search.screen, _margins(search), SURPLUS * search.room + FIRST_ROOM, 0)
    progress.advance(1)
    for offers in rounds:
        if entrants := _winners(search, offers, thorough):
            search.admit(entrants)
            return True
    return False


def _log_level(search: Search, column: int, ahead: int) -> float:
    """For an offer that has so many new members `ahead` of it on its pass."""
    if column in search.members:
        return math.log(RESHAPING / len(search.members))
    return search.log_level(ahead + 1)


def _margins(search: Search) -> Array:
    """How far above its most lenient level each screened test is; infinite if it is barred."""
    logs, place = search.screen.log_pvalues, search.screen.columns.place
    if search.room:
        margins = logs - search.log_level(search.room)
    else:  # none is hopeful, but the best are still runners-up
        margins = logs - logs.min(initial=0) + SLACK
    margins[:, [place[c] for c in (*search.refused, *search.members) if c in place]] = math.inf
    for column, member in search.members.items():
        j, shapes = place[column], member.open_shapes
        margins[:, j, shapes] = logs[:, j, shapes] - _log_level(search, column, 0)
    return margins


def _winners(search: Search, offers: Sequence[Offer], thorough: bool) -> list[Evidence]:
    """The strongest offers in turn, each of which passes given those before it."""
    scores, room = Scores(search.model, offers), search.room
    plain = scores.plain()
    tested = _calibrated(search, scores, plain, REPORTED if thorough else 0)
    winners: dict[int, Evidence] = {}
    for place, evidence in tested.items():
        column = evidence.offer.column
        if column in winners or column in search.proxies:
            continue
        is_new = column not in search.members
        ahead = len(winners.keys() - search.members.keys())
        level = _log_level(search, column, ahead)
        may_enter = not is_new or ahead < room
        if may_enter and winners and evidence.log_paid < level:
            evidence = evidence.scaled(scores.directions(place).statistic / plain[place].statistic)
        # Once a member has fallen, proxies are about: so guard now, and not only later.
        if may_enter and is_new and search.deletions and evidence.log_paid < level:
            evidence = _guarded(search, evidence, scores.estimates(place), level, not winners)
        passes = may_enter and evidence.log_paid < level
        if passes and search.has_coefficients_for([*winners.values(), evidence]):
            winners[column] = evidence
            scores = scores.given(place)
        elif is_new and thorough:
            search.missed.setdefault(column, evidence)
    if thorough and not winners and room > 1:
        return _together(search, scores, tested)
    return list(winners.values())


def _guarded(
    search: Search, evidence: Evidence, estimates: Array, level: float, is_first: bool
) -> Evidence:
    """The first on a pass has no others to allow for, so it may fall back on its simplest shape."""
    column, model = evidence.offer.column, search.model
    guard = Guard(search.problem, model, search.seeds, [column])
    evidence = guard_against(guard, model, evidence, estimates)
    if evidence.log_paid < level:
        return evidence
    simpler = simpler_offers(evidence.offer, search.screen) if is_first else []
    if passed := first_to_pass(guard, model, simpler, level):
        return passed
    search.proxies[column] = model
    search.missed[column] = evidence
    return evidence


def _calibrated(
    search: Search, scores: Scores, plain: Sequence[Evidence], reported: int
) -> dict[int, Evidence]:
    """The tests that may pass and the first few `reported`, by place, the strongest first."""
    room = search.room
    ranked = sorted(range(len(plain)), key=lambda place: plain[place].rank)
    places = [
        place
        for rank, place in enumerate(ranked)
        if plain[place].log_paid < _log_level(search, plain[place].offer.column, room)
        or (rank < reported and plain[place].df)
    ]
    tests = dict(zip(places, scores.calibrated(places), strict=True)) if places else {}
    return {place: tests[place] for place in sorted(tests, key=lambda place: tests[place].rank)}


def _together(search: Search, scores: Scores, tested: Mapping[int, Evidence]) -> list[Evidence]:
    out = search.refused | search.members.keys()
    missed = {place: test for place, test in tested.items() if test.offer.column not in out}
    first, thresholds = len(search.selected) + 1, search.thresholds
    pair_level = math.log(thresholds.alpha) - log_pair_count(search.problem)
    entrants = group(
        scores,
        missed,
        lambda size: thresholds.log_level(first, size - 1),
        search.within_k(REPORTED),
    ) or masked_pair(scores, missed, search.log_level(2), pair_level)
    return entrants if search.has_coefficients_for(entrants) else []
