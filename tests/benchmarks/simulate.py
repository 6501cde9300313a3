"""Error rates and recovery by simulation.

python -m tests.benchmarks.simulate selection --runs 1000
"""

import argparse
import re
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import mitables as mt
from tests import designs
from tests.benchmarks import simulate_selection
from tests.benchmarks.simulate_selection import recovery, studies


def pairs(name, runs, seed):
    design = designs.PAIR_DESIGNS[name]
    scans = (mt.mi_pairs("y ~ .", data, progress=False) for data, _ in studies(design, runs, seed))
    flagged = np.mean([scan.adjusted_pvalue.min() < 0.05 for scan in scans])
    return f"{recovery(design, runs, seed, pairs=True)} | mi_pairs flags one {flagged:.1%}"


def models(name, runs, seed):
    design, truth = designs.MODEL_DESIGNS[name]
    exact = 0
    for data, _ in studies(design, runs, seed):
        terms = mt.mi_select("y ~ .", data, progress=False).fit().terms
        crossed = {frozenset(re.findall(r"x\d+", str(term))) for term in terms if len(term) > 1}
        exact += crossed == set(map(frozenset, truth))
    return f"exactly the true interactions {exact / runs:.1%}"


STUDIES = simulate_selection.STUDIES | {
    "pairs": (pairs, designs.PAIR_DESIGNS),
    "models": (models, designs.MODEL_DESIGNS),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="run the designs whose names contain this")
    arguments = parser.parse_args()
    simulate, cases = STUDIES[arguments.study]
    names = [name for name in cases if arguments.only in name]
    with ProcessPoolExecutor() as pool:
        results = pool.map(partial(simulate, runs=arguments.runs, seed=arguments.seed), names)
        for name, result in zip(names, results, strict=True):
            print(f"| {name} | {result} |", flush=True)
