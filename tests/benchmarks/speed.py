"""Each workload beside its fastest peer, through the public call, on two threads.

    python -m tests.benchmarks.speed [words that the workloads' names must contain]

Where we have two times, they are for small integers and for categoricals. The peers need
environments of their own, and without them only our own times are printed:

    micromamba create -p bnlearn -c conda-forge r-bnlearn
    micromamba create -p praznik -c conda-forge r-praznik r-glmnet r-mass
    pip install abess
    python -m venv peers && peers/bin/pip install optbinning CHAID fast-select
    export RSCRIPT_BNLEARN=$PWD/bnlearn/bin/Rscript RSCRIPT_STATS=$PWD/bnlearn/bin/Rscript
    export RSCRIPT_GLMNET=$PWD/praznik/bin/Rscript RSCRIPT_MASS=$PWD/praznik/bin/Rscript
    export RSCRIPT_PRAZNIK=$PWD/praznik/bin/Rscript PYTHON_PEERS=$PWD/peers/bin/python
"""

import math
import sys

from tests.benchmarks import (
    speed_core,
    speed_filters,
    speed_loglinear,
    speed_models,
    speed_selection,
)

WORKLOADS = (
    speed_core.WORKLOADS
    | speed_selection.WORKLOADS
    | speed_filters.WORKLOADS
    | speed_loglinear.WORKLOADS
    | speed_models.WORKLOADS
)

if __name__ == "__main__":
    print("| Work | Our ms | Peer's ms | Ratio | Target |")
    for name, (measure, target) in WORKLOADS.items():
        if all(word in name for word in sys.argv[1:]):
            times, peer = measure()
            own = " / ".join(f"{1000 * each:,.1f}" for each in times)
            ratios = " / ".join(f"{peer / each:.1f}×" for each in times)
            against = " | " if math.isnan(peer) else f"{1000 * peer:,.1f} | {ratios}"
            print(f"| {name} | {own} | {against} | {target} |", flush=True)
