"""What a two-step test finds, in words."""

from typing import TYPE_CHECKING

from mitables.inference.independence import MITest, Triple
from mitables.summary import in_words, p_equals

if TYPE_CHECKING:
    from mitables.association.two_step import TwoStepTest


def subject(triple: Triple) -> str:
    given = f" given {in_words(triple.names(triple.z))}" if triple.z else ""
    return f"{in_words(triple.names(triple.x))} with {in_words(triple.names(triple.y))}{given}"


def contrast(triple: Triple) -> str:
    """What the odds ratios of 2 × 2 strata are of."""
    outcome, (_, event) = _two_levels(triple, triple.x)
    factor, (baseline, other) = _two_levels(triple, triple.y)
    return f"{outcome} = {event}, for {factor} = {other} against {baseline}"


def _two_levels(triple: Triple, axes: list[int]) -> tuple[str, list[str]]:
    margin = triple.cells.margin(axes)
    levels = [
        "/".join(str(scale.levels[code]) for scale, code in zip(margin.scales, codes, strict=True))
        for codes in margin.codes.T
    ]
    return "/".join(map(str, margin.names)), levels


def conclusion(test: "TwoStepTest") -> str:
    """Each step with its own level, and any test in the summary that says otherwise."""
    if not test.cmi.origin.are_cases:
        return "Nothing is tested, since the counts are not whole."
    if test.conclusion in ("interaction", "partial association"):
        return _finding(test) + _cmi_dissent(test)
    others = {"the CMI": test.cmi.pvalue, "Cochran–Mantel–Haenszel": test.cmh.pvalue}
    rejecting = [f"{name} ({p_equals(p)})" for name, p in others.items() if p <= test.alpha]
    if not rejecting:
        return _no_finding(test)
    verb = "rejects" if len(rejecting) == 1 else "reject"
    opening = "The evidence is mixed. " if test.conclusion == "independence" else ""
    return (
        f"{opening}Taken alone at α = {test.alpha:g}, {in_words(rejecting)} {verb} "
        f"the hypothesis that {test.cmi.null}. {_no_finding(test)}"
    )


def _finding(test: "TwoStepTest") -> str:
    triple = test._triple
    x, y, z = (in_words(triple.names(axes)) for axes in (triple.x, triple.y, triple.z))
    interaction = _against(test.interaction, test.alpha_interaction)
    if test.conclusion == "interaction":
        return (
            f"The association of {x} with {y} differs by {z} ({interaction}). No single partial "
            "association describes it, so read the strata."
        )
    partial = _against(test.partial, test.alpha_partial)
    found = f"There is an association of {subject(triple)} ({partial})."
    if test.interaction.testable:
        return f"{found} It is not found to differ by {z} ({interaction})."
    if test.partial.df < test.cmi.df:
        return f"{found} The table is too sparse to tell whether it differs by {z}."
    return found


def _cmi_dissent(test: "TwoStepTest") -> str:
    if test.cmi.pvalue <= test.alpha:
        return ""
    return (
        f" The CMI, which spreads its power over {test.cmi.df:,} df, does not reject independence "
        f"({_against(test.cmi, test.alpha)})."
    )


def _no_finding(test: "TwoStepTest") -> str:
    about = subject(test._triple)
    partial = _against(test.partial, test.alpha_partial)
    if test.conclusion == "untestable":
        return f"The table is too sparse for the two steps to test the association of {about}."
    if not test.interaction.testable:
        return f"The test does not find an association of {about} ({partial})."
    interaction = _against(test.interaction, test.alpha_interaction)
    return (
        f"Neither step finds an association of {about} at its share of α = {test.alpha:g}: "
        f"not the interaction ({interaction}), nor the partial association ({partial})."
    )


def _against(test: MITest, alpha: float) -> str:
    return f"{p_equals(test.pvalue)}, against α = {alpha:.3g}"
