"""Headings that say what each result is about."""

from mitables.association import two_step_words
from mitables.association.identity import Identity
from mitables.association.power import Power
from mitables.association.two_step import TwoStepTest
from mitables.binning.bins import Bins
from mitables.inference.independence import MITest
from mitables.results import Result
from mitables.summary import in_words

NAMED_VARIABLES = 6


def heading(result: Result, title: str) -> str:
    """`title` is its summary's, which serves if it names the variables."""
    match result:
        case MITest():
            return f"Test of whether {result.null}"
        case TwoStepTest():
            return f"Two-step test of {two_step_words.subject(result._triple)}"
        case Power():
            return f"Power against the hypothesis that {result.null}"
        case Identity() if result.order:
            names = in_words(result.order, NAMED_VARIABLES)
            about = "" if result.response is None else f" on {result.response}"
            return f"The information of {names}{about}, term by term"
        case Bins() if result.labels:
            purpose = "" if result.response is None else f", for {result.response}"
            return f"Bins of {in_words(result.labels, NAMED_VARIABLES)}{purpose}"
    return title
