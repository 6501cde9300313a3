"""Look for jumps in the classes' shares along a fine grid."""

from mitables.kernels.jit import Array, kernel


@kernel
def jump_statistics(counts: Array, window: int, out: Array) -> None:
    """For each bin, Pearson's χ² between the `window` bins below it and those above.

    `counts` is [class, bin], and may have more bins than `out`, which are ignored.
    """
    for at in range(out.size):
        first, stop = max(at - window, 0), min(at + window + 1, out.size)
        n_below = n_above = statistic = 0.0
        for own in counts:
            for b in range(first, at):
                n_below += own[b]
            for b in range(at + 1, stop):
                n_above += own[b]
        for own in counts:
            below = above = 0.0
            for b in range(first, at):
                below += own[b]
            for b in range(at + 1, stop):
                above += own[b]
            statistic += (below * n_above - above * n_below) ** 2 / max(below + above, 1)
        out[at] = statistic / max(n_below * n_above, 1)
