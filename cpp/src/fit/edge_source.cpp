#include "fit/edge_source.hpp"

#include <algorithm>
#include <iterator>
#include <numbers>

#include "posterior/normal.hpp"

namespace empbayes::fitting {
namespace {

namespace normal = posterior::normal;

constexpr double kLargestZ = 200.0;  // so that a few exact rows do not rule the sums
// Those of p = 0.1, 0.05, 0.01, 0.001, 1e-5 and 5e-8. A round z may as well be 1 over a round
// share.
constexpr double kUsualThresholds[] = {1.645, 1.96, 2.576, 3.291, 4.417, 5.451};
constexpr double kOtherThresholds = 4.0;  // the width of their range
constexpr double kRounding = 0.01;        // in z
constexpr double kDecisive = 20.0;        // a slope over its error

// Among hits the slope of v on u is even from 0 to one of these ends.
constexpr struct {
  double end, chance;
} kSlopes[] = {{1.2, 0.9}, {-0.4, 0.1}};

constexpr double kBothSigns = 6.0;  // an se is hardly ever a share of an estimate that may be 0
// From a logistic regression on simulated tables of both kinds, and on hits from public ones.
constexpr double kLevel = -2.8;
constexpr double kPerShape = 0.6, kMostShape = 4.0;
constexpr double kSteep = 0.65;  // a density of z at the edge that shares seldom pass
constexpr double kPerLogSpread = -1.4, kLeastSpread = 0.2, kMostSpread = 1.0;

double log_sum(double a, double b, double c) {
  const double top = std::max({a, b, c});
  return top + std::log(std::exp(a - top) + std::exp(b - top) + std::exp(c - top));
}

// A share says nothing of the estimate's size, so v has no slope on u. Among hits the slope is 1
// if se is constant, and less as se spreads. This is the log Bayes factor.
double evidence_of_slope(double slope, double error) {
  const double held = std::min(slope, 1.0), sd = std::max(error, std::abs(held) / kDecisive);
  const double t = held / sd;
  double factor = 0.0;
  for (const auto& [end, chance] : kSlopes) {
    const double near = end > 0 ? t : -t, width = std::abs(end) / sd;
    factor += chance * (normal::cdf(near) - normal::cdf(near - width)) / width;
  }
  return std::log(factor / normal::pdf(t));
}

// Half of all thresholds are usual ones, and the least z then lies about 1 / density past it.
double evidence_of_usual_threshold(double edge, double density) {
  const double gap = 1 / density + kRounding / 2;
  double near = 0.0;
  for (const double usual : kUsualThresholds) {
    if (edge > usual - kRounding) near += std::exp(-std::abs(edge - usual) / gap) / gap;
  }
  return std::log((1 + kOtherThresholds * near / std::size(kUsualThresholds)) / 2);
}

}  // namespace

void SizeSums::add(double estimate, double se) {
  const double size = std::min(std::abs(estimate) / se, kLargestZ);
  const double a = std::log(size), b = std::log(std::abs(estimate));
  merge({1, size, size * size, a, a * a, b, b * b, a * b, size, size});
}

void SizeSums::merge(const SizeSums& other) {
  using S = SizeSums;
  for (const auto sum : {&S::rows, &S::z, &S::zz, &S::u, &S::uu, &S::v, &S::vv, &S::uv})
    this->*sum += other.*sum;
  least = std::min(least, other.least);
  most = std::max(most, other.most);
}

// Either log z, z or z^2 is exponential from the least, or 1 / z, log z or z is even over a range.
// The edge and the scale are integrated out; the multiples of u are the Jacobians.
double open_ended(const SizeSums& sums) {
  const double n = sums.rows, low = sums.least, high = sums.most;
  const auto falling = [n](double excess) {  // with Stirling's log (n - 2)!
    return (n - 1) * (std::log((n - 1) / excess) - 1) -
           std::log((n - 1) / 2 / std::numbers::pi) / 2;
  };
  const auto even = [n](double range) { return -(n - 1) * std::log(range) - std::log(n - 1); };
  return log_sum(falling(sums.u - n * std::log(low)) - sums.u, falling(sums.z - n * low),
                 falling((sums.zz - n * low * low) / 2) + sums.u) -
         log_sum(even(1 / low - 1 / high) - 2 * sums.u, even(std::log(high / low)) - sums.u,
                 even(high - low));
}

double log_odds_of_threshold(const SizeSums& sums, double edge, double density, bool both_signs) {
  const double n = sums.rows, uu = sums.uu - sums.u * sums.u / n;
  const double slope = (sums.uv - sums.u * sums.v / n) / uu;
  const double left = sums.vv - sums.v * sums.v / n - slope * slope * uu;
  const double spread = std::sqrt(std::max(left, 1e-12) / (n - 2));  // of v, given u
  // The laws of z are rough, so their evidence is held to a limit unless z falls steeply.
  const double most = kMostShape * std::max(std::pow(density / n / kSteep, 2), 1.0);
  const double shape = std::clamp(open_ended(sums), -kMostShape, most);
  return kLevel + (both_signs ? kBothSigns : 0.0) +
         evidence_of_slope(slope, spread / std::sqrt(uu)) +
         evidence_of_usual_threshold(edge, density) + kPerShape * shape +
         kPerLogSpread * std::log(std::clamp(spread, kLeastSpread, kMostSpread));
}

}  // namespace empbayes::fitting
