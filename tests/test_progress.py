import io
import sys
import threading

import pytest

import mitables as mt
from mitables import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


def select_with_stderr(stream, monkeypatch, patience=0, **options):
    monkeypatch.setattr(progress, "PATIENCE", patience)
    monkeypatch.setattr(sys, "stderr", stream)
    return mt.mi_select("Survived ~ .", mt.datasets.load("titanic"), **options)


@pytest.mark.parametrize("kind", [Terminal, Notebook])
def test_a_bar_is_drawn_where_it_can_be_redrawn(kind, monkeypatch):
    select_with_stderr(stream := kind(), monkeypatch)
    assert "\rSelecting" in stream.getvalue()


@pytest.mark.parametrize(("kind", "wanted"), [(io.StringIO, True), (Terminal, False)])
def test_nothing_is_written_to_a_log_or_unasked(kind, wanted, monkeypatch):
    select_with_stderr(stream := kind(), monkeypatch, progress=wanted)
    assert stream.getvalue() == ""


def test_a_program_without_stderr_runs(monkeypatch):
    assert "Sex" in select_with_stderr(None, monkeypatch).selected


def test_a_quick_call_draws_no_bar(monkeypatch):
    select_with_stderr(stream := Terminal(), monkeypatch, patience=3600)
    assert stream.getvalue() == ""


@pytest.fixture
def terminal(monkeypatch):
    """Opens one, on which every call counts as long."""

    def opened():
        monkeypatch.setattr(progress, "PATIENCE", 0)
        monkeypatch.setattr(sys, "stderr", stream := Terminal())
        return stream

    return opened


@pytest.mark.parametrize(
    ("stage", "call"),
    [
        ("Permuting", lambda ucb: mt.mi_test("Admit ~ Gender", ucb, method="permutation")),
        ("Testing terms", lambda ucb: mt.logit("Admit ~ Dept", ucb).summary()),
        ("Testing terms", lambda ucb: mt.loglin("~ .^2", ucb).drop1()),
        ("Fitting", lambda ucb: mt.loglin("~ .^2", ucb)),
        ("Step 1", lambda ucb: mt.logit("Admit ~ Dept", ucb).step()),
        ("Simulating", lambda ucb: mt.loglin("~ .", ucb, method="simulate").pvalue),
        ("Samples of 20", lambda ucb: mt.mi_power("Admit ~ Gender", ucb, n=20, runs=100)),
    ],
)
def test_long_calls_show_their_stage(terminal, stage, call):
    stream = terminal()
    call(mt.datasets.load("ucb"))
    assert stage in stream.getvalue()


@pytest.mark.parametrize("wanted", [True, False])
def test_a_selection_passes_its_wish_on_to_firths_search(terminal, wanted):
    selection = mt.mi_select("x2 ~ x1", mt.Table([[50, 50], [0, 50]]), progress=wanted)
    stream = terminal()
    assert selection.fit().firth
    assert ("Firth" in stream.getvalue()) == wanted


def test_a_test_that_draws_in_rounds_shows_them(terminal, monkeypatch):
    monkeypatch.setattr("mitables.inference.calibration.DRAW_WORK", 1e4)
    stream = terminal()
    mt.mi_test("PID ~ income", mt.datasets.load("anes96").astype("category"))
    assert "Drawing tables" in stream.getvalue()


def test_a_bar_appears_during_a_long_first_step(terminal, monkeypatch):
    stream, drawn = terminal(), threading.Event()
    monkeypatch.setattr(progress, "PATIENCE", 0.05)
    monkeypatch.setattr(stream, "flush", drawn.set)
    with progress.Progress(enabled=True) as bar:
        bar.start("Waiting", 1)
        assert drawn.wait(60)
    assert "Waiting" in stream.getvalue()


@pytest.mark.parametrize(
    ("enabled", "stage", "shown"), [(True, "", True), (True, "Outer", False), (False, "", False)]
)
def test_an_inner_bar_gives_way_to_the_outer(terminal, enabled, stage, shown):
    stream = terminal()
    with progress.Progress(enabled) as outer:
        if stage:
            outer.start(stage, 1)
        with progress.Progress(enabled=True) as inner:
            inner.start("Inner", 1)
    assert ("Inner" in stream.getvalue()) == shown
