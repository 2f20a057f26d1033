"""Random-effects meta-analysis, against metafor's results and dense linear algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import empbayes as eb
from bench import data
from bench.studies.metafor import ANALYSES, differences

METHOD = {"method": "random-effects"}
needs_data = pytest.mark.skipif(
    not data.data_path(ANALYSES).exists(), reason="set EMPBAYES_DATA to the public data's folder"
)


def draw(rows=40, seed=0):
    rng = np.random.default_rng(seed)
    se, x = rng.uniform(0.2, 1.5, rows), rng.normal(size=(rows, 2))
    return rng.normal(rng.normal(x @ [1, -0.5], 0.7), se), se, x


def dense(y, se, design):
    """REML's variance, the coefficients, their covariance, and Q as a function of the variance."""

    def solve(variance):
        w = 1 / (variance + se**2)
        covariance = np.linalg.inv(design.T * w @ design)
        beta = covariance @ (design.T * w) @ y
        q = w @ (y - design @ beta) ** 2
        return q - np.log(w).sum() - np.linalg.slogdet(covariance)[1], beta, covariance, q

    best = optimize.minimize_scalar(lambda v: solve(v)[0], bounds=(0, 20), options={"xatol": 1e-10})
    return best.x, *solve(best.x)[1:3], lambda variance: solve(variance)[3]


@needs_data
def test_metafors_results():
    found = differences()
    # The file's 2⁻⁷ is where metafor's root finder stopped; the next test has the root.
    assert found.loc["hine", "sd_upper"] < 0.003
    found.loc["hine", "sd_upper"] = 0
    assert found.max().max() < 1e-4


@needs_data
def test_q_at_the_end_of_an_interval_that_starts_at_zero():
    rows = data.read(ANALYSES).query("analysis == 'hine'")
    q = dense(rows.estimate.to_numpy(), rows.se.to_numpy(), np.ones((6, 1)))[3]
    upper = eb.shrink(data=rows, **METHOD).effects().sd.upper
    assert q(upper**2) == pytest.approx(stats.chi2.ppf(0.025, 5), rel=1e-8)


@needs_data
def test_the_summary_of_transfer_gives_the_studies_spread():
    model = eb.transfer(data=data.read(ANALYSES).query("analysis == 'bcg'")).model
    summary = model.summary()
    assert summary.to_frame().estimate[1] == pytest.approx(0.55968, abs=1e-4)
    assert 0.56 < summary.tables[2].rows[0][1] < 0.75  # of a new study, with the prior's own error


def test_moderators_match_dense_algebra():
    y, se, x = draw()
    kind = np.arange(40) % 3
    design = np.column_stack([np.ones(40), x, kind == 1, kind == 2])
    variance, beta, covariance, q = dense(y, se, design)
    columns = {"a": x[:, 0], "b": x[:, 1], "twice": 2 * x[:, 0], "kind": kind.astype(str)}
    post = eb.shrink(y, se, covariates=columns, **METHOD)
    slopes = post.model.coefficients
    assert_allclose(slopes.estimate, np.insert(beta[1:], 2, np.nan), atol=1e-6)
    assert_allclose(slopes.se, np.insert(np.sqrt(np.diag(covariance))[1:], 2, np.nan), atol=1e-6)
    fitted = design @ beta
    assert_allclose(post.mean, fitted + variance / (variance + se**2) * (y - fitted), atol=1e-6)
    sd = post.effects().residual_sd
    assert sd.estimate == pytest.approx(np.sqrt(variance), rel=1e-6)
    assert_allclose([q(sd.lower**2), q(sd.upper**2)], stats.chi2.ppf([0.975, 0.025], 35))


@pytest.mark.parametrize("category", [False, True])
def test_the_posterior_is_the_blup_with_the_error_in_the_mean(category, tmp_path):
    y, se, x = draw()
    column = np.arange(40) % 3 if category else x[:, 0]
    design = np.column_stack([np.ones(40), column[:, None] == [1, 2] if category else column])
    variance, _, covariance, _ = dense(y, se, design)
    error, b = np.sum(design @ covariance * design, axis=1), se**2 / (variance + se**2)
    given = {"x": column.astype(str) if category else column}
    eb.fit(y, se, covariates=given, **METHOD).save(tmp_path / "model.json")
    post = eb.load(tmp_path / "model.json").posterior(y, se, covariates=given)
    assert_allclose(post.sd**2, b * variance + b * b * error, rtol=1e-6)


def test_i_squared_with_equal_errors_is_one_less_df_over_q():
    y = draw()[0]
    found = eb.shrink(y, 0.5, **METHOD).effects()
    assert found.i_squared.estimate == pytest.approx(1 - 0.25 / y.var(ddof=1))
    law = stats.norm(found.mean.estimate, found.sd.estimate)
    assert found.quantile(0.9).estimate == pytest.approx(law.ppf(0.9))
    assert found.share_above(1).estimate == pytest.approx(law.sf(1))
    assert found.pdf(1).estimate == pytest.approx(law.pdf(1))


def test_a_lone_study_is_not_shrunk():
    assert_allclose(eb.shrink([3.0], 2.0, **METHOD).interval(), [[-0.92], [6.92]], atol=1e-3)


def test_transfer_with_covariates_covers_and_is_shorter():
    covered, lengths = [], []
    for seed in range(120):
        rng = np.random.default_rng(seed)
        se, x = rng.uniform(0.2, 0.6, 16), rng.normal(size=(16, 2))
        theta = rng.normal(x @ [2, -1], 0.5)
        y = rng.normal(theta, se)[1:]
        found = eb.transfer(y, se[1:], covariates=x[1:], target_covariates=x[0])
        covered.append(found.contains(theta[0]))
        lengths.append(found.length)
    assert 0.9 <= np.mean(covered) <= 0.99
    assert np.median(lengths) < 3.2  # 9 without them


def test_transfer_leaves_each_population_out_of_its_own_slopes():
    y, se, x = draw(12)
    each = eb.transfer(y, se, covariates=x, target="leave-one-out")
    first = eb.transfer(
        y[1:], se[1:], covariates=x[1:], target=(y[0], se[0]), target_covariates=x[0]
    )
    assert_allclose([each.lower[0], each.upper[0]], [first.lower, first.upper], rtol=1e-4)
    with pytest.raises(ValueError, match="target_covariates is needed"):
        eb.transfer(y, se, covariates=x, target=(0, 1))
