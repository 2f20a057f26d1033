// The default's fit, without Python.
#include <boost/test/unit_test.hpp>
#include <cmath>
#include <empbayes/empbayes.hpp>
#include <numeric>
#include <random>

#include "fit/candidate.hpp"
#include "fit/trends.hpp"

namespace {

namespace fitting = empbayes::fitting;
using Values = std::vector<double>;

// A third of the effects are 0, and the others rise with se.
struct Table {
  explicit Table(std::size_t size) {
    std::mt19937_64 random(size);
    std::normal_distribution<double> normal;
    for (std::size_t row = 0; row < size; ++row) {
      se.push_back(std::exp(0.4 * normal(random)));
      theta.push_back(row % 3 == 0 ? 0.0 : 2 + se.back() + normal(random));
      estimate.push_back(theta.back() + se.back() * normal(random));
    }
  }

  empbayes::Rows rows() const { return {.estimate = estimate, .se = se}; }

  Values estimate, se, theta;
};

}  // namespace

BOOST_AUTO_TEST_SUITE(fit)

BOOST_AUTO_TEST_CASE(the_kernel_derivatives_are_those_of_its_value) {
  const Table table(250);
  fitting::Points points;
  for (std::size_t i = 0; i < table.se.size(); ++i) {
    const double y = table.estimate[i], log_se = std::log(table.se[i]);
    points.push_back({1.0 + i % 2, y, log_se, 0.0, y / table.se[i], log_se, 0.0, 0.0});
  }
  const fitting::Problem problem(points, {});
  fitting::Candidate candidate(problem, true);
  fitting::open_trends(problem, candidate);
  candidate.add({0.5, -0.6, 0.2});
  candidate.add({0.1, -0.2, -0.4});
  const fitting::Laplace laplace = fitting::climb(problem, candidate);
  // At the mode, the differences of the log posterior give no slope, and the reported curvature.
  const auto height = [&](std::size_t j, double step) {
    fitting::Candidate moved = candidate;
    moved.theta[j] += step;
    return fitting::log_likelihood(problem, moved) + fitting::log_prior(problem, moved);
  };
  for (std::size_t j = 0; j < candidate.theta.size(); ++j) {
    const double step = 1e-3, up = height(j, step), down = height(j, -step);
    const double curvature = (2 * height(j, 0.0) - up - down) / (step * step);
    BOOST_TEST(std::abs(up - down) / (2 * step) < 0.02 * std::sqrt(curvature));
    BOOST_TEST(laplace.precision[j] > 0.999 * curvature);
    BOOST_TEST(laplace.precision[j] < 1.3 * curvature);  // with the floor under it
  }
}

BOOST_AUTO_TEST_CASE(intervals_cover_and_means_beat_the_estimates) {
  const Table table(4000);
  Values mean(4000), lower(4000), upper(4000);
  empbayes::fit(table.rows()).score(table.rows(), {.mean = mean, .lower = lower, .upper = upper});
  double covered = 0.0, error = 0.0, raw = 0.0;
  for (std::size_t i = 0; i < mean.size(); ++i) {
    covered += lower[i] <= table.theta[i] && table.theta[i] <= upper[i] ? 1.0 / 4000 : 0.0;
    error += std::pow(mean[i] - table.theta[i], 2);
    raw += std::pow(table.estimate[i] - table.theta[i], 2);
  }
  BOOST_TEST(covered > 0.94);
  BOOST_TEST(error < 0.75 * raw);
}

BOOST_AUTO_TEST_CASE(threads_change_no_bit_with_covariates_groups_and_weights) {
  const Table table(900);
  Values covariates, weights;
  std::vector<std::int32_t> group;
  for (std::size_t i = 0; i < table.se.size(); ++i) {
    covariates.insert(covariates.end(), {table.theta[i] + std::sin(i), 1.0 * (i % 2)});
    weights.push_back(1 + i % 5);
    group.push_back(i < 600 ? 0 : 1 + i % 2);
  }
  const empbayes::Rows rows{
      .estimate = table.estimate, .se = table.se, .covariates = covariates, .group = group};
  empbayes::FitOptions options{.weights = weights,
                               .covariates = {{"x"}, {"kind", {"even", "odd"}}},
                               .group_labels = {"north", "south", "west"},
                               .threads = 1};
  const empbayes::Model model = empbayes::fit(rows, options);
  options.threads = 3;
  BOOST_TEST(empbayes::fit(rows, options).to_json() == model.to_json());
  BOOST_TEST(empbayes::Model::from_json(model.to_json()).to_json() == model.to_json());
  const auto at = [&](double x) {
    return model.posterior(1.0, 5.0, Values{x, 0.0}, "north").mean();
  };
  BOOST_TEST(at(4.0) > at(0.0) + 2);
}

BOOST_AUTO_TEST_CASE(a_new_level_gets_the_prior_of_the_levels) {
  Table table(2000);
  empbayes::FitOptions options{.covariates = {{"school"}}};
  for (int code = 0; code < 100; ++code)
    options.covariates[0].labels.push_back(std::to_string(code));
  const double within = empbayes::fit(table.rows()).posterior(0.0, 10.0).sd();
  Values codes;
  for (std::size_t i = 0; i < table.se.size(); ++i) {
    codes.push_back(i % 100);
    table.estimate[i] += i % 2 == 0 ? 3.0 : -3.0;
  }
  const empbayes::Model model =
      empbayes::fit({.estimate = table.estimate, .se = table.se, .covariates = codes}, options);
  const auto at = [&](double code) { return model.posterior(0.0, 10.0, Values{code}); };
  BOOST_TEST(at(0).mean() - at(1).mean() > 4);
  BOOST_TEST(std::abs(at(empbayes::kNewLevel).mean() - (at(0).mean() + at(1).mean()) / 2) < 1);
  BOOST_TEST(std::abs(at(empbayes::kNewLevel).sd() / std::hypot(3.0, within) - 1) < 0.15);
  BOOST_CHECK_THROW(at(model.category_code("school", "other")), std::invalid_argument);
}

BOOST_AUTO_TEST_CASE(bad_rows_are_refused) {
  const Values two{1.0, 2.0}, negative{1.0, -1.0}, missing{NAN, NAN};
  BOOST_CHECK_THROW(empbayes::fit({}), std::invalid_argument);
  BOOST_CHECK_THROW(empbayes::fit({.estimate = two, .se = negative}), std::invalid_argument);
  BOOST_CHECK_THROW(empbayes::fit({.estimate = missing, .se = two}), std::invalid_argument);
  BOOST_CHECK_THROW(empbayes::fit({.estimate = two, .se = Values{1.0}}), std::invalid_argument);
  BOOST_CHECK_THROW(empbayes::fit({.estimate = two, .se = two}, {.weights = negative}),
                    std::invalid_argument);
}

BOOST_AUTO_TEST_SUITE_END()
