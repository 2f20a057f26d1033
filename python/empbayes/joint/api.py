"""`shrink_joint` and `fit_joint`."""

from __future__ import annotations

from functools import partial
from typing import Any

from empbayes._core import joint
from empbayes._support.checks import check_threads
from empbayes.joint.model import JointModel, score, wrap
from empbayes.joint.posterior import JointPosterior
from empbayes.joint.sources import Stream, open_rows
from empbayes.joint.table import JointTable
from empbayes.model.handles import describe


def shrink_joint(
    estimate: object = None,
    se: object = None,
    *,
    error_correlation: object = None,
    error_cov: object = None,
    data: object = None,
    covariates: object = None,
    categorical: object = None,
    by: object = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> JointPosterior:
    """Shrink several estimates for each unit together, so that each borrows from the others.

    Parameters
    ----------
    estimate : array-like of shape (rows, d), frame, dict or list of str
        The noisy estimates, from 2 to 100 for each row, or the names of columns of `data`. A cell
        that is NaN gets a prediction.
    se : array-like of shape (rows, d) or (d,), float, frame or list of str, optional
        Their standard errors, in the same order. A missing cell may have one too: that which it
        would have had, which helps to predict it if precision goes with the effects.
    error_correlation : array-like of shape (d, d), float, "independent" or "estimate"
        The correlation of a row's errors; one number serves for every pair. It is required, unless
        `error_cov` is given. "estimate" needs effects that are often zero, or se that vary,
        and raises ValueError if the rows cannot tell.
    error_cov : array-like of shape (rows, d, d), optional
        The covariance of each row's errors, in place of `se` and `error_correlation`.
    data : data frame, dict, path, Arrow dataset or Dask frame, optional
        Holds the columns that other arguments name. A Parquet path or glob, an Arrow dataset and a
        Dask frame are read in batches.
    covariates : array-like of shape (rows, p), dict, frame or names, optional
        Columns that predict the effects, with slopes for each. Text columns are categories.
    categorical : str, int or a list of them, optional
        The covariates, by name or position, whose numbers are categories.
    by : array-like of shape (rows,), str or a list of them, optional
        Labels of groups, each of which is fitted on its own.
    threads : int, optional
        By default every core. Results do not depend on it.
    progress : bool, optional
        Whether to show a progress bar while reading batches; by default, in a terminal.

    Returns
    -------
    JointPosterior
        The law of each row's effects. Data that are read in batches give a
        `StreamedJointPosterior`.

    Raises
    ------
    ValueError
        For shapes that differ, a bad value, errors whose correlation or covariance is not positive
        definite, or a column with no usable cell.

    See Also
    --------
    fit_joint : The model alone, to score other rows.
    shrink : One estimate for each unit.

    Notes
    -----
    A row's estimates are its true effects theta plus correlated noise::

        estimate = theta + N(0, V),    theta = m + s · tau,    tau ~ a mixture of normals.

    Each cell's location m and scale s may depend on its se and on the covariates. The mixture,
    whose size is chosen on held-out rows, holds what the columns say of each other.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> rng = np.random.default_rng(0)
    >>> theta = rng.normal(size=(1000, 1)) + 0.3 * rng.normal(size=(1000, 4))
    >>> estimate = rng.normal(theta, 1.0)
    >>> post = eb.shrink_joint(estimate, 1.0, error_correlation="independent")
    >>> alone = eb.shrink(estimate[:, 0], 1.0)
    >>> errors = [np.mean((each.mean - theta[:, 0]) ** 2) for each in (post[0], alone)]
    >>> bool(errors[0] < 0.6 * errors[1])
    True
    """
    rows, model = _fit(**locals())
    return score(rows, model, check_threads(threads))


def fit_joint(
    estimate: object = None,
    se: object = None,
    *,
    error_correlation: object = None,
    error_cov: object = None,
    data: object = None,
    covariates: object = None,
    categorical: object = None,
    by: object = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> JointModel:
    """Fit a prior to several estimates for each unit, as a model that can score new rows.

    Parameters
    ----------
    estimate : array-like of shape (rows, d), frame, dict or list of str
        The noisy estimates, from 2 to 100 for each row, or the names of columns of `data`. A cell
        that is NaN gets a prediction.
    se : array-like of shape (rows, d) or (d,), float, frame or list of str, optional
        Their standard errors, in the same order. A missing cell may have one too: that which it
        would have had, which helps to predict it if precision goes with the effects.
    error_correlation : array-like of shape (d, d), float, "independent" or "estimate"
        The correlation of a row's errors; one number serves for every pair. It is required, unless
        `error_cov` is given. "estimate" needs effects that are often zero, or se that vary,
        and raises ValueError if the rows cannot tell.
    error_cov : array-like of shape (rows, d, d), optional
        The covariance of each row's errors, in place of `se` and `error_correlation`.
    data : data frame, dict, path, Arrow dataset or Dask frame, optional
        Holds the columns that other arguments name. A Parquet path or glob, an Arrow dataset and a
        Dask frame are read in batches.
    covariates : array-like of shape (rows, p), dict, frame or names, optional
        Columns that predict the effects, with slopes for each. Text columns are categories.
    categorical : str, int or a list of them, optional
        The covariates, by name or position, whose numbers are categories.
    by : array-like of shape (rows,), str or a list of them, optional
        Labels of groups, each of which is fitted on its own.
    threads : int, optional
        By default every core. Results do not depend on it.
    progress : bool, optional
        Whether to show a progress bar while reading batches; by default, in a terminal.

    Returns
    -------
    JointModel
        It holds none of the rows, and can be saved.

    Raises
    ------
    ValueError
        For shapes that differ, a bad value, errors whose correlation or covariance is not positive
        definite, or a column with no usable cell.

    See Also
    --------
    shrink_joint : Fit, and score the same rows. Its notes give the model.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> rng = np.random.default_rng(0)
    >>> theta = rng.normal(size=(1000, 1)) + 0.3 * rng.normal(size=(1000, 4))
    >>> estimate = rng.normal(theta, 1.0)
    >>> model = eb.fit_joint(estimate, 1.0, error_correlation="independent")
    >>> bool(model.correlation()[0, 1] > 0.8)
    True
    """
    return _fit(**locals())[1]


def _fit(threads: int | None, **arguments: Any) -> tuple[JointTable | Stream, JointModel]:
    threads = check_threads(threads)
    reader, rows = open_rows(**arguments)
    given = reader.request.error_correlation
    correlation = [] if given is None else given.ravel().tolist()
    dialogue = joint.Dialogue(list(reader.request.names), describe(reader.schema), correlation)
    if isinstance(rows, JointTable):  # reading has checked all but error_cov
        dialogue.require_good(rows.rows())
    while not dialogue.done():
        run = partial(_run, dialogue.next_pass(), threads)
        sums = run(rows) if isinstance(rows, JointTable) else rows.reduce(run, _merge)
        dialogue.absorb(sums, threads)
    return rows, wrap(dialogue.finish(threads))


def _run(task: joint.Pass, threads: int, table: JointTable) -> joint.Sums:
    return task.run(table.rows(), threads)


def _merge(sums: joint.Sums, more: joint.Sums) -> joint.Sums:
    sums.merge(more)
    return sums
