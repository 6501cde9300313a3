"""Once nothing can enter: delete members, swap them for rivals, and recall what was deleted."""

from collections.abc import Sequence

from mitables.kernels.jit import map_threads
from mitables.selection.stepwise.guard import Guard
from mitables.selection.stepwise.members import Member
from mitables.selection.stepwise.rivals import Contest
from mitables.selection.stepwise.scores import Evidence, Scores
from mitables.selection.stepwise.search import MOST_DELETIONS, Search
from mitables.selection.stepwise.standing import Failure, Standing, guard_against


def prune(search: Search) -> bool:
    """Delete the weakest member for as long as any fails. False if none does."""
    search.seeds = search.screen.interacting(search.members)
    steps = len(search.steps)
    while failing := _failures(search):
        while failing:
            evidence, without = failing.pop()
            search.drop(evidence, without)
            search.deletions[evidence.offer.column] += 1
            failing = _still_failing(search, failing)
    return len(search.steps) > steps


def _standing(search: Search, columns: Sequence[int]) -> Standing:
    members = {column: search.members[column] for column in columns}
    return Standing(
        search.problem, search.model, search.screen, search.seeds, members, search.log_level(0)
    )


def _failures(search: Search) -> list[Failure]:
    """The weakest last."""
    if not (columns := search.selected):
        return []
    standing, progress = _standing(search, columns), search.problem.settings.progress
    progress.start("Checking the features", len(columns))

    def judge(column: int) -> Failure | None:
        failure = standing.failure(column, column in search.guarded)
        progress.advance(1)
        return failure

    found = map_threads(judge, columns, search.problem.n * len(columns) * 10)
    search.guarded = {c for c, failure in zip(columns, found, strict=True) if not failure}
    return sorted(filter(None, found), key=_rank)


def _still_failing(search: Search, failing: list[Failure]) -> list[Failure]:
    """After a deletion, with the weakest judged afresh. The rest have seldom grown weaker."""
    if not failing:
        return []
    standing = _standing(search, [each.evidence.offer.column for each in failing])
    fresh: set[int] = set()
    while failing and (column := failing[-1].evidence.offer.column) not in fresh:
        fresh.add(column)
        again = standing.failure(column, was_guarded=False)
        failing = sorted(filter(None, [*failing[:-1], again]), key=_rank)
    return failing


def _rank(failure: Failure) -> tuple[float, float, int]:
    """What its shape must pay only breaks ties, or steps would always be the first to go."""
    return round(failure.evidence.log_pvalue, 4), *failure.evidence.rank


def swap(search: Search) -> bool:
    """Give each member's place to a rival that does better there. False if none does.

    What was best when it entered may be only a true feature's neighbour.
    """
    search.alternatives = {column: [] for column in search.selected}
    steps = len(search.steps)
    for column in search.selected:
        whole = search.members[column].whole(search.model)
        if not (contest := Contest.of(search.model, search.screen, whole, search.members)):
            continue
        search.alternatives[column] = contest.alternatives(search.log_level(0))
        if rival := _successor(search, contest):
            search.drop(contest.holder, contest.without, rival.offer.column)
            search.replaced.add(column)
            search.admit([rival])
    return len(search.steps) > steps


def _successor(search: Search, contest: Contest) -> Evidence | None:
    """The best rival that may enter, if it still wins under the guard and once it is fitted."""
    if (place := contest.challenger(search.refused | search.replaced)) is None:
        return None
    rival, estimates = contest.tests[place], contest.scores.estimates(place)
    guard = Guard(search.problem, contest.without, search.seeds, [rival.offer.column])
    rival = guard_against(guard, contest.without, rival, estimates)
    if not (contest.is_won_by(rival) and search.has_coefficients_for([rival])):
        return None
    if rival.offer.pooled:  # the likelihood is not that of one shift
        return rival
    model = contest.without.adding(rival.offer.terms)
    is_better = model.log_likelihood > search.model.log_likelihood
    return rival if is_better or model.width < search.model.width else None


def recall(search: Search) -> bool:
    """Test the barred columns afresh, and readmit one if all can stand with it. False if none can.

    Weak entrants can make a strong member look like their proxy, before they fall themselves.
    """
    offers = map(search.screen.best_offer, search.barred)
    tests = [Scores(search.model, [offer]).calibrated([0])[0] for offer in offers]
    level = search.log_level()
    for evidence in sorted(tests, key=lambda test: test.rank):
        column = evidence.offer.column
        search.missed[column] = evidence
        if evidence.log_paid >= level or not search.has_coefficients_for([evidence]):
            continue
        standing = _standing_with(search, evidence)
        if failure := standing.failure(column, was_guarded=False):
            search.missed[column] = failure.evidence
            continue
        may_return = search.room and search.deletions[column] == MOST_DELETIONS
        if may_return and not any(standing.failure(c, was_guarded=False) for c in search.selected):
            search.admit([evidence])
            return True
    return False


def _standing_with(search: Search, entrant: Evidence) -> Standing:
    offer = entrant.offer
    members = {column: search.members[column] for column in search.selected}
    members[offer.column] = Member((offer,), search.screen.weights(offer.column))
    model = search.model.adding(offer.terms)
    return Standing(search.problem, model, search.screen, search.seeds, members, search.log_level())
