"""Time a call, here or in R, as the best of a few runs after a warm-up."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

_R_SCRIPT = """
suppressMessages(library({package}))
values <- matrix(readBin("{path}", "double", {n} * {m}), {n})
{read}
{setup}
run <- function() {{ start <- Sys.time(); {call}; as.numeric(Sys.time() - start, units = "secs") }}
first <- run()
cat(if (first > 10) first else min(replicate(if (first > 1) 2 else 7, run())))
"""
_AS_FACTORS = (
    "d <- as.data.frame(lapply(1:{m}, function(j) factor(values[, j]))); names(d) <- c({names})"
)
_AS_MATRIX = "x <- values[, -{m}]; y <- values[, {m}]"


def seconds(call):
    call()
    times = []
    while len(times) < 2 or (len(times) < 15 and sum(times) < 2):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def r_seconds(package, call, data, setup="", as_matrix=False):
    """Time `call` on the frame `data`, which R sees as the factors `d`, or as `x` and then `y`.

    RSCRIPT_<PACKAGE> names the Rscript that has the package. Without one, returns NaN.
    """
    rscript = os.environ.get(f"RSCRIPT_{package.upper()}")
    if not rscript:
        return float("nan")
    with tempfile.TemporaryDirectory() as folder:
        path, script = Path(folder, "codes"), Path(folder, "time.R")
        data.to_numpy(float).T.tofile(path)
        names = ", ".join(f'"{name}"' for name in data)
        n, m = data.shape
        read = (_AS_MATRIX if as_matrix else _AS_FACTORS).format(m=m, names=names)
        script.write_text(
            _R_SCRIPT.format(
                package=package, path=path.as_posix(), n=n, m=m, read=read, setup=setup, call=call
            )
        )
        return float(subprocess.run([rscript, script], capture_output=True, check=True).stdout)
