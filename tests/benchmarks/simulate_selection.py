"""Studies of the default selection. Each takes a design's name, the runs and a seed."""

import warnings

import numpy as np
from threadpoolctl import threadpool_limits

import mitables as mt
from tests import designs, proxies

FDR = 0.1


def studies(design, runs, seed):
    return (design(np.random.default_rng([seed, run])) for run in range(runs))


def select(data, formula="y ~ .", **options):
    return set(mt.mi_select(formula, data, progress=False, **options).selected)


def recovery(design, runs, seed, choose=select, **options):
    exact = false = 0
    for data, truth in studies(design, runs, seed):
        selected = choose(data, **options)
        exact += selected == truth
        false += not selected <= truth
    return f"exact {exact / runs:.1%} | any false {false / runs:.1%}"


def selection(name, runs, seed):
    return recovery((designs.DESIGNS | designs.MANY_FEATURES)[name], runs, seed)


def by_peer(data, make):
    features = data.drop(columns="y")
    matrix = ((features - features.mean()) / features.std()).to_numpy(float)
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        slopes = np.ravel(make().fit(matrix, data["y"].to_numpy()).coef_)
    return set(features.columns[slopes != 0])


def peers(name, runs, seed):
    from tests.benchmarks.held_out import best_subset, lasso

    design = designs.MANY_FEATURES[name]
    return " | ".join(
        f"{peer}: {recovery(design, runs, seed, by_peer, make=make)}"
        for peer, make in {"abess": best_subset, "lasso": lasso}.items()
    )


def stand_ins(data, selected, truth):
    """The false features that account for half the variance of a true one that was missed."""
    false, missed = list(selected - truth), list(truth - selected)
    shared = data[false + missed].astype(float).corr().loc[false, missed] ** 2
    return int((shared > 0.5).any(axis=1).sum())


def discoveries(name, runs, seed):
    figures = []
    for data, truth in studies(designs.FDR_DESIGNS[name], runs, seed):
        selected = select(data, error="fdr", alpha=FDR)
        size = max(len(selected), 1)
        shares = len(selected - truth) / size, stand_ins(data, selected, truth) / size
        figures.append([*shares, len(selected & truth)])
    rate, standing_in, found = np.mean(figures, axis=0)
    return f"false discovery rate {rate:.3f} | stand-ins {standing_in:.3f} | true found {found:.1f}"


def proxy(name, runs, seed):
    frames = studies((proxies.DESIGNS | proxies.TRUE_DESIGNS)[name], runs, seed)
    return f"enters {np.mean([bool(select(data, proxies.formula(data))) for data in frames]):.1%}"


def null_drug(name, runs, seed):
    frames = studies(proxies.confounded_drug, runs, seed)
    fits = (mt.mi_select(name, data, progress=False).fit() for data in frames)
    tests = (fit.term_tests().set_index("term") for fit in fits)
    pvalues = np.array([each.pvalue.filter(like="drug").min() for each in tests])
    return f"significant {np.mean(pvalues <= 0.05):.1%}"


def matched(name, runs, seed):
    return recovery(designs.MATCHED_DESIGNS[name], runs, seed, formula="y ~ . | set")


def survey(name, runs, seed):
    return recovery(designs.SURVEY_DESIGNS[name], runs, seed, survey=mt.Survey("w", "subject"))


STUDIES = {
    "selection": (selection, designs.DESIGNS),
    "many": (selection, designs.MANY_FEATURES),
    "peers": (peers, designs.MANY_FEATURES),
    "fdr": (discoveries, designs.FDR_DESIGNS),
    "proxies": (proxy, proxies.DESIGNS | proxies.TRUE_DESIGNS),
    "drug": (null_drug, ["y ~ z | drug"]),
    "matched": (matched, designs.MATCHED_DESIGNS),
    "survey": (survey, designs.SURVEY_DESIGNS),
}
