"""The calibrated simulation (Chen, §4.1 and OA3.3): methods against a truth fitted to the data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from empbayes._support.arrays import Floats
from empbayes._support.checks import check_choice, check_count, check_threads
from empbayes.assess.comparison import Comparison
from empbayes.assess.objectives import objective
from empbayes.assess.processes import Process
from empbayes.assess.refitting import MOST_DRAWS, Refitter, refitters, run_draws
from empbayes.data import read_table
from empbayes.data.likelihoods import NORMAL
from empbayes.fitting.spec import Spec
from empbayes.model.sampling import Seed

_USUAL_METHODS = ("independent-gauss", "independent-npmle", "close-gauss", "close-npmle", "close")
_YARDSTICKS = ("naive", "oracle")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Simulation(Comparison):
    """What `calibrated_simulation` found. Errors are those of the mean over draws."""

    @property
    def best(self) -> str:
        """The method with the lowest loss, the oracle aside."""
        return min((name for name in self.methods if name != "oracle"), key=self.loss.__getitem__)

    @property
    def gain(self) -> dict[str, float]:
        """Each method's improvement on "naive", as a share of the oracle's."""
        naive, oracle = (self.loss[name] for name in _YARDSTICKS)
        possible = naive - oracle or np.nan
        return {name: (naive - loss) / possible for name, loss in self.loss.items()}

    def _columns(self) -> dict[str, Any]:
        return {**super()._columns(), "gain": np.array(list(self.gain.values()))}

    _name = "Calibrated simulation"


def calibrated_simulation(
    estimate: object = None,
    se: object = None,
    *,
    methods: object = None,
    truth: str = "npmle",
    loss: str = "mse",
    top: float | None = None,
    within: object = None,
    above: float | None = None,
    draws: int = 100,
    rng: Seed = 0,
    data: object = None,
    covariates: object = None,
    categorical: object = None,
    by: object = None,
    weights: object = None,
    df: object = None,
    method: str | None = None,
    moments: object = None,
    shape: object = None,
    symmetric: bool = False,
    bounds: tuple[float | None, float | None] | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Simulation:
    """Compare methods on data simulated to resemble the user's, where theta is known.

    The simulated process keeps the rows' standard errors and covariates, and takes the mean and
    scale of theta from local linear regression. The shape of theta changes with se, so no
    method's model is exactly right. "naive" and "oracle" are always reported.

    Args:
        estimate, se, methods, loss, top, within, above, draws, rng: As for `validate`. The methods
            are by default the default and four of Chen's.
        truth: "npmle", a shape fitted in each of 20 bins of se; or "weibull", skewed and heavy
            tailed, with a shape parameter from 1/2 to 1 that rises with the mean.
        **options: As for `validate`. The process uses `covariates`, `by` and `weights` too.
    """
    arguments = dict(locals())
    check_count("draws", draws, 2, MOST_DRAWS)
    check_choice("truth", truth, ("npmle", "weibull"))
    threads = check_threads(threads)
    compared = refitters(arguments, _USUAL_METHODS)
    for refitter in compared:
        if refitter.name in _YARDSTICKS and refitter.name != refitter.spec.name:
            raise ValueError(f"methods may not use the name {refitter.name!r} for another method")
    compared = [refitter for refitter in compared if refitter.name != "naive"]

    smoother = Spec.of({**arguments, "method": "close-gauss", "moments": None, "shape": None})
    table = read_table(**smoother.columns({**arguments, "df": None}))
    options = smoother.options.adapted(table.schema, smoother.moments)
    source = Refitter("", table, smoother._replace(options=options, likelihood=NORMAL))
    usable = np.logical_and.reduce([each.table.usable for each in (source, *compared)])
    goal = objective(loss, table, usable, top, within, above)
    rows = goal.strata.rows
    process = Process.fit(source.shrink(table.estimate, table.se, threads), rows, truth)
    # The simulated standard errors are exact.
    compared = [replace(each, table=replace(each.table, df=None)) for each in compared]

    def simulate(random: np.random.Generator) -> Floats:
        theta, observed = process.draw(random)
        column = np.full(len(table.se), np.nan)
        column[rows] = observed
        fitted = [refitter.shrink(column, table.se).mean[rows] for refitter in compared]
        means = (observed, *fitted, process.oracle(observed))
        return np.array([goal.tally(mean, theta, 0.0)[0].mean() for mean in means])

    losses = np.array(list(run_draws(simulate, draws, rng, threads, progress)))
    return Simulation(
        origin=table.origin.unindexed(),
        methods=("naive", *(refitter.name for refitter in compared), "oracle"),
        description=goal.description,
        draws=draws,
        losses=losses.mean(axis=0),
        covariance=np.cov(losses.T) / draws,
        df=draws - 1,
        notes=("gain is the improvement on naive, as a share of the oracle's.",),
    )
