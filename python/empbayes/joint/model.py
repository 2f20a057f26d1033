"""`JointModel`: a fitted or known prior of several effects, ready to score rows."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike

from empbayes._core import joint
from empbayes._support.arrays import Floats
from empbayes._support.checks import check_choice, check_threads
from empbayes._support.report import Report, TextTable, preview
from empbayes._support.results import Result, read_only
from empbayes.data import Schema
from empbayes.data.labels import plain
from empbayes.joint.posterior import JointPosterior
from empbayes.joint.sources import Stream, open_rows
from empbayes.joint.table import JointTable
from empbayes.model.handles import schema_of
from empbayes.model.model import encode_path

_MOST_SHOWN = 8  # columns of the printed correlation


class JointModel(Result):
    """A fitted or known prior of several effects for each unit, ready to score rows.

    `fit_joint` and `load` return one. It holds none of the rows that it was fitted on.

    Parameters
    ----------
    weights : float or array-like of shape (k,)
        Of the components of a known mixture of normals. They sum to 1.
    means : array-like of shape (k, d) or (d,)
        The components' means.
    covariances : array-like of shape (k, d, d) or (d, d)
        Their covariances, which may be singular.
    names : list of str, optional
        Of the d columns; by default "y0", "y1", ...

    Attributes
    ----------
    names : tuple of str
        The columns, in order.
    schema : Schema
        The covariates and groups that it needs in order to score.
    handle : object
        The C++ model.

    Examples
    --------
    >>> import empbayes as eb
    >>> model = eb.JointModel(1, [0, 0], [[1, 0.8], [0.8, 1]], names=["a", "b"])
    >>> post = model.posterior([[2.0, 0.0]], 1.0, error_correlation="independent")
    >>> post.mean.round(2)
    array([[0.81, 0.48]])
    """

    __module__ = "empbayes"  # so that a pickle names nothing that may move

    method = "joint"
    handle: joint.JointModel
    names: tuple[str, ...]
    schema: Schema

    def __init__(
        self,
        weights: ArrayLike,
        means: ArrayLike,
        covariances: ArrayLike,
        names: Sequence[str] | None = None,
    ) -> None:
        w, m, u = (
            np.array(each, dtype=np.float64, ndmin=axes)
            for axes, each in enumerate((weights, means, covariances), start=1)
        )
        if u.shape != (*m.shape, m.shape[1]) or w.shape != m.shape[:1] or m.ndim != 2:
            raise ValueError(
                "weights, means and covariances must have shapes (k,), (k, d) and (k, d, d); got "
                f"{w.shape}, {m.shape} and {u.shape}"
            )
        given = [] if names is None else list(map(str, names))
        self._hold(joint.JointModel(w.tolist(), m.ravel().tolist(), u.ravel().tolist(), given))

    def __getstate__(self) -> dict[str, Any]:
        return {"file": self.handle.to_json()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._hold(joint.JointModel.from_json(state["file"]))

    def posterior(
        self,
        estimate: object = None,
        se: object = None,
        *,
        error_correlation: object = None,
        error_cov: object = None,
        data: object = None,
        covariates: object = None,
        by: object = None,
        unseen: Literal["error", "prior"] = "error",
        threads: int | None = None,
        progress: bool | None = None,
    ) -> JointPosterior:
        """Score rows, new or old.

        Parameters
        ----------
        estimate : array-like of shape (rows, d), frame, dict or list of str, optional
            The noisy estimates, in the model's order; by default the columns `names` of `data`.
        se : array-like of shape (rows, d) or (d,), float, frame or list of str, optional
            Their standard errors.
        error_correlation : array-like of shape (d, d), float or "independent", optional
            The correlation of a row's errors; by default that of the fit.
        error_cov : array-like of shape (rows, d, d), optional
            The covariance of each row's errors, in place of `se` and `error_correlation`.
        data : data frame, dict, path, Arrow dataset or Dask frame, optional
            Holds the columns that other arguments name. The last three are read in batches.
        covariates : array-like of shape (rows, p), dict, frame or names, optional
            Those of the fit; by default the columns of `data` that it used.
        by : array-like of shape (rows,), str or a list of them, optional
            The rows' groups; by default the column of `data` that the fit used.
        unseen : {"error", "prior"}, default="error"
            For a category that the fit never saw: an error, or the prior of the category's levels.
        threads : int, optional
            By default every core. Results do not depend on it.
        progress : bool, optional
            Whether to show a progress bar while reading batches; by default, in a terminal.

        Returns
        -------
        JointPosterior
            The law of each row's effects; a `StreamedJointPosterior` for data read in batches.

        Raises
        ------
        ValueError
            For bad input, or for a group that the fit never saw; see also `unseen`.

        Examples
        --------
        >>> import empbayes as eb
        >>> model = eb.JointModel(1, [0, 0], [[1, 0.8], [0.8, 1]], names=["a", "b"])
        >>> model.posterior([[2.0, float("nan")]], 1.0, error_correlation=0.0).mean.round(2)
        array([[1. , 0.8]])
        """
        errors = {"error_correlation": error_correlation, "error_cov": error_cov}
        new_levels = check_choice("unseen", unseen, ("error", "prior")) == "prior"
        fitted = self.names, replace(self.schema, new_levels=new_levels)
        _, rows = open_rows(
            estimate, se, data, progress, fitted, covariates=covariates, by=by, **errors
        )
        return score(rows, self, check_threads(threads))

    def correlation(self, group: object = None) -> Floats:
        """Give the correlation of the true effects, from which the noise has been taken out.

        Parameters
        ----------
        group : label, optional
            One of the groups of `by`; required if there are any.

        Returns
        -------
        ndarray of shape (d, d)
            Over the rows of the fit, with the part that se and the covariates predict.

        Examples
        --------
        >>> import empbayes as eb
        >>> model = eb.JointModel(1, [0, 0], [[1, 0.8], [0.8, 1]], names=["a", "b"])
        >>> model.correlation()
        array([[1. , 0.8],
               [0.8, 1. ]])
        """
        return self._square(self.handle.correlation(self._code(group)))

    def error_correlation(self, group: object = None) -> Floats | None:
        """Give the correlation of a row's errors, as the fit was told it or estimated it.

        Parameters
        ----------
        group : label, optional
            One of the groups of `by`; required if there are any.

        Returns
        -------
        ndarray of shape (d, d) or None
            None for a known prior, or if each row had its own.

        Examples
        --------
        >>> import empbayes as eb
        >>> model = eb.fit_joint([[1, 2], [3, 5], [6, 4]], 1.0, error_correlation=0.5)
        >>> model.error_correlation()
        array([[1. , 0.5],
               [0.5, 1. ]])
        """
        values = self.handle.error_correlation(self._code(group))
        return self._square(values) if values else None

    def summary(self) -> Report:
        """Report each column's spread and how much it borrows, and the effects' correlation.

        Returns
        -------
        Report
            Its `tables`, one for each of the first groups, print as text or as HTML.

        Examples
        --------
        >>> import empbayes as eb
        >>> model = eb.JointModel(1, [0, 0], [[1, 0.8], [0.8, 1]], names=["a", "b"])
        >>> model.summary().tables[0].header
        ['column', 'sd', 'alone', 'a', 'b']
        """
        groups = self.schema.groups or (None,)
        shown, more = preview(len(groups), "groups", most=3)
        note = (
            "sd and the correlations are of the true effects. alone is the share of a column's "
            "cells that follow its own prior, and not the joint one."
        )
        tables = [self._table(label) for label in groups[:shown]]
        return Report([*tables, TextTable("", (), (), [*more, note])])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, for `load` or for C++.

        Parameters
        ----------
        path : str or path-like
            The file to write. A failure leaves an old one whole.

        Examples
        --------
        >>> import os, tempfile
        >>> import empbayes as eb
        >>> model = eb.JointModel(1, [0, 0], [[1, 0.8], [0.8, 1]], names=["a", "b"])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     model.save(os.path.join(folder, "model.json"))
        ...     eb.load(os.path.join(folder, "model.json")).names
        ('a', 'b')
        """
        self.handle.save(encode_path(path))

    def _hold(self, handle: joint.JointModel) -> None:
        self._set(handle=handle, names=tuple(handle.names), schema=schema_of(handle.layout))

    def _code(self, group: object) -> int:
        groups = self.schema.groups
        if groups is None and group is None:
            return 0
        if groups is None:
            raise ValueError(f"group needs a model fitted with by=; got {group!r}")
        if (label := plain(group)) is None or label not in groups:
            raise ValueError(f"group must be one of the model's groups; got {group!r}")
        return groups.index(label)

    def _square(self, values: list[float]) -> Floats:
        return read_only(np.reshape(values, (len(self.names), -1)))

    def _table(self, group: object) -> TextTable:
        normals, sparse, alone, covariance = self.handle.outline(self._code(group))
        title = "Joint model" if group is None else f"Joint model of group {group}"
        title += f": {normals} normal component{'s' * (normals > 1)}"
        title += ", and rows with at most one effect" * sparse
        sd = np.sqrt(np.diag(self._square(covariance)))
        correlation = self.correlation(group)[:, :_MOST_SHOWN].round(2)
        rows = [
            [name, sd[j], round(alone[j], 2) if alone else 0, *correlation[j]]
            for j, name in enumerate(self.names)
        ]
        return TextTable(title, ["column", "sd", "alone", *self.names[:_MOST_SHOWN]], rows)

    def _report(self) -> Report:
        return self.summary()


def wrap(handle: joint.JointModel) -> JointModel:
    model = JointModel.__new__(JointModel)
    model._hold(handle)
    return model


def score(rows: JointTable | Stream, model: JointModel, threads: int) -> JointPosterior:
    if isinstance(rows, JointTable):
        return JointPosterior(model, rows, threads)
    from empbayes.joint.streamed import StreamedJointPosterior

    return cast(JointPosterior, StreamedJointPosterior(rows, model, threads))
