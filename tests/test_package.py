import re
import subprocess
import sys
from pathlib import Path

import mitables as mt


def test_the_public_names_are_those_in_the_manual():
    reference = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
    documented = set(re.findall(r":: mitables\.(\w+)(?:\(\))?$", reference, re.M))
    assert documented == set(mt.__all__) - {"__version__", "datasets"}


def test_importing_loads_nothing_heavy():
    heavy = "dask matplotlib narwhals patsy scipy.optimize scipy.stats sklearn statsmodels tqdm"
    code = f"import sys; from mitables import *; print(*sys.modules.keys() & {heavy.split()})"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.split()
        == []
    )


def test_the_function_association_is_not_hidden_by_its_package():
    code = "import mitables as mt; mt.mi_test; print(callable(mt.association))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "True"
