#include "empbayes/npmle.hpp"

#include <boost/test/unit_test.hpp>
#include <cmath>
#include <numbers>
#include <random>
#include <stdexcept>
#include <vector>

#include "kernels/isa.hpp"
#include "npmle/interior_point.hpp"
#include "npmle/pyramid.hpp"

namespace {

using namespace empbayes;

solver::Points draw(std::size_t rows) {
  std::mt19937_64 random(1);
  std::normal_distribution<double> normal;
  solver::Points points;
  for (std::size_t i = 0; i < rows; ++i) {
    const double nu = 0.5 * std::exp(0.5 * normal(random));
    const double z = 2.0 * normal(random) + nu * normal(random);
    points.z.push_back(z);
    points.nu.push_back(nu);
    points.weight.push_back(1.0);
  }
  return points;
}

double kernel(double z, double nu, double at) {
  return std::exp(-0.5 * std::pow((z - at) / nu, 2));
}

double mixture(double z, double nu, const std::vector<double>& at, const std::vector<double>& p) {
  double sum = 0.0;
  for (std::size_t j = 0; j < at.size(); ++j) sum += p[j] * kernel(z, nu, at[j]);
  return sum;
}

double largest_gradient(const solver::Points& rows, const Prior& prior,
                        const std::vector<double>& at) {
  std::vector<double> d(at.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const double f = mixture(rows.z[i], rows.nu[i], prior.locations, prior.weights);
    for (std::size_t j = 0; j < at.size(); ++j) d[j] += kernel(rows.z[i], rows.nu[i], at[j]) / f;
  }
  return *std::max_element(d.begin(), d.end()) / static_cast<double>(rows.size());
}

std::vector<double> grid_of(int nodes) {
  std::vector<double> grid(nodes);
  for (int j = 0; j < nodes; ++j) grid[j] = -9.0 + 18.0 * j / (nodes - 1);
  return grid;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(npmle_solver)

BOOST_AUTO_TEST_CASE(the_gap_bounds_the_gradient_with_each_instruction_set) {
  const solver::Points rows = draw(500);
  for (int isa = 0; isa <= static_cast<int>(kernels::widest_isa()); ++isa) {
    kernels::set_active_isa(static_cast<kernels::Isa>(isa));
    const NpmleFit fit = npmle(rows.z, rows.nu, {.tol = 1e-6});
    BOOST_TEST(fit.converged);
    BOOST_TEST(fit.gap <= 1e-6);
    BOOST_TEST(std::log(largest_gradient(rows, fit.prior, grid_of(3000))) <= fit.gap);
  }
}

BOOST_AUTO_TEST_CASE(the_interior_point_method_solves_the_full_problem) {
  const solver::Points rows = draw(400);
  const std::vector<double> grid = grid_of(120);
  const solver::Domain domain{.candidates = {grid, {}}, .grid = {}, .per_weight = 1.0 / 400};
  solver::Atoms atoms;
  for (int j = 0; j < 120; ++j) atoms.add(j, 1.0 / 120);
  solver::interior_point(domain, rows, 1e-8, atoms);
  BOOST_TEST(largest_gradient(rows, {atoms.weight, grid, {}}, grid) <= 1 + 1e-8);

  double best = 0.0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const double f = mixture(rows.z[i], rows.nu[i], grid, atoms.weight);
    best += std::log(f / rows.nu[i] / std::sqrt(2 * std::numbers::pi)) / 400;
  }
  BOOST_TEST(std::abs(npmle(rows.z, rows.nu, {.grid = grid}).log_likelihood - best) <= 1e-6);
}

BOOST_AUTO_TEST_CASE(the_pyramid_equals_the_plain_sum) {
  solver::Atoms atoms;
  std::vector<double> at = draw(4000).z;
  std::sort(at.begin(), at.end());
  for (const double position : at) atoms.add(position, (2.0 + std::sin(50 * position)) / 8000);
  const solver::Pyramid pyramid(atoms);
  for (int k = 0; k < 60; ++k) {
    const double z = at[66 * k];
    const double nu = 1e-4 * std::pow(1.25, k);
    double f = 0.0;
    pyramid.mixture(&z, &nu, 1, &f);
    BOOST_TEST(f == mixture(z, nu, at, atoms.weight), boost::test_tools::tolerance(1e-11));
  }
}

BOOST_AUTO_TEST_CASE(threads_do_not_change_a_bit) {
  const solver::Points rows = draw(45000);
  const NpmleFit one = npmle(rows.z, rows.nu, {.threads = 1});
  BOOST_TEST(one.prior.weights == npmle(rows.z, rows.nu, {.threads = 3}).prior.weights);
}

BOOST_AUTO_TEST_CASE(bad_rows_are_refused) {
  const std::vector<double> z{1.0, 2.0};
  BOOST_CHECK_THROW(npmle(z, std::vector{1.0, -1.0}), std::invalid_argument);
  BOOST_CHECK_THROW(npmle(z, std::vector{1.0}), std::invalid_argument);
  BOOST_CHECK_THROW(npmle({}, {}), std::invalid_argument);
  BOOST_CHECK_THROW(npmle(z, z, {.tol = -1.0}), std::invalid_argument);
}

BOOST_AUTO_TEST_SUITE_END()
