#include <boost/test/unit_test.hpp>
#include <cmath>
#include <vector>

#include "smoothers/spline_smoother.hpp"

using namespace empbayes::spline;
namespace tt = boost::test_tools;

namespace {

constexpr int kPieces = 5;
constexpr int kNodes = node_count(kPieces);
using Matrix = std::vector<std::vector<double>>;

double position(int node) { return 2.0 * node / (kNodes - 1) - 1; }

// A Gaussian process at the nodes, conditioned on one observation at a time.
struct Process {
  Matrix covariance = Matrix(kNodes, std::vector<double>(kNodes, 1e7));  // a near flat level
  std::vector<double> mean = std::vector<double>(kNodes);
  double log_evidence = 0;

  void add_curve(const Curve& curve, double variance) {
    for (int i = 0; i < kNodes; ++i) {
      for (int j = 0; j < kNodes; ++j) covariance[i][j] += variance * curve.at(i) * curve.at(j);
    }
  }

  void observe(int node, double value, double noise) {
    const std::vector<double> shared = covariance[node];
    const double variance = shared[node] + noise;
    const double surprise = value - mean[node];
    log_evidence -= (std::log(variance) + surprise * surprise / variance) / 2;
    for (int i = 0; i < kNodes; ++i) {
      mean[i] += shared[i] * surprise / variance;
      for (int j = 0; j < kNodes; ++j) covariance[i][j] -= shared[i] * shared[j] / variance;
    }
  }
};

}  // namespace

BOOST_AUTO_TEST_SUITE(spline)

BOOST_AUTO_TEST_CASE(the_basis_reproduces_a_cubic) {
  std::vector<double> coefficients;  // of u³ − u² + 2u
  for (int knot = 0; knot <= kPieces; ++knot) {
    coefficients.push_back(6 * position(knot * kNodesPerPiece) - 2);
  }
  coefficients.push_back(2);
  const Curve curve = Basis::with(kPieces).combine(coefficients);
  for (int node = 0; node < kNodes; ++node) {
    const double u = position(node);
    BOOST_CHECK_SMALL(curve.at(node) - (u * u * u - u * u + 2 * u), 1e-13);
  }
}

BOOST_AUTO_TEST_CASE(the_smoother_is_the_average_of_its_gaussian_processes) {
  const auto value = [](int node) { return std::sin(node / 4.0) + 0.4 * std::cos(5.0 * node); };
  const auto noise = [](int node) { return 0.5 + 0.1 * node; };
  const Basis& basis = Basis::with(kPieces);
  const Tilt tilt{1.5, 0.6};

  double total = 0;
  std::vector<double> first(kNodes);
  std::vector<double> second(kNodes);
  for (const double slope : {0.0, 1.0, 4.0}) {
    for (const double bend : {0.0, 1.0, 4.0}) {
      Process process;
      process.add_curve(basis.curves.back(), slope);
      for (int knot = 0; knot <= kPieces; ++knot) {
        const double growth = std::exp(2 * tilt.rate * position(knot * kNodesPerPiece));
        process.add_curve(basis.curves[knot], bend * growth * kPieces / 2);
      }
      for (int node = 0; node < kNodes; ++node) process.observe(node, value(node), noise(node));
      const double weight =
          (slope > 0 ? 0.35 : 0.3) * (bend > 0 ? 0.3 : 0.4) * std::exp(process.log_evidence);
      total += weight;
      for (int node = 0; node < kNodes; ++node) {
        first[node] += weight * process.mean[node];
        second[node] += weight * (std::pow(process.mean[node], 2) + process.covariance[node][node]);
      }
    }
  }

  const Curve& start = basis.curves[2];
  Evidence evidence;
  for (int node = 0; node < kNodes; ++node) {
    evidence.precision[node] = 1 / noise(node);
    evidence.score[node] = (value(node) - start.at(node)) / noise(node);
  }
  const Smoothed smoothed = smooth(start, evidence, {1, 2, 0.7, {&tilt, 1}});
  for (int node = 0; node < kNodes; ++node) {
    const double mean = first[node] / total;
    BOOST_CHECK_SMALL(smoothed.curve.at(node) - mean, 1e-6);
    BOOST_TEST(smoothed.variance[node] == second[node] / total - mean * mean, tt::tolerance(1e-5));
  }
}

BOOST_AUTO_TEST_SUITE_END()
