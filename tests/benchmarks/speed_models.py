"""Logits beside the quicker of statsmodels and scikit-learn, and `ologit` beside `MASS::polr`.

The peers of a logit start from the same frame, but skip the formula: `pd.get_dummies` gives them
their matrix. In the row "by formula", statsmodels reads one as we do. scikit-learn cannot.
"""

from functools import partial

import numpy as np
import pandas as pd

import mitables as mt
from tests.benchmarks.peers import r_seconds, seconds

PRECISION = 1e-8  # of the peers' own criteria, which then give the coefficients to 1e-6


def cases(n, numbers, factors=0, classes=2, ordered=False):
    """Correlated numbers and five-level factors, each with an effect on the response."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, numbers)) + 0.5 * rng.normal(size=(n, 1))
    codes = rng.integers(5, size=(n, factors))
    effects = rng.normal(size=(numbers + factors, classes)) / np.sqrt(numbers + factors)
    linear = np.hstack([x, codes - 2]) @ effects
    if ordered:
        y = pd.qcut(linear[:, 0] + rng.logistic(size=n), classes, labels=False)
    else:
        y = (linear + rng.gumbel(size=linear.shape)).argmax(axis=1)
    columns = {f"x{j}": each for j, each in enumerate(x.T)}
    columns |= {f"f{j}": pd.Categorical(each) for j, each in enumerate(codes.T)}
    return pd.DataFrame(columns | {"y": y})


def encoded(data):
    return pd.get_dummies(data.drop(columns="y"), drop_first=True, dtype=float).to_numpy()


def sklearn_fit(data):
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=PRECISION)
    return model.fit(encoded(data), data.y.to_numpy())


def statsmodels_fit(data):
    import statsmodels.api as sm

    model = sm.Logit if data.y.max() == 1 else sm.MNLogit
    design = np.column_stack([np.ones(len(data)), encoded(data)])
    return model(data.y.to_numpy(), design).fit(disp=False, tol=PRECISION)


def statsmodels_formula_fit(data):
    import statsmodels.formula.api as smf

    formula = "y ~ " + " + ".join(data.columns.drop("y"))
    return smf.logit(formula, data).fit(disp=False, tol=PRECISION)


def logit(peers=(sklearn_fit, statsmodels_fit), **shape):
    data = cases(**shape)
    ours = seconds(partial(mt.logit, "y ~ .", data))
    return [ours], min(seconds(partial(peer, data)) for peer in peers)


def ologit(**shape):
    data = cases(**shape, classes=5, ordered=True)
    ours = seconds(partial(mt.ologit, "y ~ .", data))
    as_matrix = not shape.get("factors")
    setup = "d <- data.frame(x, y = factor(y))" if as_matrix else ""
    return [ours], r_seconds("MASS", "polr(y ~ ., d)", data, setup, as_matrix)


LOGITS = {
    "100,000 × 20 numbers": {"n": 100_000, "numbers": 20},
    "20,000 × 100 numbers": {"n": 20_000, "numbers": 100},
    "50,000 × 10 numbers and 10 factors": {"n": 50_000, "numbers": 10, "factors": 10},
    "1,000 × 10 numbers": {"n": 1000, "numbers": 10},
    "1,000 × 10 numbers, by formula": {
        "n": 1000,
        "numbers": 10,
        "peers": [statsmodels_formula_fit],
    },
    "20,000 × 20 numbers, 5 classes": {"n": 20_000, "numbers": 20, "classes": 5},
}
OLOGITS = {
    "20,000 × 10 numbers": {"n": 20_000, "numbers": 10},
    "20,000 × 8 factors": {"n": 20_000, "numbers": 0, "factors": 8},
}
WORKLOADS = {
    f"{measure.__name__}, {name}": (partial(measure, **shape), target)
    for measure, shapes, target in ((logit, LOGITS, "2×"), (ologit, OLOGITS, "10×"))
    for name, shape in shapes.items()
}
