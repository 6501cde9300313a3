"""Run the rows of docs/from-r.md in R and here, and compare the answers.

    python -m tests.benchmarks.from_r [words that a row's R code must contain]

RSCRIPT names the Rscript to use, and RSCRIPT_<PACKAGE> another for one package. Three
environments hold them all, since they need different versions of R:

    micromamba create -p most -c conda-forge r-broom r-car r-emmeans r-infotheo r-logistf \
        r-marginaleffects r-survey r-vcd r-bnlearn
    micromamba create -p praznik -c conda-forge r-praznik
    micromamba create -p discretization -c conda-forge r-discretization

It fails if a row differs that should agree, agrees that should differ, or cannot be run.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from tests.benchmarks.r_rows import FRAMES, R_SETUP, ROWS

_ROW = """
answer <- tryCatch({{
  library({package})
  format(as.numeric(unlist(local({code}))), digits = 15)
}}, error = function(e) c("error", gsub("\\n", " ", conditionMessage(e))))
cat("\\nanswer", answer, "\\n")
"""


def r_frame(name, frame, folder):
    """R code that reads the frame, with its levels in their order."""
    path = Path(folder, f"{name}.csv")
    frame.to_csv(path, index=False)
    lines = [f'{name} <- read.csv("{path.as_posix()}", na.strings = "")']
    for column, values in frame.select_dtypes("category").items():
        levels = json.dumps(list(map(str, values.cat.categories)))[1:-1]
        ordered = str(values.cat.ordered).upper()
        lines.append(
            f"{name}${column} <- factor({name}${column}, c({levels}), ordered = {ordered})"
        )
    return "\n".join(lines)


def r_answers(rscript, rows):
    """Each row's numbers, or R's error as text."""
    with tempfile.TemporaryDirectory() as folder:
        frames = [r_frame(name, frame, folder) for name, frame in FRAMES.items()]
        calls = [_ROW.format(package=row.package, code=row.r) for row in rows]
        script = Path(folder, "rows.R")
        script.write_text("\n".join(["set.seed(0)", *frames, R_SETUP, *calls]))
        printed = subprocess.run([rscript, script], capture_output=True, check=True, text=True)
    answers = [
        line.split()[1:] for line in printed.stdout.splitlines() if line.startswith("answer")
    ]
    return [" ".join(words) if "error" in words else np.array(words, float) for words in answers]


def verdict(row, theirs):
    """Whether the row does as the page says, and in words."""
    if isinstance(theirs, str):
        return False, theirs
    ours = np.array(row.ours(), float).ravel()
    agrees = ours.size == theirs.size and np.allclose(ours, theirs, row.tolerance, 1e-9)
    if agrees:
        return not row.differs, "agrees"
    return row.differs, f"differs: R {theirs[:8].round(5)}, ours {ours[:8].round(5)}"


def main(words):
    by_rscript = defaultdict(list)
    for row in ROWS:
        if all(word in row.r for word in words):
            general = os.environ.get("RSCRIPT", "Rscript")
            by_rscript[os.environ.get(f"RSCRIPT_{row.package.upper()}", general)].append(row)
    surprises = 0
    for rscript, rows in by_rscript.items():
        for row, theirs in zip(rows, r_answers(rscript, rows), strict=True):
            is_expected, finding = verdict(row, theirs)
            surprises += not is_expected
            print("ok        " if is_expected else "UNEXPECTED", row.r, "|", finding)
    print(f"{sum(map(len, by_rscript.values()))} comparisons, {surprises} unexpected")
    return surprises


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]) > 0)
