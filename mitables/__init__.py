"""Categorical data analysis by mutual information, with R-style formulas."""

from mitables import datasets
from mitables.association.identity import Identity, mi_identity
from mitables.association.measures.read import association
from mitables.association.measures.result import Association
from mitables.association.mi_test import mi_test
from mitables.association.power import Power, mi_power
from mitables.association.two_step import TwoStepTest, two_step_test
from mitables.binning.bins import Bins, discretize
from mitables.comparison.compare import compare
from mitables.comparison.result import Comparison
from mitables.comparison.stability import Stability, stability
from mitables.data.groups import Groups
from mitables.data.intervals import Intervals
from mitables.data.survey import Survey
from mitables.effects import Effects
from mitables.errors import DataError, FormulaError, MitablesError, MitablesWarning
from mitables.inference.independence import MITest
from mitables.models.anova import anova
from mitables.models.conditional.fit import ConditionalFit
from mitables.models.logit.fit import LogitFit
from mitables.models.logit.read import logit
from mitables.models.loglinear.fit import LoglinearFit
from mitables.models.loglinear.read import loglin
from mitables.models.ordinal.fit import OrdinalFit
from mitables.models.ordinal.read import ologit
from mitables.reports.report import report
from mitables.selection.filters import CFS, FCBF, SPFS, ReliefF
from mitables.selection.mir.method import MIR
from mitables.selection.pairs.result import Pairs
from mitables.selection.pairs.scan import mi_pairs
from mitables.selection.result import Selection
from mitables.selection.select import mi_select
from mitables.summary import Summary
from mitables.tables.table import Table
from mitables.tables.xtabs import xtabs
from mitables.version import __version__

__all__ = [
    "CFS",
    "FCBF",
    "MIR",
    "SPFS",
    "Association",
    "Bins",
    "Comparison",
    "ConditionalFit",
    "DataError",
    "Effects",
    "FormulaError",
    "Groups",
    "Identity",
    "Intervals",
    "LogitFit",
    "LoglinearFit",
    "MITest",
    "MitablesError",
    "MitablesWarning",
    "OrdinalFit",
    "Pairs",
    "Power",
    "ReliefF",
    "Selection",
    "Stability",
    "Summary",
    "Survey",
    "Table",
    "TwoStepTest",
    "__version__",
    "anova",
    "association",
    "compare",
    "datasets",
    "discretize",
    "logit",
    "loglin",
    "mi_identity",
    "mi_pairs",
    "mi_power",
    "mi_select",
    "mi_test",
    "ologit",
    "report",
    "stability",
    "two_step_test",
    "xtabs",
]
