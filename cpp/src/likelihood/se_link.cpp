#include "likelihood/se_link.hpp"

#include <algorithm>
#include <cmath>

#include "empbayes/limits.hpp"

namespace empbayes {
namespace {

constexpr double kLargestH = 50.0;
constexpr double kTailPower = 6.0;
constexpr double kFarScore = 5.0;  // an estimate this many sd from the centre is hardly shrunk

}  // namespace

double SeLink::h(double y) const {
  y = std::clamp(y, low, high);
  double value = 0.0;
  if (lower_power != 0) value += lower_power * std::log((y - lower_pole) / (centre - lower_pole));
  if (upper_power != 0) value += upper_power * std::log((upper_pole - y) / (upper_pole - centre));
  return std::min(std::max(-kLargestH, value), kLargestH);
}

double SeLink::slope(double y) const {
  y = std::clamp(y, low, high);
  return lower_power / (y - lower_pole) - upper_power / (upper_pole - y);
}

double SeLink::at_centre(double estimate, double se) const {
  if (!active() || se == 0 || std::isinf(se)) return se;
  return std::clamp(se * std::exp(-h(estimate)), kSmallestSe, kLargestValue);
}

// The variance-stabilised z-score of a theta is (estimate - theta) over the se midway between them.
// It is made linear at the likely theta. Over the doubt left in theta the likelihood leans to where
// se is large, by 2 h' se^2 if the prior says nothing, and its variance gains the square of that:
// one more event, for a count. If the prior says all, a quarter of it undoes the stabilised scale's
// bias.
SeLink::Normal SeLink::normal(double estimate, double at_centre) const {
  if (!active() || at_centre == 0 || std::isinf(at_centre)) return {estimate, 1.0};
  const double distance = estimate - centre, total = variance + at_centre * at_centre;
  const double at_estimate = h(estimate), midway = h(centre + distance / 2);
  const double reach = distance * std::max(std::exp(-midway), 1.0);  // or stabilised
  const double far = reach * reach / total / (kFarScore * kFarScore);
  // Far out on the noisy side, the prior's tail falls as a power, and draws theta in by that much.
  const double own = at_centre * std::exp(at_estimate);
  const double pull = kTailPower * slope(estimate) * own * own / distance;
  const double shrinkage =
      std::max((1 - variance / total) / (1 + far * far * far), pull > 0 ? 1 / (2 + 1 / pull) : 0.0);
  // On the quiet side, the first part of the stabilised way to the centre is a short one.
  const double first = std::pow(1 - shrinkage, 4) * std::min(at_estimate - midway, 0.0);
  const double error = shrinkage * distance * std::exp(first);
  const double likely = estimate - error, at_likely = h(likely);
  const double se = std::clamp(at_centre * std::exp(at_likely), kSmallestSe, kLargestValue);
  const double skew = std::lerp(2.0, 0.5, shrinkage) * slope(likely) * se;
  const double lean = skew / std::hypot(1.0, skew);
  const double linear = likely + error * std::exp(at_likely - h(likely + error / 2));
  return {std::clamp(linear + se * lean, -kLargestValue, kLargestValue),
          std::min(se * std::hypot(1.0, lean), kLargestValue) / at_centre,
          std::max(std::expm1(at_likely + h((likely + centre) / 2)), 0.0)};
}

}  // namespace empbayes
