#include "counts/two_arms.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace empbayes::counts {
namespace {

constexpr double kPooledReach = 3.0;        // in sd of the pooled rate: how far a result may go
constexpr double kLeastControlRate = 0.25;  // at the end of a bounded lift's range
constexpr double kLeastShape = 4.0;  // of the odds' denominator; less lets the tail rule the mean
constexpr double kMostShape = 1e18;

// A share and its complement, each to its own digits.
struct Node {
  double weight, share, rest;
};

// Gauss's rule of two points for Beta(a, b).
std::array<Node, 2> nodes_of(double a, double b) {
  const double sum = a + b, mean = a / sum, rest = b / sum, variance = mean * rest / (sum + 1);
  const double lean = (rest - mean) / (sum + 2), half = std::sqrt(lean * lean + variance);
  const double longer = half + std::abs(lean), shorter = variance / longer;
  const double up = lean > 0 ? longer : shorter, down = lean > 0 ? shorter : longer;
  return {{{up / (2 * half), mean - down, rest + down}, {down / (2 * half), mean + up, rest - up}}};
}

// The same mean and variance with a point at the mean too, which sees the variance of a function
// that peaks there.
std::array<Node, 3> nodes_with_centre(double mean, double worth) {
  const auto [low, high] = nodes_of(mean * worth, (1 - mean) * worth);
  const double room =
      std::min(mean / std::abs(mean - low.share), (1 - mean) / std::abs(high.share - mean));
  const double stretch = std::min(std::numbers::sqrt3, (1 + room) / 2);
  const auto moved = [&](const Node& node) {
    const double step = stretch * (node.share - mean);
    return Node{node.weight / (stretch * stretch), mean + step, 1 - mean - step};
  };
  return {moved(low), {1 - 1 / (stretch * stretch), mean, 1 - mean}, moved(high)};
}

struct Rates {
  double weight, pooled, difference;
};
using Corners = std::array<Rates, 6>;

class Arms {
 public:
  explicit Arms(const CountRow& row)
      : row_(row),
        in_a_(row.allocation),
        in_b_(1 - row.allocation),
        even_odds_(std::exp(row.offset)),
        pooled_(nodes_with_centre(row.pooled.mean, row.pooled.trials)) {}

  Corners corners(const Mixture::Part& part) const {
    Corners all{};
    std::size_t size = 0;
    for (const Node& odds : nodes_of(part.a, part.b)) {
      for (const Node& pooled : pooled_) {
        all[size++] = {odds.weight * pooled.weight, pooled.share, difference(odds, pooled)};
      }
    }
    return all;
  }

  double control(const Rates& rates) const { return rates.pooled - in_a_ * rates.difference; }

  // The greatest difference in favour of a, or of b, at any pooled rate within reach.
  double farthest(bool of_a) const {
    const double rate = row_.pooled.mean, rest = 1 - rate;
    const double reach = kPooledReach * std::sqrt(rate * rest / (row_.pooled.trials + 1));
    const double own = of_a ? in_a_ : in_b_, other = of_a ? in_b_ : in_a_;
    return std::min({(rate + reach) / own, (rest + reach) / other, 1.0});
  }

 private:
  // The root of p_a (1 - p_b) = odds ratio p_b (1 - p_a), a quadratic in p_a - p_b.
  double difference(const Node& odds, const Node& pooled) const {
    const double above = odds.share, below = odds.rest * even_odds_;
    const double slope = below * (pooled.share * in_a_ + pooled.rest * in_b_) +
                         above * (pooled.share * in_b_ + pooled.rest * in_a_);
    const double lead = (above - below) / slope, spread = pooled.share * pooled.rest;
    const double root = std::sqrt(std::max(1 - 4 * lead * lead * in_a_ * in_b_ * spread, 0.0));
    return 2 * lead * spread / (1 + root);
  }

  const CountRow& row_;
  double in_a_, in_b_, even_odds_;
  std::array<Node, 3> pooled_;
};

// Gives the part the mean and variance of a share that is a function of the rates.
void match(const Corners& corners, const auto& share_of, double least_b, Mixture::Part& part) {
  const auto held = [&](const Rates& rates) {
    return std::clamp(share_of(rates), 1e-30, 1 - 1e-15);
  };
  double mean = 0.0, variance = 0.0;
  for (const Rates& rates : corners) mean += rates.weight * held(rates);
  for (const Rates& rates : corners) variance += rates.weight * std::pow(held(rates) - mean, 2);
  const double rest = std::max(1 - mean, 1e-15);
  const double sum =
      std::max({std::min(mean * rest / variance - 1, kMostShape), least_b / rest, 1.0});
  part = {part.weight, mean * sum, rest * sum};
}

}  // namespace

void express_result(Likelihood likelihood, const CountRow& row, Mixture& mixture) {
  const Arms arms(row);
  Corners corners[kernels::kMostCountComponents];
  double control = mixture.null_weight * row.pooled.mean;
  for (std::size_t k = 0; k < mixture.size; ++k) {
    corners[k] = arms.corners(mixture.parts[k]);
    for (const Rates& rates : corners[k])
      control += mixture.parts[k].weight * rates.weight * arms.control(rates);
  }
  const auto match_all = [&](const auto& share_of, double least_b) {
    for (std::size_t k = 0; k < mixture.size; ++k)
      match(corners[k], share_of, least_b, mixture.parts[k]);
  };
  const bool lifts = likelihood == Likelihood::kLifts;
  const double in_a = row.allocation;
  // A lift is in the odds of a's share of the successes, which is a beta where they are rare. Where
  // the control mostly succeeds, it is bounded and as skewed as the difference.
  if (lifts && control < 0.5) {
    mixture.units = {false, (1 - in_a) / in_a, in_a / (1 - in_a)};
    const auto share_of = [&](const Rates& rates) {
      return in_a * (1 + (1 - in_a) * rates.difference / rates.pooled);
    };
    return match_all(share_of, kLeastShape);
  }
  const auto result_of = [&](const Rates& rates) {
    return rates.difference / (lifts ? std::max(arms.control(rates), kLeastControlRate) : 1.0);
  };
  const double low = std::max(result_of({1.0, row.pooled.mean, -arms.farthest(false)}), -1.0);
  const double range = result_of({1.0, row.pooled.mean, arms.farthest(true)}) - low;
  mixture.units = {true, range, -low / range};
  match_all([&](const Rates& rates) { return (result_of(rates) - low) / range; }, 0.0);
}

}  // namespace empbayes::counts
