"""The coupled bootstrap (Chen, §3.4): each method's loss on the user's own data."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from empbayes._support.arrays import Floats
from empbayes._support.checks import check_count, check_positive, check_threads
from empbayes.assess.comparison import Comparison
from empbayes.assess.objectives import objective
from empbayes.assess.refitting import MOST_DRAWS, refitters, run_draws
from empbayes.model.sampling import Seed

_USUAL_METHODS = ("naive", "independent-gauss", "close")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Validation(Comparison):
    """What `validate` found: `loss[name]`, `se[name]`, `difference(a, b)` and `best`."""

    omega: float

    _name = "Coupled bootstrap"


def validate(
    estimate: object = None,
    se: object = None,
    *,
    methods: object = None,
    loss: str = "mse",
    top: float | None = None,
    within: object = None,
    above: float | None = None,
    draws: int = 200,
    omega: float = 1 / 9,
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
) -> Validation:
    """Estimate each method's loss without knowing theta, and without trusting any prior.

    Each draw splits every estimate into two independent copies, as a train-test split of the
    underlying observations would. Methods are fitted to the first and judged on the second. The
    result is unbiased for the loss at standard errors `se * sqrt(1 + omega)`, provided that the
    estimates are independent and normal with the stated `se`.

    Args:
        estimate, se: As for `shrink`.
        methods: A list of method names or dicts of `shrink`'s options, or a dict of those by the
            names to report. By default "naive", "independent-gauss" and "close".
        loss: "mse"; "utility", minus the gain per row from selecting the rows whose mean exceeds
            `above` (default 0), each gaining theta − above; or "top", minus the mean theta of
            the `top` rows (default a third), taken `within` groups if given.
        draws: The number of splits.
        omega: The test share over the training share; 1/9 is a 90-10 split.
        rng: A seed or a NumPy Generator.
        **options: `shrink`'s options, applied to every method that does not set its own.
            `method`, `moments` or `shape` here add one more method. Draws share the `threads`.
    """
    arguments = dict(locals())
    check_count("draws", draws, 1, MOST_DRAWS)
    check_positive("omega", omega)
    threads = check_threads(threads)
    compared = refitters(arguments, _USUAL_METHODS)
    table = compared[0].table
    usable = np.logical_and.reduce([refitter.table.usable for refitter in compared])
    goal = objective(loss, table, usable, top, within, above)
    rows = goal.strata.rows

    # A row that no method can fit is left as it is.
    noisy = np.logical_or.reduce([refitter.table.usable for refitter in compared])
    scale = np.where(noisy, table.se, 0.0)
    training_se = np.where(noisy, scale * np.sqrt(1 + omega), table.se)
    test_variance = (1 + 1 / omega) * scale[rows] ** 2

    def split(random: np.random.Generator) -> Floats:
        shift = np.zeros(len(scale))
        shift[noisy] = scale[noisy] * random.standard_normal(np.count_nonzero(noisy))
        training = table.estimate + np.sqrt(omega) * shift
        test = (table.estimate - shift / np.sqrt(omega))[rows]
        means = (refitter.shrink(training, training_se).mean[rows] for refitter in compared)
        return np.stack([goal.tally(mean, test, test_variance) for mean in means])

    results = run_draws(split, draws, rng, threads, progress)
    tallies = sum(results, np.zeros(())) / draws

    # Draws share the data, so their spread says little: the error is taken across rows.
    losses = tallies[:, 0].mean(axis=1)
    deviations = np.stack([goal.deviations(tally) for tally in tallies])
    return Validation(
        origin=table.origin.unindexed(),
        methods=tuple(refitter.name for refitter in compared),
        description=goal.description,
        draws=draws,
        losses=losses,
        covariance=deviations @ deviations.T / (len(rows) * (len(rows) - 1)),
        df=len(rows) - 1,
        omega=omega,
        notes=_notes(len(rows), omega, loss == "mse" and losses.min() < 0, table.df is not None),
    )


def _notes(rows: int, omega: float, negative: bool, estimated_se: bool) -> tuple[str, ...]:
    notes = [f"Losses are for {rows:,} rows, at {np.sqrt(1 + omega):.3g} times their se."]
    if negative:
        notes.append(
            "A squared error cannot be negative, but its unbiased estimate can: by chance, or "
            "because the standard errors are overstated (diagnose tests this). Overstated errors "
            "also favour methods that shrink more."
        )
    if estimated_se:
        notes.append("The split treats estimated standard errors as exact; small df biases it.")
    return tuple(notes)
