"""The measured rates as one Markdown table."""

LEGEND = (
    "Percent of runs that reject at {alpha:g}, in {runs:,} runs for a level. A range is over "
    "several designs. † marks a level that may be low: few tables are possible, or the p-value "
    "is a bound over many tests. ‡ marks a paper's method, which is no default and promises no "
    "level. In brackets is the largest share of runs with no p-value."
)


def markdown(rates, alpha, by_design=False):
    """A row for each p-value, or for each p-value and design."""
    lines = ["| P-value | Dense: level | power | Sparse: level | power |", "|---|---|---|---|---|"]
    labels = rates["name"] + ": " + rates["design"] if by_design else rates["name"]
    for label, own in rates.groupby(labels, sort=False):
        dense, sparse = own[~own["sparse"]], own[own["sparse"]]
        cells = [label.replace("|", r"\|"), *_cells(dense, alpha), *_cells(sparse, alpha)]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _cells(rates, alpha):
    level = _span(rates["level"], decimals=1 if alpha >= 0.01 else 2)
    if rates["excused"].any():
        level += "†"
    if rates["unsound"].any():
        level += "‡"
    if rates["withheld"].max() >= 0.005:
        level += f" ({rates['withheld'].max():.0%})"
    return level, _span(rates["power"], decimals=0)


def _span(shares, decimals):
    ends = shares.dropna().agg(["min", "max"]).dropna()
    return "–".join(dict.fromkeys(f"{100 * share:.{decimals}f}" for share in ends))
