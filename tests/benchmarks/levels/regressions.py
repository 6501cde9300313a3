"""The p-values of logits, ordinal logits and conditional logits. The other terms have effects."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import mitables as mt
from tests.benchmarks.levels.study import Study

CUTS = [-1.0, 0.0, 1.5]


class Design(NamedTuple):
    """`x` is tested. A column is a number if it has 0 levels, and otherwise a factor."""

    n: int
    x: int
    others: tuple[int, ...]
    intercept: float = 0.0
    skew: float = 0.0  # the log of the ratio of the commonest level's share to the rarest's

    @property
    def few_tables(self):
        """Whether one coefficient of `x` rests on so few cases that its level may be low."""
        return self.x > 2 or self.n <= 30


def column(rng, design, levels):
    """The values, and their effect's basis [case, any], of unit variance."""
    if not levels:
        values = rng.normal(size=design.n)
        return values, values[:, None]
    shares = np.exp(-np.linspace(0, design.skew, levels))
    codes = rng.choice(levels, design.n, p=shares / shares.sum())
    return pd.Categorical(codes), np.eye(levels)[codes]


def predictors(rng, design, effect, events):
    """The frame and its log-odds [case, event]. An effect is about as large as a test can find."""
    frame = {}
    log_odds = np.full((design.n, events), design.intercept)
    for place, levels in enumerate(design.others):
        frame[f"z{place}"], basis = column(rng, design, levels)
        spread = min(0.6, 1.3 / np.sqrt(len(design.others)))
        log_odds += basis @ rng.normal(0, spread, (basis.shape[1], events))
    frame["x"], basis = column(rng, design, design.x)
    if effect:
        part = (basis - basis.mean(axis=0)) @ rng.normal(size=(basis.shape[1], events))
        noncentrality = 4 + 3 * np.sqrt(max(design.x - 1, 1) * events)
        log_odds += part * np.sqrt(6 * noncentrality / max((part**2).sum(), 1e-9))
    return frame, log_odds


def right_side(frame):
    return " + ".join(name for name in frame if name not in ("y", "set"))


def draw_classes(rng, design, effect, events=1):
    frame, log_odds = predictors(rng, design, effect, events)
    utilities = np.pad(log_odds, ((0, 0), (1, 0))) + rng.gumbel(size=(design.n, events + 1))
    frame["y"] = pd.Categorical(utilities.argmax(axis=1))
    return f"y ~ {right_side(frame)}", pd.DataFrame(frame)


def draw_ordered(rng, design, effect):
    frame, log_odds = predictors(rng, design, effect, 1)
    frame["y"] = np.digitize(log_odds[:, 0] + rng.logistic(size=design.n), CUTS)
    return f"y ~ {right_side(frame)}", pd.DataFrame(frame)


def draw_matched(rng, design, effect, cases, controls):
    frame, log_odds = predictors(rng, design, effect, 1)
    log_odds = log_odds.reshape(-1, cases + controls)
    chances = expit(log_odds - log_odds.mean(axis=1, keepdims=True) + np.log(cases / controls))
    events = np.zeros(chances.shape, int)
    while (again := events.sum(axis=1) != cases).any():
        events[again] = rng.random(events[again].shape) < chances[again]
    frame["y"] = events.ravel()
    frame["set"] = np.arange(design.n) // (cases + controls)
    return f"y ~ {right_side(frame)} | set", pd.DataFrame(frame)


class Family(NamedTuple):
    name: str
    kind: str
    draw: Callable
    fit: Callable = mt.logit


def names(family):
    return [f"{family.name}: {what}" for what in ("a term", "a coefficient or contrast", "fit")]


def tests_of_x(rng, effect, family, design):
    """`drop1`, `add1`, `anova` and `term_tests` give one test, and so do `tidy` and `contrasts`."""
    term, coefficient, fit = names(family)
    formula, frame = family.draw(rng, design, effect)
    model = family.fit(formula, frame)
    tested = mt.anova(model.update(". ~ . - x"), model)
    pvalues = {term: tested["pvalue"].iloc[1]}
    if design.x <= 2:
        pvalues[coefficient] = model.contrasts("x")["pvalue"].iloc[0]
    elif not effect:
        first_two = frame["x"].cat.categories[:2].tolist()
        pvalues[coefficient] = model.contrasts("x", at=first_two)["pvalue"].iloc[0]
    if not effect and family.kind != "ConditionalFit" and all((design.x, *design.others)):
        pvalues[fit] = model.grouped_pvalue
    if not effect and family.kind == "OrdinalFit" and design.x <= 4:
        check = model.proportional_odds
        pvalues[PROPORTIONAL] = check and check.pvalue
    return pvalues


