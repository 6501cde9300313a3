"""Threads, forks, interrupts and the cache of compiled kernels."""

import multiprocessing
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import mitables as mt
from mitables.kernels.jit import serial_blas
from mitables.progress import Progress
from tests import designs

posix_only = pytest.mark.skipif(os.name != "posix", reason="it needs fork and signals")


def analysis(seed):
    """Large enough to use threads of its own."""
    data = designs.main_effects(np.random.default_rng(seed), n=20_000, m=80, count=3, effect=0.4)[0]
    selection = mt.mi_select("y ~ .", data.assign(x1=data.x1 + np.linspace(0, 1, 20_000)))
    return str(selection.summary()) + str(selection.fit().summary())


def test_several_threads_at_once_and_blas_is_left_as_it_was():
    expected = [analysis(seed) for seed in range(4)]
    before = [pool["num_threads"] for pool in threadpool_info()]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(analysis, range(4))) == expected
    assert [pool["num_threads"] for pool in threadpool_info()] == before


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture
def threaded_blas():
    """Two threads a BLAS, even on one core, with no thread left in control of the limit."""
    before = threadpool_info()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(threadpool_limits, 2, "blas").result()
    if blas_threads() != {2}:
        pytest.skip("this BLAS has no limit that holds for the whole process")
    yield
    with ThreadPoolExecutor(1) as pool:
        pool.submit(threadpool_limits, before).result()


@contextmanager
def call_in_progress(pool):
    """Start a call on the pool, and give the function that makes it return."""
    entered, released = threading.Event(), threading.Event()
    call = pool.submit(serial_blas(lambda: (entered.set(), released.wait())))

    def finish():
        released.set()
        call.result()

    try:
        assert entered.wait(60)
        yield finish
    finally:
        finish()


@pytest.mark.parametrize("first_out", ["earlier", "later"])
def test_overlapping_calls_restore_blas_in_either_order(threaded_blas, first_out):
    with ThreadPoolExecutor(2) as pool:  # its threads outlive the calls, as a server's do
        with call_in_progress(pool) as earlier, call_in_progress(pool) as later:
            assert blas_threads() == {1}
            (earlier if first_out == "earlier" else later)()
        assert blas_threads() == {2}
        with threadpool_limits(1):  # the user can still set a limit
            assert blas_threads() == {1}


def test_a_failing_call_restores_blas(threaded_blas):
    with pytest.raises(mt.MitablesError):
        mt.logit("absent ~ Dept", mt.datasets.load("ucb"))
    assert blas_threads() == {2}


def test_a_limit_that_the_user_lifts_during_a_call_stays_lifted(threaded_blas):
    with ThreadPoolExecutor(1) as pool:
        with ExitStack() as outlasting, threadpool_limits(1):
            outlasting.enter_context(call_in_progress(pool))
        assert blas_threads() == {2}


def test_a_blas_that_scipy_loads_later_is_limited_too():
    code = """
import threadpoolctl
from mitables.kernels.jit import serial_blas
serial_blas(lambda: None)()
import scipy.linalg, scipy.optimize
with threadpoolctl.threadpool_limits(2):
    pools = serial_blas(threadpoolctl.threadpool_info)()
print(all(pool["num_threads"] == 1 for pool in pools if pool["user_api"] == "blas"))
"""
    assert run(code, Path(mt.__file__).parents[1]) == ["True"]


@posix_only
def test_after_a_fork():
    expected = analysis(0)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(analysis, [0]).get(timeout=120) == expected


@pytest.fixture
def interruptible():
    """A process that is started in the background ignores Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@posix_only
def test_an_interrupt_stops_a_scan_early(rng, monkeypatch, interruptible):
    data, scanned = designs.main_effects(rng, n=2000, m=4000, count=1, effect=1)[0], []
    once = threading.Lock()

    def advance(_, pairs):
        scanned.append(pairs)
        if len(scanned) > 100 and once.acquire(blocking=False):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    monkeypatch.setattr(Progress, "advance", advance)
    with pytest.raises(KeyboardInterrupt):
        mt.mi_pairs("y ~ .", data)
    assert len(scanned) < 2000


def run(code, folder, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment = inherited | {"PYTHONDONTWRITEBYTECODE": "1"} | environment
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


@pytest.fixture
def kernels(tmp_path):
    """A copy of the kernels alone, with one more that takes a constant from another file."""
    folder = tmp_path / "mitables" / "kernels"
    original = Path(mt.__file__).parent / "kernels"
    shutil.copytree(original, folder, ignore=shutil.ignore_patterns("__pycache__"))
    (folder.parent / "__init__.py").touch()
    (folder / "constant.py").write_text("STEP = 1")
    (folder / "probe.py").write_text(
        "from mitables.kernels.constant import STEP\n"
        "from mitables.kernels.jit import kernel\n"
        "@kernel\n"
        "def advance(x): return x + STEP"
    )
    return folder


def probe(kernels, before_call="", **environment):
    """What the kernel makes of 10 in a new process, and whether it came from the cache."""
    code = f"""
from mitables.kernels.probe import advance
{before_call}
print(advance(10), "cached" if advance.stats.cache_hits else "compiled")
"""
    return " ".join(run(code, kernels.parents[1], **environment))


def test_a_change_to_another_file_leaves_no_stale_kernel(kernels):
    assert probe(kernels) == "11 compiled"
    assert probe(kernels) == "11 cached"
    constant = kernels / "constant.py"
    before = constant.stat()
    constant.write_text("STEP = 2")
    os.utime(constant, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert probe(kernels) == "12 compiled"


def test_a_damaged_cache_is_mended(kernels):
    probe(kernels)
    [file] = kernels.glob("__pycache__/*")
    sound = file.read_bytes()
    middle = len(sound) // 2
    one_bit_off = sound[:middle] + bytes([sound[middle] ^ 1]) + sound[middle + 1 :]
    for damaged in (b"", sound[:middle], one_bit_off):
        file.write_bytes(damaged)
        assert probe(kernels) == "11 compiled"
    assert probe(kernels) == "11 cached"


def test_two_processes_never_give_their_compilations_one_name(kernels):
    names = []
    for _ in range(2):
        probe(kernels)
        [file] = kernels.glob("__pycache__/*")
        names.append(set(re.findall(rb"_ZN08NumbaEnv8mitables\w+", file.read_bytes())))
        file.unlink()
    assert all(names)
    assert names[0].isdisjoint(names[1])


def test_it_runs_if_the_cache_is_lost_after_the_import(kernels):
    folder = str(kernels / "__pycache__")
    spoil = f"import os; os.rmdir({folder!r}); open({folder!r}, 'w').close()"
    assert probe(kernels, spoil) == "11 compiled"


@posix_only
def test_it_runs_where_no_cache_can_be_written(kernels, tmp_path):
    (kernels / "__pycache__").touch()  # unlike permissions, this stops root as well
    assert probe(kernels, HOME=os.devnull, XDG_CACHE_HOME=os.devnull) == "11 compiled"
    assert not list(tmp_path.rglob("*.nbc"))
