"""Held-out AUC and log-loss of `mi_select(...).fit()`, beside a cross-validated lasso and abess.

    python -m tests.benchmarks.held_out ../shared/real/*.csv ../shared/heart/*.csv

The response is a file's last column, and files where it is not binary are skipped. Everything is
redone in each of five folds. "features" counts the columns of the file that a model uses.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

import mitables as mt

FOLDS = 5
FEWEST_CASES = 5  # for a level to get a column of a peer's matrix
REPEATED_ROWS = {"chd"}  # whose copies would be on both sides of a split
LEFT_OUT = {"respiratory": ["id"], "wdbc": ["id"]}


def read(path, most_rows):
    data = pd.read_csv(path).drop(columns=LEFT_OUT.get(path.stem, []))
    if path.stem in REPEATED_ROWS:
        data = data.drop_duplicates()
    if len(data) > most_rows:
        data = data.sample(most_rows, random_state=0)
    return data.rename(columns={data.columns[-1]: "y"})


def selection(train, test, **options):
    selected = mt.mi_select("y ~ .", train, progress=False, **options)
    return selected.fit().predict(test).iloc[:, 1].to_numpy(), len(selected.selected)


def matrices(train, test):
    """Standardised numbers, with indicators of gaps and of levels; and each column's source."""
    both, columns, sources = pd.concat([train, test]).drop(columns="y"), [], []
    for name, values in both.items():
        known = values.iloc[: len(train)]
        if pd.api.types.is_numeric_dtype(values):
            new = [values.fillna(known.median()), values.isna()]
        else:
            counts = known.value_counts()
            new = [values == level for level in counts.index[counts >= FEWEST_CASES]]
            new.append(values.isna())
        columns += new
        sources += [name] * len(new)
    matrix = np.column_stack(columns).astype(float)
    known = matrix[: len(train)]
    varies = np.ptp(known, axis=0) > 0
    matrix = (matrix - known.mean(axis=0))[:, varies] / known.std(axis=0)[varies]
    return matrix[: len(train)], matrix[len(train) :], np.array(sources)[varies]


def peer(make, train, test):
    known, new, sources = matrices(train, test)
    model = make().fit(known, train["y"].to_numpy())
    slopes = np.ravel(model.coef_)
    return expit(new @ slopes + model.intercept_), len(set(sources[slopes != 0]))


def lasso():
    return LogisticRegressionCV(
        Cs=np.logspace(-2.5, 1, 12),
        l1_ratios=[1],
        solver="liblinear",
        scoring="neg_log_loss",
        intercept_scaling=10,
        tol=1e-3,
        random_state=0,
    )


def best_subset():
    from abess import LogisticRegression

    return LogisticRegression()


METHODS = {
    "default": selection,
    "fdr": partial(selection, error="fdr", alpha=0.2),
    "lasso": partial(peer, lasso),
    "abess": partial(peer, best_subset),
}


def held_out(data, method):
    data = data.assign(y=pd.factorize(data["y"], sort=True)[0])
    figures = []
    for known, new in StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(data, data["y"]):
        test = data.iloc[new]
        chances, features = method(data.iloc[known], test)
        auc, loss = roc_auc_score(test["y"], chances), log_loss(test["y"], chances)
        figures.append({"auc": auc, "log_loss": loss, "features": features})
    return pd.DataFrame(figures).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--most-rows", type=int, default=10**9, help="sample larger files")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = {}
    for path in arguments.files:
        data = read(path, arguments.most_rows)
        if data["y"].nunique() == 2:
            figures = {name: held_out(data, METHODS[name]) for name in arguments.methods}
            rows[path.stem] = pd.concat(figures)
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    print(table.round(4).to_string())


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