def misfit(rng, effect, groups, trials, intercept):
    """Groups with their own values of two numbers. The effect is a difference among them."""
    frame = pd.DataFrame(rng.normal(size=(groups, 2)), columns=["a", "b"])
    sizes = rng.integers(1, 2 * trials, groups)
    spread = effect * np.sqrt(20 / np.sqrt(groups) / trials)
    log_odds = intercept + 0.6 * frame["a"] - 0.4 * frame["b"] + rng.normal(0, spread, groups)
    frame["events"] = rng.binomial(sizes, expit(log_odds))
    frame["others"] = sizes - frame["events"]
    return {"Logit: fit": mt.logit("cbind(events, others) ~ a + b", frame).grouped_pvalue}


def unlike_slopes(rng, effect, n):
    """The effect spreads the classes at one level, so that its slope differs by threshold."""
    frame = pd.DataFrame({"z": rng.normal(size=n), "x": rng.integers(2, size=n)})
    noise = rng.logistic(size=n) * np.exp(effect * frame["x"] * 7 / np.sqrt(n))
    frame["y"] = np.digitize(0.6 * frame["z"] + 0.5 * frame["x"] + noise, CUTS)
    check = mt.ologit("y ~ z + x", frame).proportional_odds
    return {PROPORTIONAL: check and check.pvalue}


PROPORTIONAL = "Ordinal logit: proportional odds"
LOGIT = Family("Logit", "LogitFit", draw_classes)
MULTINOMIAL = Family("Multinomial logit", "LogitFit", partial(draw_classes, events=3))
ORDINAL = Family("Ordinal logit", "OrdinalFit", draw_ordered, mt.ologit)
PAIRS, ONE_TO_THREE, THREE_EACH = (
    Family("Conditional logit", "ConditionalFit", partial(draw_matched, cases=k, controls=m))
    for k, m in [(1, 1), (1, 3), (3, 3)]
)

DENSE = {
    "logit, 2,000 cases": (LOGIT, Design(2000, 2, (3, 2))),
    "4 classes, 4,000 cases": (MULTINOMIAL, Design(4000, 2, (3,))),
    "ordinal, 2,000 cases": (ORDINAL, Design(2000, 2, (3,))),
    "300 pairs": (PAIRS, Design(600, 0, (0, 3))),
}
SPARSE = {
    "logit, 20 levels, 100 cases": (LOGIT, Design(100, 20, (3,))),
    "logit, 12 uneven levels, 300 cases, 8% events": (LOGIT, Design(300, 12, (0, 0), -2.5, 4)),
    "logit, 15 other numbers, 100 cases": (LOGIT, Design(100, 0, (0,) * 15, -0.5)),
    "logit, 15 other levels, 90 cases": (LOGIT, Design(90, 2, (15,))),
    "logit, 30 cases": (LOGIT, Design(30, 2, (0,))),
    "4 classes, 10 levels, 100 cases": (MULTINOMIAL, Design(100, 10, (2,), -0.5)),
    "4 classes, 5 other numbers, 80 cases": (MULTINOMIAL, Design(80, 0, (0,) * 5)),
    "ordinal, 20 levels, 80 cases": (ORDINAL, Design(80, 20, (2,))),
    "ordinal, 12 other levels, 70 cases": (ORDINAL, Design(70, 2, (12,), -1.0)),
    "40 pairs, 8 levels": (PAIRS, Design(80, 8, (0, 0))),
    "40 sets of 1 : 3, 8 other numbers": (ONE_TO_THREE, Design(160, 0, (0,) * 8)),
    "15 sets of 3 : 3, 15 levels": (THREE_EACH, Design(90, 15, (0, 0))),
}
# Groups, their mean size, and the intercept.
GROUPS = {"200 groups of about 2": (200, 2, 0.0), "40 groups of about 12, rare": (40, 12, -2.5)}

MEMBERS = ["term_tests", "drop1", "add1", "tidy", "odds_ratios", "contrasts"]


def covers(family):
    members = [*MEMBERS]
    if family.kind != "ConditionalFit":
        members += ["grouped_pvalue", "glance.grouped_pvalue"]
    return ["anova", *(f"{family.kind}.{member}" for member in members)]


STUDIES = [
    Study(
        label,
        partial(tests_of_x, family=family, design=design),
        sparse=label in SPARSE,
        covers=covers(family),
        conservative=[names(family)[1]] if design.few_tables else [],
    )
    for label, (family, design) in (DENSE | SPARSE).items()
]
STUDIES += [
    Study(
        label,
        partial(misfit, groups=groups, trials=trials, intercept=intercept),
        sparse=True,
        covers=["LogitFit.grouped_pvalue"],
    )
    for label, (groups, trials, intercept) in GROUPS.items()
]
STUDIES += [
    Study(
        f"proportional odds, {n:,} cases",
        partial(unlike_slopes, n=n),
        sparse=n < 100,
        covers=["OrdinalFit.proportional_odds"],
    )
    for n in (1000, 40)
]
