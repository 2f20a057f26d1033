"""`transfer`: confidence regions for one population from related ones (Law, Bühlmann and Ritov)."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from empbayes._support.arrays import Floats
from empbayes._support.checks import (
    check_flag,
    check_level,
    check_positive,
    check_threads,
)
from empbayes._support.errors import warn
from empbayes.data import Dataset, Schema, Table, read_table
from empbayes.fitting.moments.reml import Reml
from empbayes.fitting.shapes.fixed import Flat
from empbayes.fitting.spec import Spec
from empbayes.model.handles import known, priors_of
from empbayes.model.model import Model, describing, revise, wrap
from empbayes.model.prior import as_mixtures, average
from empbayes.model.sampling import Seed, generator
from empbayes.model.scores import Scores
from empbayes.populations.leave_one_out import LeaveOneOut
from empbayes.populations.predictive import Predictive, PredictiveReml
from empbayes.populations.result import Transfer
from empbayes.populations.targets import LEAVE_ONE_OUT, Targets, read_targets, unseen_target

_SE_QUANTILES = 16  # over which an unseen population's prior is averaged
_MANY = 300  # populations, below which the error of flexible moments matters


def transfer(
    estimate: Any = None,
    se: Any = None,
    *,
    target: Any = None,
    data: Any = None,
    covariates: Any = None,
    categorical: Any = None,
    target_covariates: Any = None,
    df: Any = None,
    target_df: Any = None,
    shape: Any = "gaussian",
    moments: Any = None,
    level: float = 0.95,
    plug_in: bool = False,
    hybrid: bool = True,
    smoothing: bool | float = False,
    rng: Seed = None,
    threads: int | None = None,
) -> Transfer:
    """Find the shortest confidence region for a target population's effect, given related ones.

    Parameters
    ----------
    estimate : array-like of shape (populations,), str or Estimates, optional
        The related populations' estimates; by default the column "estimate" of `data`.
    se : float, array-like of shape (populations,) or str, optional
        Their standard errors; by default the column "se".
    target : (estimate, se), Estimates or "leave-one-out", optional
        One target as a pair of numbers, or several as a pair of arrays; or each population in turn,
        given the others. By default a population with no data.
    data : data frame or dict, optional
        Holds the columns that other arguments name.
    covariates : array-like of shape (populations, p), dict, frame or names, optional
        Moderators: columns that predict theta. Text columns are categories.
    categorical : str, int or a list of them, optional
        The covariates, by name or position, whose numbers are categories.
    target_covariates : array-like of shape (targets, p), dict or frame, optional
        The targets' values of them. Targets that are named in `data` have theirs there.
    df, target_df : float, array-like or str, optional
        The degrees of freedom of the populations' and of the target's se, where they are estimated.
    shape : str or Shape, default="gaussian"
        Any of those of `shrink`.
    moments : str or Moments, optional
        Any of those of `shrink`; by default "constant", or "reml" with covariates.
    level : float, default=0.95
        The coverage.
    plug_in : bool, default=False
        Take the fitted prior for the truth, as the paper does. It covers too little with few
        populations.
    hybrid : bool, default=True
        Give the classical interval where the region would be longer on average.
    smoothing : bool or float, default=False
        Add normal noise of this many se to every estimate, for estimators that take few distinct
        values. True is K^(−1/4), for K populations.
    rng : int or numpy.random.Generator, optional
        For that noise.
    threads : int, optional
        By default every core. Results do not depend on it.

    Returns
    -------
    Transfer
        The regions, with p-values and the classical intervals.

    Notes
    -----
    The populations' effects theta are drawn from one prior, which is fitted without the target. The
    region is where the target's posterior density exceeds a threshold. It covers on average over
    populations like these, not for each value of theta.

    References
    ----------
    Law, Bühlmann and Ritov, "Distributional Robustness and Transfer Learning Through Empirical
    Bayes".

    Examples
    --------
    >>> import empbayes as eb
    >>> estimate, se = [0.9, 1.2, 1.0, 0.7, 1.1, 1.3, 0.8, 1.0], 0.1
    >>> found = eb.transfer(estimate, se, target=(1.5, 0.5))
    >>> round(found.lower, 1), round(found.upper, 1)
    (0.7, 1.5)
    """
    level, workers = check_level(level), check_threads(threads)
    check_flag("plug_in", plug_in)
    check_flag("hybrid", hybrid)
    random = None if rng is None and smoothing is False else generator(rng)
    parts = {"moments": "constant" if moments is None else moments}
    parts |= {"shape": "gaussian" if shape is None else shape, "estimate": estimate, "df": df}
    spec = Spec.of(parts)
    columns = {"data": data, "df": df, "covariates": covariates, "categorical": categorical}
    given = read_table(**spec.columns({"estimate": estimate, "se": se, **columns}))
    if moments is None and given.schema.predictors:
        spec = Spec.of(parts | {"moments": "reml"})
    if isinstance(spec.moments, Reml):
        spec = spec._replace(moments=PredictiveReml())
    spec = spec._replace(options=spec.options.pooling(given.lumps))

    each_in_turn = isinstance(target, str) and target == LEAVE_ONE_OUT
    if target_df is not None and (target is None or each_in_turn):
        raise ValueError(f"target_df needs a target's estimate; got target={target!r}")
    if target_covariates is not None and (each_in_turn or not given.schema.predictors):
        raise ValueError("target_covariates needs covariates, and a target of its own")
    slopes = sum(len(each.column_names) for each in given.schema.predictors)
    least = (1 if plug_in else 2) + each_in_turn + slopes
    if given.counts.usable < least:
        raise ValueError(f"estimate needs {least} usable populations; got {given.counts.usable}")
    if not plug_in and spec.moments.ignores_own_error and given.counts.usable < _MANY:
        warn(
            f"regions do not allow for the error in these moments, and with {given.counts.usable} "
            "populations they cover too little: use moments='spline' or 'constant'"
        )
    if not isinstance(smoothing, bool):
        check_positive("smoothing", smoothing)
    share = given.counts.usable**-0.25 if smoothing is True else float(smoothing)

    dataset_of = LeaveOneOut if each_in_turn else Dataset
    dataset = dataset_of(given)
    if each_in_turn:
        own_group = np.arange(len(given), dtype=np.int32)
        table, single = replace(given, group=own_group, schema=dataset.schema), False
    elif target is None:
        table, single = unseen_target(Schema(likelihood=given.schema.likelihood)), True
    else:
        table, single = read_targets(target, target_df, target_covariates, data, given.schema)
    if table.origin.library is None:  # numbers have no frame of their own
        table = replace(table, origin=replace(table.origin, library=given.origin.library))
    targets = Targets.of(table, single, dataset, pooled=spec.options.pooled)

    if random is not None and share:
        noisy, sd = _add_noise(given, share, random)
        dataset = dataset_of(replace(given, estimate=noisy, se=np.hypot(given.se, sd)))
        noisy, sd = (noisy, sd) if each_in_turn else _add_noise(table, share, random)
        targets = replace(targets, estimate=noisy, smoothing=sd)
    model = _fit(dataset, spec, plug_in, workers)
    if target is None:
        model = _averaged_over_se(model, _like_target(given, target_covariates), spec)
    model = describing(model, partial(_meta_analysis, Scores(model, given).table, workers))

    result = Transfer(model, targets, level, hybrid, workers)
    if empty := np.count_nonzero(result.was_empty):
        warn(
            f"the region is empty for {empty} of {len(result)} targets, which get the classical "
            "interval: their estimates are at odds with the other populations"
        )
    return result


def _like_target(populations: Table, covariates: Any) -> Table:
    """The populations' standard errors, with the covariates of a target that has no estimate."""
    count = len(populations.schema.predictors)
    if count == 0:
        return populations
    schema = Schema(populations.schema.predictors)
    own = read_targets((0.0, np.inf), None, covariates, None, schema)[0].covariates
    if not np.isfinite(own).all():
        raise ValueError("target_covariates must have no missing value")
    values = populations.covariates.copy()
    values[:, :count] = own
    return replace(populations, covariates=values).take(populations.usable)


