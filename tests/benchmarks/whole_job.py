"""The whole job on real data, beside one fit of scikit-learn's default boosted trees.

    python -m tests.benchmarks.whole_job FOLDER [names]

FOLDER holds the CSV files, whose last column is the response. The target is three times the
peer. Times are CPU seconds, the least of a few runs, so set the threads to suit.
"""

import sys
import time
import warnings
from pathlib import Path

import pandas as pd

import mitables as mt

FILES = ("german_credit", "attrition", "nmes1988", "whitewine", "mushroom", "soybean", "adult")
STAGES = ("mi_select", "its summary", "fit", "its summary", "identity", "its summary")
RUNS = 3
ENOUGH = 5.0  # seconds, after which one run is a fair measure


def load(folder, name):
    if name != "digits":
        return pd.read_csv(Path(folder, f"{name}.csv"))
    from sklearn.datasets import load_digits

    return load_digits(as_frame=True).frame.astype({"target": "category"})


def timed(times, call):
    start = time.process_time()
    result = call()
    times.append(time.process_time() - start)
    return result


def job(data):
    """The seconds of each stage."""
    times = []
    selection = timed(times, lambda: mt.mi_select(f"`{data.columns[-1]}` ~ .", data))
    timed(times, lambda: str(selection.summary()))
    model = timed(times, selection.fit)
    timed(times, lambda: str(model.summary()))
    identity = timed(times, selection.identity)
    timed(times, lambda: str(identity.summary()))
    return times


def boosting(data):
    from sklearn.ensemble import HistGradientBoostingClassifier

    features = data.iloc[:, :-1]
    labels = features.select_dtypes(exclude="number")
    features = features.astype(dict.fromkeys(labels, "category"))
    times = []
    timed(times, lambda: HistGradientBoostingClassifier().fit(features, data.iloc[:, -1]))
    return times


def quickest(work, data):
    runs = [work(data)]
    while len(runs) < RUNS and sum(map(sum, runs)) < ENOUGH:
        runs.append(work(data))
    return min(runs, key=sum)


if __name__ == "__main__":
    warnings.simplefilter("ignore", mt.MitablesWarning)
    folder, *names = sys.argv[1:]
    print("| Data | " + " | ".join(STAGES) + " | In all | Boosting | Ratio |")
    job(load(folder, FILES[0]))  # loads the modules and the kernels
    for name in names or (*FILES, "digits"):
        data = load(folder, name)
        times = quickest(job, data)
        [peer] = quickest(boosting, data)
        cells = " | ".join(f"{each:.2f}" for each in (*times, sum(times), peer))
        print(f"| {name} | {cells} | {sum(times) / peer:.1f} |", flush=True)
