"""`diagnose`: tests of what the methods assume, and what to do about the answers."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from empbayes._support.checks import check_threads
from empbayes._support.results import Tabular
from empbayes.assess.count_tests import CountTests
from empbayes.assess.dependence import UNTESTED, Test, dependence_tests, dependence_tests_with_df
from empbayes.assess.error_model import ErrorModel
from empbayes.assess.fit_tests import fit_test, fit_test_beyond, overstated_test
from empbayes.assess.refitting import Refitter
from empbayes.assess.residuals import Residuals
from empbayes.data.frames import Origin
from empbayes.data.reporting import Beyond
from empbayes.fitting.moments.constant import Constant
from empbayes.fitting.shapes.fixed import Flat
from empbayes.model.sampling import Seed, generator

_SIGNIFICANT = 0.05
_FEW_ROWS = 50
_POOLED = (
    "A few values make each mean, so the errors are far from normal and none of these tests "
    "applies. The default method allows for that; compare others with validate."
)
_NEW_ROWS = (
    "A model that uses se assumes that se will mean for new rows what it meant in the fit. If it "
    "will not (tests stopped earlier, smaller samples), condition on what se reflects, with "
    "moments=Spline(on='column'), or use moments='constant'."
)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Diagnosis(Tabular):
    """Tests of what the methods assume, and what to do about them; `diagnose` returns one.

    Each test has a `statistic`, its `df` and a `p_value`.

    Attributes
    ----------
    dependence, mean, scale : Test
        Whether se predicts theta at all, its mean, and its scale.
    fit : Test
        Whether the estimates depart from the model.
    overstated : Test
        Whether the standard errors are too large to be true.
    method : str
        The method whose model was tested.
    rows : int
        The number of rows used.
    predictive_coverage : float
        The share of estimates inside the model's 90% range.
    spread_ratio : float
        The spread of neighbours in se over their se, where it is most clearly low.
    spread_band : (float, float)
        The range of se in which that is.
    se_from_estimate : bool
        Whether se moves with its own estimate. The tests then use what is left of se.
    findings : tuple of str
        What the default method found wrong with the standard errors, as its summary says.
    predictor : str
        What the tests of dependence are about: "se" or, for counts, their size.
    reported : Beyond or None
        The threshold that the rows had to pass. If there is one, only the model's fit is tested.
    pooled : bool
        Whether a few values make each mean. The errors are then not normal, and nothing is tested.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> rng = np.random.default_rng(0)
    >>> se = rng.uniform(0.5, 2.0, 1000)
    >>> theta = rng.normal(np.log(se), 1.0)
    >>> estimate = rng.normal(theta, se)
    >>> eb.diagnose(estimate, se).mean.p_value < 0.001
    True
    """

    origin: Origin
    dependence: Test = UNTESTED  # of theta on se, in mean or scale
    mean: Test = UNTESTED
    scale: Test = UNTESTED
    fit: Test = UNTESTED  # of `method`'s model to the estimates
    overstated: Test = UNTESTED  # se too large to be true
    method: str
    rows: int
    predictive_coverage: float = np.nan  # the share of estimates inside the model's 90% range
    spread_ratio: float = np.nan  # neighbours' spread over their se, where it is most clearly low
    spread_band: tuple[float, float] = (np.nan, np.nan)  # the range of se in which that is
    se_from_estimate: bool = False
    findings: tuple[str, ...] = ()
    predictor: str = "se"
    reported: Beyond | None = None
    pooled: bool = False

    @property
    def p_value(self) -> float:
        """For the hypothesis that se says nothing about theta."""
        return self.dependence.p_value

    @property
    def recommendation(self) -> str:
        """What to do, in plain words."""
        return " ".join(self._notes())

    def _title(self) -> str:
        return f"Diagnosis of {self.rows:,} rows"

    def _columns(self) -> dict[str, Any]:
        tests = {
            f"{self.predictor} predicts theta": self.dependence,
            f"{self.predictor} predicts its mean": self.mean,
            f"{self.predictor} predicts its scale": self.scale,
            "the model misfits": self.fit,
            "se is overstated": self.overstated,
        }
        values = map(np.array, zip(*tests.values(), strict=True))
        return {"test": np.array(list(tests)), **dict(zip(Test._fields, values, strict=True))}

    def _notes(self) -> list[str]:
        if self.pooled:
            return [_POOLED]
        advice = [*self.findings, self._on_dependence()]
        if self.rows < _FEW_ROWS:
            advice.append(f"With {self.rows} rows, these tests can find very little.")
        if self.fit.p_value < _SIGNIFICANT:
            advice.append(
                f"The estimates depart from the model ({self.method}) by more than chance. With "
                "many rows that can be too little to matter: its 90% ranges hold "
                f"{self.predictive_coverage:.1%} of them. Compare other methods with validate."
            )
        elif not self.findings:
            advice.append(f"There is no sign that the model ({self.method}) misfits.")
        if self.overstated.p_value < _SIGNIFICANT:
            low, high = self.spread_band
            advice.append(
                f"Standard errors from {low:.3g} to {high:.3g} are too large to be true: those "
                f"estimates vary only {self.spread_ratio:.2f} times as much as their noise alone "
                "should. Check how se was computed. Methods other than the default shrink these "
                "rows too far, and validate rewards them for it."
            )
        if self.dependence.df and self.predictor != "pooled rate":
            advice.append(_NEW_ROWS)
        return advice

    def _on_dependence(self) -> str:
        if self.reported is not None:
            return "The threshold itself ties the estimates to se, so only the fit is tested."
        if self.dependence.df == 0:
            return "The standard errors do not vary enough to predict anything; keep the default."
        if self.p_value >= _SIGNIFICANT:
            return (
                "There is no clear evidence that precision predicts the parameter. The default "
                "method, 'close', loses little if it does not, and is safe if it does."
            )
        parts = {"mean": self.mean, "scale": self.scale}
        found = [name for name, test in parts.items() if test.p_value < _SIGNIFICANT]
        return (
            f"Precision predicts the parameter's {' and '.join(found) or 'distribution'}. Use "
            "the default method, 'close'; the 'independent' methods and 'ash' assume it does not."
        )


def diagnose(
    estimate: object = None,
    se: object = None,
    *,
    rng: Seed = 0,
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
) -> Diagnosis:
    """Test whether se predicts theta, whether the model fits, and whether se is overstated.

    Parameters
    ----------
    estimate : array-like of shape (rows,), str or Estimates, optional
        The noisy estimates, or the name of a column of `data`; by default its column "estimate". A
        result of `proportions`, `rates` or the like is passed alone.
    se : float, array-like of shape (rows,) or str, optional
        Their standard errors; by default the column "se". A row with se 0 is exact, and one with an
        infinite se gets the prior.
    rng : int or numpy.random.Generator, default=0
        For the test of fit, for ties in se, and with `df`.
    data : data frame or dict, optional
        Holds the columns that other arguments name.
    covariates, categorical, by, weights, df : array-like or names, optional
        Further columns, as in `shrink`.
    method : str, default="close"
        The method whose model is tested, as in `shrink`.
    moments, shape : str or options objects, optional
        In place of the method's own, as in `shrink`.
    symmetric : bool, default=False
        Make the prior symmetric about 0.
    bounds : (float or None, float or None), optional
        The range of theta. The prior's location is held within it.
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
    Diagnosis
        The tests, and a `recommendation`.

    Notes
    -----
    Only the test of fit uses the model. The others look within the groups of `by`, net of the
    covariates, at rows of any positive weight alike.

    Counts that the method fits exactly are compared with copies drawn from the model. Their size
    (trials, exposure or pooled rate) takes the place of se, which is not tested for overstatement.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> rng = np.random.default_rng(0)
    >>> se = rng.uniform(0.5, 2.0, 1000)
    >>> theta = rng.normal(np.log(se), 1.0)
    >>> estimate = rng.normal(theta, se)
    >>> found = eb.diagnose(estimate, se)
    >>> found.p_value < 0.001
    True
    """
    arguments = dict(locals())
    refitter, random = Refitter.read(arguments, exact=True), generator(rng)
    if isinstance(refitter.spec.shape, Flat):
        raise ValueError("method 'naive' has no model to diagnose; choose another")
    table = refitter.table
    threads = check_threads(threads)
    if table.exact_tallies is not None:
        return _of_counts(refitter, threads, progress, random)
    if refitter.spec.options.pooled:
        return Diagnosis(
            origin=table.origin.unindexed(),
            method=refitter.name,
            rows=table.counts.usable,
            pooled=True,
        )
    post = refitter.shrink(table.estimate, table.se, threads, progress)
    errors = ErrorModel(arguments, threads)
    central = errors.central(table) if errors.is_linked else table
    residuals = Residuals.of(errors.corrected(central), random)
    if errors.threshold is not None:  # which itself ties the estimates to se, and packs them close
        dependence = mean = scale = overstated = UNTESTED
        fit, coverage = fit_test_beyond(post.model, table, errors.threshold, random)
        ratio, band = np.nan, (np.nan, np.nan)
    else:
        dependence, mean, scale = (
            dependence_tests(residuals)
            if table.df is None
            else dependence_tests_with_df(errors.corrected(central), table.df, random)
        )
        fit, coverage = fit_test(post, residuals, errors, random)
        overstated, ratio, band = overstated_test(residuals)
    return Diagnosis(
        origin=table.origin.unindexed(),
        dependence=dependence,
        mean=mean,
        scale=scale,
        fit=fit,
        overstated=overstated,
        method=post.model.method,
        rows=len(residuals.rows),
        predictive_coverage=float(coverage),
        spread_ratio=ratio,
        spread_band=band,
        findings=errors.findings,
        reported=errors.threshold,
        se_from_estimate=errors.is_linked,
    )


def _of_counts(
    refitter: Refitter, threads: int, progress: bool | None, random: np.random.Generator
) -> Diagnosis:
    table = refitter.table
    assert table.counted is not None
    assert table.tallies is not None
    post = refitter.shrink_counts(table.tallies, threads, progress)
    constant = replace(refitter, spec=refitter.spec._replace(moments=Constant()))
    tests = CountTests(table.counted, post, random)
    dependence, mean, scale = tests.dependence(constant.shrink_counts(table.tallies, threads))
    fit, coverage = tests.fit(post)
    return Diagnosis(
        origin=table.origin.unindexed(),
        dependence=dependence,
        mean=mean,
        scale=scale,
        fit=fit,
        method=post.model.method,
        rows=len(tests.rows),
        predictive_coverage=float(coverage),
        predictor=table.counted.size_name,
    )
