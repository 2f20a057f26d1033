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
    """Each method's loss on simulated data; `calibrated_simulation` returns one.

    It is read like a `Validation`, but its errors are those of the mean over draws.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> rng = np.random.default_rng(0)
    >>> se = rng.uniform(0.5, 2.0, 1000)
    >>> theta = rng.normal(np.log(se), 1.0)
    >>> estimate = rng.normal(theta, se)
    >>> eb.calibrated_simulation(estimate, se, methods=["close-gauss"], draws=5).gain["oracle"]
    1.0
    """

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
    se_from_estimate: bool | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Simulation:
    """Compare methods on data simulated to resemble yours, in which theta is known.

    Parameters
    ----------
    estimate : array-like of shape (rows,), str or Estimates, optional
        The noisy estimates, or the name of a column of `data`; by default its column "estimate". A
        result of `proportions`, `rates` or the like is passed alone.
    se : float, array-like of shape (rows,) or str, optional
        Their standard errors; by default the column "se". A row with se 0 is exact, and one with an
        infinite se gets the prior.
    methods : list or dict, optional
        As in `validate`; by default "close" and four of Chen's. "naive" and "oracle" are always
        reported.
    truth : {"npmle", "weibull"}, default="npmle"
        The true shape: one fitted in each of 20 bins of se, or a skewed and heavy-tailed one whose
        shape parameter rises with the mean from 1/2 to 1.
    loss : {"mse", "utility", "top"}, default="mse"
        The mean squared error; minus the gain per row from selecting the rows whose mean exceeds
        `above`, each gaining theta − above; or minus the mean theta of the `top` rows.
    top : int or float, optional
        For "top", a count or a share of the rows; by default a third.
    within : array-like of shape (rows,) or str, optional
        For "top", labels of the groups within which to select.
    above : float, optional
        For "utility", the cut-off; by default 0.
    draws : int, default=100
        The number of data sets simulated.
    rng : int or numpy.random.Generator, default=0
        The source of randomness, or its seed.
    data : data frame or dict, optional
        Holds the columns that other arguments name.
    covariates, categorical, by, weights, df : array-like or names, optional
        Further columns, as in `shrink`.
    method, moments, shape : str or options objects, optional
        As in `shrink`. If any is given, they add one more method.
    symmetric : bool, default=False
        Make the prior symmetric about 0.
    bounds : (float or None, float or None), optional
        The range of theta. The prior's location is held within it.
    se_from_estimate : bool, optional
        Whether each se was computed from its own estimate, as for percent lifts and Wald errors.
        By default the fit decides. Only the default method can allow for it.
    threads : int, optional
        By default every core. Results do not depend on it.
    progress : bool, optional
        Whether to show a progress bar; by default, for long work in a terminal.

    Returns
    -------
    Simulation
        Each method's loss, and its `gain` on "naive" as a share of the oracle's.

    Notes
    -----
    The simulation keeps the rows' standard errors and covariates, and draws theta = m + s · tau.
    The location m and the scale s come from local linear regression on the rows. The law of tau
    changes with se, so no method's model is exactly right.

    References
    ----------
    Chen, "Empirical Bayes When Estimation Precision Predicts Parameters". Sections 4.1 and OA3.3.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> rng = np.random.default_rng(0)
    >>> se = rng.uniform(0.5, 2.0, 1000)
    >>> theta = rng.normal(np.log(se), 1.0)
    >>> estimate = rng.normal(theta, se)
    >>> found = eb.calibrated_simulation(estimate, se, methods=["close-gauss"], draws=5)
    >>> found.methods
    ('naive', 'close-gauss', 'oracle')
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
