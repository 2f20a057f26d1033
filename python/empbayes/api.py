"""The functions that give a model: `shrink`, `fit`, `load` and `load_pickle`."""

from __future__ import annotations

import os
from typing import Any

from empbayes._support.checks import check_threads
from empbayes.data import Dataset, open_dataset
from empbayes.fitting.spec import Spec
from empbayes.model.handles import Handle
from empbayes.model.model import Model, encode_path, score, wrap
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
    threads: int | None = None,
    progress: bool | None = None,
) -> Posterior[Model]:
    """Fit a prior to noisy estimates, and return each one's posterior.

    Every per-row argument is an array-like, or the name of a column of `data`.

    Args:
        estimate: The estimates; by default the column "estimate". A result of `ols_by_group`,
            `proportions` or `differences` may be passed alone.
        se: Their standard errors; by default the column "se".
        data: A pandas, Polars or Arrow frame or a dict. A Parquet path, an Arrow dataset or a Dask
            frame is read in batches.
        covariates: Columns that predict theta. Text columns are categories.
        categorical: Those among the covariates whose numbers are categories.
        by: Fit each of these groups on its own.
        weights: Of the rows' log-likelihoods; only their ratios matter.
        df: The degrees of freedom of standard errors that were themselves estimated.
        method: "close" (the default), "close-npmle", "close-gauss", "close-gauss-parametric",
            "independent-npmle", "independent-gauss", "ash" or "naive".
        moments: How m and s depend on se, in place of the method's: a name, an options object
            such as `Spline(on=...)`, a regressor, or a pair (m, s).
        shape: How G is fitted, in place of the method's: a name or an options object.
        symmetric: Make the prior symmetric about 0.
        bounds: (lower, upper) for theta; m is clipped to them.
        threads: By default, every core. Results do not depend on it.
        progress: Show a progress bar; by default, for long work in a terminal.

    Raises:
        ValueError: For bad input, naming the argument, the first bad row and its value.
    """
    dataset, model = _fit(locals())
    return score(dataset, model, check_threads(threads))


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
    threads: int | None = None,
    progress: bool | None = None,
) -> Model:
    """Fit a model that can score these rows or new ones. The arguments are those of `shrink`."""
    return _fit(locals())[1]


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote. The file holds no code, and is checked throughout."""
    return wrap(Handle.load(encode_path(path)))


def load_pickle(path: str | os.PathLike[str]) -> Model:
    """Read a pickled model, also one of release 0.1."""
    from empbayes.model.old_pickles import read_pickle

    with open(encode_path(path), "rb") as file:
        return read_pickle(file)


def _fit(arguments: dict[str, Any]) -> tuple[Dataset, Model]:
    spec, threads = Spec.of(arguments), check_threads(arguments["threads"])
    dataset = open_dataset(**spec.columns(arguments), progress=arguments["progress"])
    return dataset, spec.fit(dataset, threads)
