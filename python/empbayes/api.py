"""The functions that give a model: `shrink`, `fit`, `load` and `load_pickle`."""

from __future__ import annotations

import os
from typing import Any

from empbayes._core import joint
from empbayes._support import hooks
from empbayes._support.checks import check_threads
from empbayes.data import Dataset, open_dataset
from empbayes.data.reporting import Beyond
from empbayes.fitting.spec import Spec
from empbayes.model.handles import Handle
from empbayes.model.model import Model, encode_path, score_fitted, wrap
from empbayes.model.posterior import Posterior


def shrink(
    estimate: object = None,
    se: object = None,
    *,
    data: object = None,
    covariates: object = None,
    categorical: object = None,
    by: object = None,
    weights: object = None,
    df: object = None,
    method: str = "close",
    moments: object = None,
    shape: object = None,
    symmetric: bool = False,
    bounds: tuple[float | None, float | None] | None = None,
    se_from_estimate: bool | None = None,
    reported: Beyond | None = None,
    empirical_null: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
) -> Posterior[Model]:
    """Fit a prior to noisy estimates, and return each one's posterior.

    Parameters
    ----------
    estimate : array-like of shape (rows,), str or Estimates, optional
        The noisy estimates, or the name of a column of `data`; by default its column "estimate". A
        result of `proportions`, `rates` or the like is passed alone.
    se : float, array-like of shape (rows,) or str, optional
        Their standard errors; by default the column "se". A row with se 0 is exact, and one with an
        infinite se gets the prior.
    data : data frame, dict, path, Arrow dataset or Dask frame, optional
        Holds the columns that other arguments name. A Parquet path or glob, an Arrow dataset and a
        Dask frame are read in batches.
    covariates : array-like of shape (rows, p), dict, frame or names, optional
        Columns that predict theta. Text columns are categories.
    categorical : str, int or a list of them, optional
        The covariates, by name or position, whose numbers are categories.
    by : array-like of shape (rows,), str or a list of them, optional
        Labels of groups, each of which is fitted on its own.
    weights : array-like of shape (rows,) or str, optional
        Weights of the rows' log-likelihoods; only their ratios matter.
    df : float, array-like of shape (rows,) or str, optional
        The degrees of freedom of standard errors that were themselves estimated.
    method : str, default="close"
        A pair of moments and shape: "close", "close-npmle", "close-gauss",
        "close-gauss-parametric", "independent-npmle", "independent-gauss", "random-effects",
        "ash" or "naive".
    moments : str, Moments, regressor or pair (m, s), optional
        How the prior's location m and scale s are estimated, in place of the method's: "spline",
        "local-linear", "parametric", "constant", "binned", "power", "t-ratio", "additive", "reml",
        "none", or an object such as `Spline(on=...)`.
    shape : str or Shape, optional
        How the prior's shape G is estimated, in place of the method's: "smooth-npmle", "npmle",
        "standard-normal", "gaussian", "scale-mixture", "log-spline", "kde", "deconvolution",
        "flat", or an object such as `Npmle(grid=...)`.
    symmetric : bool, default=False
        Make the prior symmetric about 0.
    bounds : (float or None, float or None), optional
        The range of theta. m is held within it.
    se_from_estimate : bool, optional
        Whether each se was computed from its own estimate, as for percent lifts and Wald errors.
        By default the fit decides. Only the default method can allow for it.
    reported : Beyond, optional
        The threshold that a row's z-score had to pass to be in the table. By default the fit looks
        for one; `Beyond(0)` says that there is none. Only the default method can allow for it.
    empirical_null : bool, default=False
        Fit the shift and the scale of the z-scores of rows with no effect, and correct every row by
        them. Most effects should be 0. Only the default method can do it.
    threads : int, optional
        By default every core. Results do not depend on it.
    progress : bool, optional
        Whether to show a progress bar; by default, for long work in a terminal.

    Returns
    -------
    Posterior
        The law of each row's theta, in the rows' order. A row with a missing value is left out of
        the fit, and gets NaN. Data that are read in batches give a `StreamedPosterior`.

    Raises
    ------
    ValueError
        For bad input, naming the argument, the first bad row and its value.

    See Also
    --------
    fit : The model alone, to score other rows.
    validate : Compare methods on these rows.

    Notes
    -----
    Each estimate is its true effect theta plus noise, and the effects share a prior::

        estimate = theta + se · N(0, 1),    theta = m + s · tau,    tau ~ G.

    The location m and the scale s, the *moments*, may depend on se and the covariates. The *shape*
    G is the same for all the rows of a group. All three are estimated from the rows.

    References
    ----------
    Chen, "Empirical Bayes When Estimation Precision Predicts Parameters".

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> rng = np.random.default_rng(0)
    >>> se = rng.uniform(0.5, 2.0, 1000)
    >>> theta = rng.normal(np.log(se), 1.0)
    >>> estimate = rng.normal(theta, se)
    >>> post = eb.shrink(estimate, se)
    >>> bool(np.mean((post.mean - theta) ** 2) < 0.5 * np.mean((estimate - theta) ** 2))
    True
    >>> lower, upper = post.interval(0.95)
    >>> lower.shape
    (1000,)
    """
    dataset, model = _fit(locals())
    return score_fitted(dataset, model, check_threads(threads))


