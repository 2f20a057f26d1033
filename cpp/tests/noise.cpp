#include "likelihood/noise.hpp"

#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <cmath>
#include <limits>
#include <random>
#include <stdexcept>
#include <vector>

#include "empbayes/fit.hpp"
#include "likelihood/version_1_df.hpp"

using namespace empbayes;
using namespace empbayes::version_1;
using boost::test_tools::tolerance;

BOOST_AUTO_TEST_SUITE(noise)

BOOST_AUTO_TEST_CASE(variances_are_averaged_by_their_degrees_of_freedom) {
  const ScaledT error = moderate({.df = 6, .variance = 20, .trend = -1}, 1, 4);
  BOOST_TEST(error.df == 10, tolerance(1e-14));
  BOOST_TEST(error.scale == std::sqrt((6 * 4 + 4 * 1) / 10.0), tolerance(1e-14));
}

BOOST_AUTO_TEST_CASE(without_a_prior_the_interval_is_students) {
  BOOST_TEST(1.959964 * moderated_se({}, 1, 4) == 2.776445, tolerance(0.005));
  BOOST_TEST(1.959964 * moderated_se({}, 1, 30) == 2.042272, tolerance(0.001));
  BOOST_TEST(effective_se({}, 1e6, 1, 4) == moderated_se({}, 1, 4));
}

BOOST_AUTO_TEST_CASE(an_error_in_the_tail_keeps_its_tail_probability) {
  // On 6 degrees of freedom, t = 5.958816 is the 0.9995 quantile, whose normal score is 3.290527.
  const double t = 5.958816;
  BOOST_TEST(t / effective_se({.centre = 7, .spread = 0}, 7 - t, 1, 6) == 3.290527,
             tolerance(0.01));
  BOOST_TEST(effective_se({.spread = 100}, t, 1, 6) == moderated_se({}, 1, 6));
}

BOOST_AUTO_TEST_CASE(a_row_far_noisier_than_the_prior_keeps_its_se) {
  BOOST_TEST(moderate({.df = 1000, .variance = 1}, 50, 4).scale == 50, tolerance(0.001));
}

BOOST_AUTO_TEST_CASE(known_and_infinite_errors_pass_through) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const NoisePrior prior{.df = 5, .variance = 1, .spread = 0};
  BOOST_TEST(effective_se(prior, 9, 0.1, kInfinity) == 0.1);
  BOOST_TEST(effective_se(prior, 9, kInfinity, 4) == kInfinity);
  BOOST_TEST(effective_se(prior, 0, 0, 4) > 0.7);
}

BOOST_AUTO_TEST_CASE(one_row_under_the_flat_prior_gets_students_interval) {
  const RowPosterior post = Model().posterior(1.0, 2.0, {}, 0, 4.0);
  BOOST_TEST(post.interval().upper == 1 + 2 * 2.776445, tolerance(1e-3));
  BOOST_TEST(post.sd() == 2 * std::sqrt(2.0), tolerance(1e-12));
}

BOOST_AUTO_TEST_CASE(a_fit_with_df_finds_no_effect_in_noise) {
  std::mt19937_64 random(1);
  std::normal_distribution<double> normal;
  std::vector<double> y(3000), se(3000), df(3000, 2.0);
  for (std::size_t i = 0; i < y.size(); ++i) {
    const double sigma = std::exp(0.5 * normal(random)), a = normal(random), b = normal(random);
    y[i] = sigma * normal(random);
    se[i] = sigma * std::sqrt((a * a + b * b) / 2);
  }
  const Rows rows{.estimate = y, .se = se, .df = df};
  BOOST_TEST(std::ranges::min(fit(rows).posterior(rows).svalue()) > 0.05);
  BOOST_TEST(std::ranges::min(fit(rows, {.se_from_estimate = true}).posterior(rows).svalue()) >
             0.05);
}

BOOST_AUTO_TEST_CASE(a_fit_allows_for_a_threshold_or_a_wide_null) {
  std::mt19937_64 random(1);
  std::normal_distribution<double> normal(0.0, std::sqrt(2.0));
  std::vector<double> z(40'000), hits;
  for (double& each : z) {
    each = normal(random);
    if (std::abs(each) > 2) hits.push_back(each);
  }
  const std::vector<double> ones(z.size(), 1.0);
  const Rows rows{hits, std::span(ones).first(hits.size())};
  BOOST_TEST(fit(rows).posterior(3.0, 1.0).mean() == 1.5, tolerance(0.1));
  BOOST_TEST(fit(rows, {.reported = Beyond{}}).posterior(3.0, 1.0).mean() > 2.2);
  BOOST_CHECK_THROW(fit(rows, {.reported = Beyond{3}}), std::invalid_argument);
  BOOST_TEST(std::abs(fit({z, ones}, {.empirical_null = true}).posterior(3.0, 1.0).mean()) < 0.3);
}

BOOST_AUTO_TEST_SUITE_END()