def _meta_analysis(populations: Table, threads: int) -> Scores:
    """For the model's summary, which describes the populations as a meta-analysis would."""
    count = len(populations.schema.predictors)
    rows = replace(
        populations,
        covariates=populations.covariates[:, :count].copy(),
        schema=replace(populations.schema, covariates=populations.schema.predictors),
        df=None,
    )
    model = Spec.of({"method": "random-effects"}).fit(Dataset(rows, False), threads)
    return Scores(model, rows, threads)


def _add_noise(table: Table, share: float, random: np.random.Generator) -> tuple[Floats, Floats]:
    sd = np.where(np.isfinite(table.se), share * table.se, 0.0)
    return table.estimate + sd * random.normal(size=len(table)), sd


def _fit(dataset: Dataset, spec: Spec, plug_in: bool, threads: int) -> Model:
    if not plug_in:
        return spec._replace(shape=Predictive(spec.shape)).fit(dataset, threads)
    model = spec.fit(dataset, threads)
    exact = model.handle.parameters.moments.replace(extra=())
    return revise(model, f"{model.method}, plug-in", moments=exact)


def _averaged_over_se(model: Model, populations: Table, spec: Spec) -> Model:
    """An unseen population has no se: average a prior that depends on it over the others."""
    if isinstance(spec.shape, Flat) or model.handle.parameters.bins > 1:
        raise ValueError(f"target=None needs one proper prior; shape {spec.shape} gives none")
    usable = np.flatnonzero(populations.usable)
    middles = (np.arange(_SE_QUANTILES) + 0.5) * len(usable) / _SE_QUANTILES
    rows = usable[np.argsort(populations.se[usable])[middles.astype(np.intp)]]
    moments = np.column_stack(Scores(model, populations.take(rows), 1).moments())
    distinct, counts = np.unique(moments, axis=0, return_counts=True)
    m, s, extra = distinct.T
    at_each = priors_of(model.handle).take(np.zeros(len(m), np.int64)).moved(m, s)
    at_each = at_each.replace(scales=np.sqrt(at_each.scales**2 + extra[at_each.owners()]))
    averaged = as_mixtures(average(at_each, counts / _SE_QUANTILES))
    return wrap(known(averaged, model.schema.likelihood, model.method))
