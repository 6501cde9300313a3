"""Print the level and the power of every default p-value. Fails if a level is out of its band."""

import argparse
import sys
import time

import pandas as pd
from joblib import Parallel, delayed

from tests.benchmarks.levels.study import ALPHA, all_studies
from tests.benchmarks.levels.table import LEGEND, markdown


def measure(label, study, arguments):
    start = time.process_time()
    rates = study.measure(arguments.runs, arguments.more, arguments.seed, arguments.alpha)
    print(f"{time.process_time() - start:6.1f} s  {label}", file=sys.stderr)
    return rates


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--more", type=int, default=0, help="runs to add where a level is out")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--alpha", type=float, default=ALPHA)
    parser.add_argument("--only", default="", help='text in "module: design", or in what it covers')
    parser.add_argument("--designs", action="store_true", help="give each design its own row")
    parser.add_argument("--processes", type=int, default=1)
    arguments = parser.parse_args()
    jobs = [
        delayed(measure)(label, study, arguments)
        for module, studies in all_studies().items()
        for study in studies
        for label in [f"{module}: {study.design}"]
        if any(arguments.only in text for text in [label, *study.covers])
    ]
    if not jobs:
        parser.error(f"no study matches {arguments.only!r}")
    rates = pd.concat(Parallel(arguments.processes)(jobs), ignore_index=True)
    print(markdown(rates, arguments.alpha, arguments.designs))
    print("\n" + LEGEND.format(alpha=arguments.alpha, runs=arguments.runs))
    outside = rates[rates["outside"]]
    for row in outside.itertuples():
        print(f"Out of the band: {row.name}, {row.design}: {row.level:.2%}", file=sys.stderr)
    sys.exit(not outside.empty)


if __name__ == "__main__":
    main()
