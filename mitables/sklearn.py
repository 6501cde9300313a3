"""A selector and a discretiser for scikit-learn's pipelines. They need the `ml` extra."""

from typing import Any, cast

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from narwhals.stable.v2.typing import IntoDataFrame
from numpy.typing import ArrayLike

from mitables.binning.binner import METHODS
from mitables.binning.bins import discretize
from mitables.data.column import as_numbers, read_column
from mitables.data.frames import NarwhalsFrame
from mitables.data.intervals import BinRules
from mitables.data.replay import translation
from mitables.data.scale import Scale
from mitables.data.source import AnyFrame
from mitables.errors import check_choice
from mitables.extras import require
from mitables.formula.names import Names, quote
from mitables.kernels.jit import Array
from mitables.selection.problem import Method
from mitables.selection.select import mi_select

require("sklearn", "ml", "mitables.sklearn")

from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin  # noqa: E402
from sklearn.feature_selection import SelectorMixin  # noqa: E402
from sklearn.utils import Tags, multiclass, validation  # noqa: E402

__all__ = ["Discretizer", "MISelector"]


def _is_other_frame(X: object) -> bool:
    return not isinstance(X, pd.DataFrame) and nw.dependencies.is_into_dataframe(X)


class _Supervised(BaseEstimator):
    """Reads frames as they are, so that text, categoricals and gaps keep their meaning."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    def _features(self, X: Any, reset: bool) -> pd.DataFrame:
        if _is_other_frame(X):
            X = NarwhalsFrame(nw.from_native(X, eager_only=True)).to_pandas()
        is_frame = isinstance(X, pd.DataFrame)
        X = validation.validate_data(
            self, X, reset=reset, skip_check_array=is_frame, dtype=None, ensure_all_finite=False
        )
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(X.shape[1])])
        return pd.DataFrame(X).set_axis(list(names), axis=1)

    def _with_response(
        self, features: pd.DataFrame, y: ArrayLike | None
    ) -> tuple[str, pd.DataFrame]:
        """The formula, and the frame with the response in it."""
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        classes = validation.column_or_1d(y, warn=True)
        validation.check_consistent_length(features, classes)
        multiclass.check_classification_targets(classes)
        name, taken = "y", Names(features.columns.tolist())
        while name in taken:
            name += "_"
        response = pd.DataFrame({name: pd.Categorical(classes)})
        return f"{quote(name)} ~ .", pd.concat([features.reset_index(drop=True), response], axis=1)


class MISelector(SelectorMixin, _Supervised):
    """Keep the columns that `mi_select` selects, unbinned and in their own order.

    `X` and `y` are matched by position, as everywhere in scikit-learn: an index is ignored.

    Parameters
    ----------
    method, k, alpha, error, bins, na, seed
        As in `mi_select`.

    Attributes
    ----------
    selection_ : Selection
        What `fit` found.
    support_ : ndarray of bool
        Whether each column was selected.

    Examples
    --------
    >>> import mitables as mt
    >>> anes = mt.datasets.load("anes96")
    >>> X, y = anes[["age", "PID"]], anes["vote"]
    >>> MISelector("mim", k=1).fit(X, y).get_feature_names_out().tolist()
    ['PID']
    """

    def __init__(
        self,
        method: str | Method = "stepwise",
        *,
        k: int | None = None,
        alpha: float = 0.05,
        error: str = "fwer",
        bins: BinRules = None,
        na: str = "level",
        seed: int = 0,
    ) -> None:
        self.method = method
        self.k = k
        self.alpha = alpha
        self.error = error
        self.bins = bins
        self.na = na
        self.seed = seed

    def fit(self, X: AnyFrame | ArrayLike, y: ArrayLike | None = None) -> "MISelector":
        """Select among the columns.

        Parameters
        ----------
        X : data frame or array
            The features. Text, categoricals and missing values keep their meaning.
        y : array
            The classes.

        Returns
        -------
        MISelector
            Itself.

        Examples
        --------
        >>> import mitables as mt
        >>> anes = mt.datasets.load("anes96")
        >>> X, y = anes[["age", "PID"]], anes["vote"]
        >>> MISelector("mim", k=1).fit(X, y).selection_.selected
        ['PID']
        """
        features = self._features(X, reset=True)
        formula, data = self._with_response(features, y)
        options = self.get_params(deep=False)
        self.selection_ = mi_select(formula, data, freq=False, progress=False, **options)
        self.support_ = features.columns.isin(self.selection_.selected)
        return self

    def transform(self, X: AnyFrame | ArrayLike) -> AnyFrame | Array:
        """Keep the selected columns.

        Parameters
        ----------
        X : data frame or array
            With the columns that `fit` saw.

        Returns
        -------
        array or data frame
            Those of a Polars or Arrow frame stay in one, with their types.

        Examples
        --------
        >>> import mitables as mt
        >>> anes = mt.datasets.load("anes96")
        >>> X, y = anes[["age", "PID"]], anes["vote"]
        >>> MISelector("mim", k=1).fit(X, y).transform(X).shape
        (944, 1)
        """
        if not _is_other_frame(X):
            return super().transform(X)
        validation.check_is_fitted(self)
        frame = nw.from_native(cast(IntoDataFrame, X), eager_only=True)
        self._features(frame.head(1).to_native(), reset=False)
        return frame[:, np.flatnonzero(self.support_).tolist()].to_native()

    def _get_support_mask(self) -> Array:
        validation.check_is_fitted(self)
        return self.support_.copy()


class Discretizer(OneToOneFeatureMixin, TransformerMixin, _Supervised):
    """Replace each value by the number of its bin or level, from 0, as `discretize` learns them.

    `X` and `y` are matched by position, as everywhere in scikit-learn: an index is ignored.

    Parameters
    ----------
    method, bins
        As in `discretize`.

    Attributes
    ----------
    bins_ : Bins or None
        What `fit` learnt. It is None if no column needs bins.
    levels_ : list of lists
        What each column's numbers stand for.

    Examples
    --------
    >>> import mitables as mt
    >>> anes = mt.datasets.load("anes96")
    >>> X, y = anes[["age", "PID"]], anes["vote"]
    >>> Discretizer(bins=[40]).fit(X[["age"]], y).levels_
    [['<= 40', '> 40']]
    """

    def __init__(self, method: str = "auto", *, bins: BinRules = None) -> None:
        self.method = method
        self.bins = bins

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.method != "quantile"
        return tags

    def fit(self, X: AnyFrame | ArrayLike, y: ArrayLike | None = None) -> "Discretizer":
        """Learn each column's bins or levels.

        Parameters
        ----------
        X : data frame or array
            The features. Text, categoricals and missing values keep their meaning.
        y : array
            The classes. `"quantile"` needs none.

        Returns
        -------
        Discretizer
            Itself.

        Examples
        --------
        >>> import mitables as mt
        >>> anes = mt.datasets.load("anes96")
        >>> X, y = anes[["age", "PID"]], anes["vote"]
        >>> Discretizer("quantile").fit(X).bins_
        <Bins of 2 columns>
        """
        features = self._features(X, reset=True)
        unsupervised = self.method == "quantile" and (y is None or not isinstance(self.bins, dict))
        formula, data = ("~ .", features) if unsupervised else self._with_response(features, y)
        bins_any = self.method == "chaid" or bool(isinstance(self.bins, dict) and self.bins)
        self.bins_ = None
        if bins_any or any(as_numbers(values) is not None for _, values in features.items()):
            self.bins_ = discretize(formula, data, method=self.method, bins=self.bins, freq=False)
        else:
            check_choice("method", self.method, METHODS)
        self._scales = [scale for _, scale in self._read(features)]
        self.levels_ = [list(scale.known_levels) for scale in self._scales]
        return self

    def transform(self, X: AnyFrame | ArrayLike) -> Array:
        """Number each value's bin or level.

        Parameters
        ----------
        X : data frame or array
            With the columns that `fit` saw.

        Returns
        -------
        ndarray
            NaN for a new level, and for a missing value unless CHAID merged it into a bin.

        Examples
        --------
        >>> import mitables as mt
        >>> anes = mt.datasets.load("anes96")
        >>> X, y = anes[["age", "PID"]], anes["vote"]
        >>> Discretizer(bins=[40]).fit(X, y).transform(X.head(1)).tolist()
        [[0.0, 0.0]]
        """
        validation.check_is_fitted(self)
        columns = []
        read = self._read(self._features(X, reset=False))
        for (codes, own), known in zip(read, self._scales, strict=True):
            numbers = translation(own, known)[codes]
            columns.append(
                np.where((numbers >= 0) & (numbers < len(known.known_levels)), numbers, np.nan)
            )
        return np.column_stack(columns)

    def _read(self, features: pd.DataFrame) -> list[tuple[Array, Scale]]:
        binned = features if self.bins_ is None else self.bins_.transform(features)
        read = [read_column(name, values, as_levels=True) for name, values in binned.items()]
        return [(codes, scale) for codes, scale in read if scale is not None]
