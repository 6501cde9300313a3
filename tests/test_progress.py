import io
import sys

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
