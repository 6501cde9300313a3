"""`anova`: a sequence of nested models of any one family."""

from collections.abc import Sequence
from typing import Any

from mitables.errors import MitablesError
from mitables.models.building import sequence
from mitables.models.candidate import Candidate
from mitables.models.changes import Changes, Compared
from mitables.models.loglinear.building import on_one_table
from mitables.models.loglinear.fit import LoglinearFit
from mitables.models.nesting import check_same_cases
from mitables.models.regression import RegressionFit
from mitables.results import recorded


@recorded
def anova(*fits: LoglinearFit | RegressionFit, method: str = "auto") -> Changes:
    """Test each model against the one before, by the fall in deviance.

    Parameters
    ----------
    *fits : LoglinearFit, LogitFit or OrdinalFit
        Two or more of one kind, on the same cases. Of each two neighbours, one must be nested in
        the other.
    method : {"auto", "chi2"}
        The last refers every deviance to χ², as R does, however sparse the data.

    Returns
    -------
    DataFrame
        A row for each model. `deviance`, `df`, `pvalue` and `method` are those of the change, and
        `residual_deviance`, `residual_df`, `aic` and `bic` are the model's.

    Examples
    --------
    >>> import mitables as mt
    >>> model = mt.logit("Admit ~ Dept", mt.datasets.load("ucb"))
    >>> mt.anova(model, model.update(". ~ . + Gender")).deviance.round(2).tolist()
    [nan, 1.53]
    """
    models = _candidates(fits)
    span = f"{fits[0].formula} to {fits[-1].formula}"
    compared = Compared("sequence", span, fits[0].n, models[0].origin)
    return Changes.of(sequence(models, method), compared)


def _candidates(fits: Sequence[LoglinearFit | RegressionFit]) -> Sequence[Candidate[Any]]:
    tables = [fit for fit in fits if isinstance(fit, LoglinearFit)]
    regressions = [fit for fit in fits if isinstance(fit, RegressionFit)]
    if len(fits) < 2 or len(set(map(type, fits))) > 1 or not (tables or regressions):
        raise MitablesError(
            "anova takes two or more results of loglin, of logit or of ologit, all of one kind. "
            "A conditional logit is a kind of its own. For one model, use its drop1()."
        )
    if tables:
        methods = {fit._method for fit in tables}
        method = next((forced for forced in ("simulate", "chi2") if forced in methods), "auto")
        return on_one_table([fit._problem for fit in tables], method, tables[0]._seed)
    for number, fit in enumerate(regressions[1:], 2):
        check_same_cases(regressions[0]._sample, fit._sample, number)
    return [fit._submodel() for fit in regressions]
