"""`fit` and `shrink`."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypedDict

from empbayes._support.checks import check_bounds, check_threads
from empbayes.data import Dataset, open_dataset
from empbayes.fitting.methods import recipe
from empbayes.fitting.pipeline import fit_model
from empbayes.fitting.symmetry import check_symmetric
from empbayes.model.model import Model
from empbayes.model.posterior import Posterior

if TYPE_CHECKING:
    from typing_extensions import Unpack


class FitOptions(TypedDict, total=False):
    data: object
    covariates: object
    categorical: object
    by: object
    weights: object
    df: object
    method: str
    moments: object
    shape: object
    symmetric: bool
    bounds: tuple[float, float] | None
    threads: int | None
    progress: bool | None


def fit(estimate: object = None, se: object = None, **options: Unpack[FitOptions]) -> Model:
    """Fit a model that can score these rows or new ones. The arguments are those of `shrink`."""
    return _fit(estimate, se, **options)[0]


def shrink(estimate: object = None, se: object = None, **options: Unpack[FitOptions]) -> Posterior:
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
    model, dataset = _fit(estimate, se, **options)
    return model.posterior_of(dataset, threads=options.get("threads"))


def _fit(
    estimate: object,
    se: object,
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
    bounds: tuple[float, float] | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> tuple[Model, Dataset]:
    chosen = recipe(method, moments, shape)
    dataset = open_dataset(
        estimate,
        se,
        data=data,
        covariates=covariates,
        categorical=categorical,
        auxiliary=chosen.moments.columns,
        by=by,
        weights=weights,
        df=df,
        progress=progress,
    )
    bounds = check_bounds(bounds, dataset.schema.transform)
    model = fit_model(
        dataset,
        chosen,
        symmetric=check_symmetric(symmetric, dataset.schema, chosen.moments, bounds),
        bounds=bounds,
        threads=check_threads(threads),
    )
    return model, dataset