def fit(
    estimate: object = None,
    se: object = None,
    *,
    data: object = None,
    covariates: object = None,
    categorical: object = None,
    by: object = None,
    weights: object = None,
    df: object = None,
    method: str = "close",
    moments: object = None,
    shape: object = None,
    symmetric: bool = False,
    bounds: tuple[float | None, float | None] | None = None,
    se_from_estimate: bool | None = None,
    reported: Beyond | None = None,
    empirical_null: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
) -> Model:
    """Fit a prior to noisy estimates, as a model that can score these rows or new ones.

    Parameters
    ----------
    estimate : array-like of shape (rows,), str or Estimates, optional
        The noisy estimates, or the name of a column of `data`; by default its column "estimate". A
        result of `proportions`, `rates` or the like is passed alone.
    se : float, array-like of shape (rows,) or str, optional
        Their standard errors; by default the column "se". A row with se 0 is exact, and one with an
        infinite se gets the prior.
    data : data frame, dict, path, Arrow dataset or Dask frame, optional
        Holds the columns that other arguments name. A Parquet path or glob, an Arrow dataset and a
        Dask frame are read in batches.
    covariates : array-like of shape (rows, p), dict, frame or names, optional
        Columns that predict theta. Text columns are categories.
    categorical : str, int or a list of them, optional
        The covariates, by name or position, whose numbers are categories.
    by : array-like of shape (rows,), str or a list of them, optional
        Labels of groups, each of which is fitted on its own.
    weights : array-like of shape (rows,) or str, optional
        Weights of the rows' log-likelihoods; only their ratios matter.
    df : float, array-like of shape (rows,) or str, optional
        The degrees of freedom of standard errors that were themselves estimated.
    method : str, default="close"
        A pair of moments and shape: "close", "close-npmle", "close-gauss",
        "close-gauss-parametric", "independent-npmle", "independent-gauss", "random-effects",
        "ash" or "naive".
    moments : str, Moments, regressor or pair (m, s), optional
        How the prior's location m and scale s are estimated, in place of the method's: "spline",
        "local-linear", "parametric", "constant", "binned", "power", "t-ratio", "additive", "reml",
        "none", or an object such as `Spline(on=...)`.
    shape : str or Shape, optional
        How the prior's shape G is estimated, in place of the method's: "smooth-npmle", "npmle",
        "standard-normal", "gaussian", "scale-mixture", "log-spline", "kde", "deconvolution",
        "flat", or an object such as `Npmle(grid=...)`.
    symmetric : bool, default=False
        Make the prior symmetric about 0.
    bounds : (float or None, float or None), optional
        The range of theta. m is held within it.
    se_from_estimate : bool, optional
        Whether each se was computed from its own estimate, as for percent lifts and Wald errors.
        By default the fit decides. Only the default method can allow for it.
    reported : Beyond, optional
        The threshold that a row's z-score had to pass to be in the table. By default the fit looks
        for one; `Beyond(0)` says that there is none. Only the default method can allow for it.
    empirical_null : bool, default=False
        Fit the shift and the scale of the z-scores of rows with no effect, and correct every row by
        them. Most effects should be 0. Only the default method can do it.
    threads : int, optional
        By default every core. Results do not depend on it.
    progress : bool, optional
        Whether to show a progress bar; by default, for long work in a terminal.

    Returns
    -------
    Model
        It holds none of the rows, and can be saved.

    Raises
    ------
    ValueError
        For bad input, naming the argument, the first bad row and its value.

    See Also
    --------
    shrink : Fit, and score the same rows.

    Notes
    -----
    Each estimate is its true effect theta plus noise, and the effects share a prior::

        estimate = theta + se · N(0, 1),    theta = m + s · tau,    tau ~ G.

    The location m and the scale s, the *moments*, may depend on se and the covariates. The *shape*
    G is the same for all the rows of a group. All three are estimated from the rows.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> rng = np.random.default_rng(0)
    >>> se = rng.uniform(0.5, 2.0, 1000)
    >>> theta = rng.normal(np.log(se), 1.0)
    >>> estimate = rng.normal(theta, se)
    >>> model = eb.fit(estimate, se, method="close-gauss")
    >>> model.posterior([2.0, 2.0], [0.5, 2.0]).mean.round(1)
    array([1.4, 0.4])
    """
    return _fit(locals())[1]


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `Model.save` or `JointModel.save` wrote.

    The file holds no code, and is checked throughout.

    Parameters
    ----------
    path : str or path-like
        A model file of this release or an earlier one.

    Returns
    -------
    Model or JointModel
        It gives the same scores as the one that was saved.

    Raises
    ------
    ValueError
        If the file is not a sound model, naming the cause.
    OSError
        If it cannot be read.

    Examples
    --------
    >>> import os, tempfile
    >>> import empbayes as eb
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     eb.Model(eb.Prior(1, 0, 1)).save(os.path.join(folder, "model.json"))
    ...     model = eb.load(os.path.join(folder, "model.json"))
    >>> model.posterior(3.0, 1.0).mean
    array([1.5])
    """
    handle = joint.load(encode_path(path))
    return wrap(handle) if isinstance(handle, Handle) else hooks.wrap_joint(handle)


def load_pickle(path: str | os.PathLike[str]) -> Model:
    """Read a pickled model, also one of release 0.1, which `pickle.load` cannot.

    Like any pickle, the file can run code: read only those that you trust.

    Parameters
    ----------
    path : str or path-like
        A file to which one `Model` was pickled.

    Returns
    -------
    Model
        It gives the same scores. Pickle it again to have a file that `pickle.load` reads.

    Raises
    ------
    ValueError
        If the file holds something else.

    Examples
    --------
    >>> import pathlib, pickle, tempfile
    >>> import empbayes as eb
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "model.pickle")
    ...     _ = path.write_bytes(pickle.dumps(eb.Model(eb.Prior(1, 0, 1))))
    ...     model = eb.load_pickle(path)
    >>> model.posterior(3.0, 1.0).mean
    array([1.5])
    """
    from empbayes.model.old_pickles import read_pickle

    with open(encode_path(path), "rb") as file:
        return read_pickle(file)


def _fit(arguments: dict[str, Any]) -> tuple[Dataset, Model]:
    spec, threads = Spec.of(arguments), check_threads(arguments["threads"])
    dataset = open_dataset(
        **spec.columns(arguments), exact=spec.exact, progress=arguments["progress"]
    )
    return dataset, spec.fit(dataset, threads)
