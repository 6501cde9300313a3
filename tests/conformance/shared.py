"""Reference values computed in R, and real data. Both live beside the checkout, if at all."""

import json
from pathlib import Path

import pandas as pd
import pytest

SHARED = Path(__file__).parents[3] / "shared"
ANALYSES = SHARED / "reference" / "analyses"
HEART = ["cleveland", "z_alizadeh_sani", "cardiovascular", "chd"]

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the reference data are not here")


def cases(name):
    """Parametrise a test by the cases in one reference file."""
    path = SHARED / "reference" / f"{name}.json"
    found = json.loads(path.read_text())["cases"] if path.exists() else []
    return pytest.mark.parametrize("case", found, ids=[case["id"] for case in found])


def dataset(name):
    about = json.loads((SHARED / "reference" / "datasets.json").read_text())[name]
    types = {column: pd.CategoricalDtype(levels) for column, levels in about["levels"].items()}
    return pd.read_csv(SHARED / "reference" / about["file"], dtype=types, keep_default_na=False)


def analyses(kind):
    """Parametrise a test by the whole analyses of one kind."""
    path = ANALYSES / "cases.json"
    every = json.loads(path.read_text())["cases"] if path.exists() else []
    found = [case for case in every if case["kind"] == kind]
    return pytest.mark.parametrize("case", found, ids=[case["id"] for case in found])


def analysed(case):
    about = json.loads((ANALYSES / "cases.json").read_text())["datasets"][case["dataset"]]
    types = {
        column: pd.CategoricalDtype(levels, ordered=column in about["ordered"])
        for column, levels in about["levels"].items()
    }
    return pd.read_csv(ANALYSES / about["file"], dtype=types, keep_default_na=False)


def heart(name):
    """The frame, and the formula that offers all its features."""
    data = pd.read_csv(SHARED / "heart" / f"{name}.csv")
    return data, f"`{data.columns[-1]}` ~ ."


def conditional_formula(case):
    given = f" | {' + '.join(case['given'])}" if case["given"] else ""
    return f"{case['x']} ~ {case['y']}{given}"
