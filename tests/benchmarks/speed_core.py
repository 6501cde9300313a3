"""Selection, tests and tabulation beside their fastest peers."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import numpy as np

import mitables as mt
from tests import designs
from tests.benchmarks.peers import r_seconds, seconds

SHAPES = {
    "tall": (200_000, 200, 3, 2),
    "wide": (2_000, 20_000, 3, 2),
    "square": (2_000, 2_000, 3, 2),
    "many": (100_000, 100, 10, 5),
    "small": (300, 50, 3, 2),
}
FIRST_SELECTION = (
    "import numpy, pandas; rng = numpy.random.default_rng(0); "
    "d = pandas.DataFrame(rng.integers(0, 3, (300, 50))).add_prefix('x'); "
    "mt.mi_select('y ~ .', d.assign(y=d.x0 + d.x1 + d.x2 + 3 * rng.random(300) > 4.5))"
)


@cache
def study(n, m, levels, classes):
    """Uniform features, and a response that depends on eight of them."""
    rng = np.random.default_rng(n + m)
    features = rng.integers(0, levels, (n, m), np.int8)
    signal = (features[:, :8] / (levels - 1) * 2 - 1).sum(axis=1)
    log_odds = np.outer(signal, np.linspace(0, 0.7, classes))
    return designs.frame(features, designs.classes(rng, log_odds))


def ours(call, data):
    """Our seconds on small integers, and on categoricals."""
    return [seconds(partial(call, frame)) for frame in (data, data.astype("category"))]


def selection(shape):
    data = study(*SHAPES[shape])
    peer = r_seconds("bnlearn", 'learn.mb(d, "y", method = "iamb", test = "mi-adf")', data)
    return ours(partial(mt.mi_select, "y ~ .", progress=False), data), peer


def conditional_test():
    data = study(1_000_000, 4, 3, 2)
    peer = r_seconds("bnlearn", 'ci.test("y", "x1", c("x2", "x3", "x4"), d, test = "mi")', data)
    return ours(partial(mt.mi_test, "y ~ x1 | x2 + x3 + x4"), data), peer


def permutations():
    data = study(1_000, 3, 3, 2)
    call = 'ci.test("y", "x1", c("x2", "x3"), d, test = "mc-mi", B = 10000)'
    test = partial(mt.mi_test, "y ~ x1 | x2 + x3", method="permutation", permutations=10_000)
    return ours(test, data), r_seconds("bnlearn", call, data)


def all_pairs():
    data = study(5_000, 1_000, 3, 2)
    peer = r_seconds("praznik", "jmiMatrix(d[-1001], d$y, threads = 2)", data)
    return ours(partial(mt.mi_pairs, "y ~ .", progress=False), data), peer


def tabulation():
    data = study(5_000_000, 5, 3, 2)
    peer = min(ours(lambda frame: frame.groupby(list(frame), observed=True).size(), data))
    return ours(partial(mt.xtabs, "~ ."), data), peer


def start_up():
    """Seconds from a fresh process to a first selection: when it compiles, and after."""
    compileall.compile_dir(Path(mt.__file__).parent, quiet=1)  # to bytecode, as installing does
    code = f"import mitables as mt; {FIRST_SELECTION}"
    times = []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(3):
            start = time.perf_counter()
            environment = os.environ | {"NUMBA_CACHE_DIR": folder}
            subprocess.run([sys.executable, "-c", code], env=environment, check=True)
            times.append(time.perf_counter() - start)
    return [times[0], min(times)], float("nan")


WORKLOADS = {
    "mi_select, tall": (partial(selection, "tall"), "10×"),
    "mi_select, 2,000 × 2,000": (partial(selection, "square"), "2×"),
    "mi_select, small": (partial(selection, "small"), "20 ms"),
    "all pairs, 5,000 × 1,000": (all_pairs, "15×"),
    "one conditional test, 10⁶ rows": (conditional_test, "4×"),
    "10,000 permutations, 1,000 rows": (permutations, "2×"),
    "tabulate 5·10⁶ × 6": (tabulation, "4×"),
    "start-up: compiling, cached": (start_up, "15 s, 1.5 s"),
}
