#include "likelihood/se_link.hpp"

#include <algorithm>
#include <cmath>

#include "empbayes/limits.hpp"

namespace empbayes {
namespace {

constexpr double kLargestH = 50.0;
constexpr double kFarScore = 5.0;  // an estimate this many sd from the centre is hardly shrunk

}  // namespace

double SeLink::h(double y) const {
  y = std::clamp(y, low, high);
  double value = 0.0;
  if (lower_power != 0) value += lower_power * std::log((y - lower_pole) / (centre - lower_pole));
  if (upper_power != 0) value += upper_power * std::log((upper_pole - y) / (upper_pole - centre));
  return std::min(std::max(-kLargestH, value), kLargestH);
}

double SeLink::ratio_to_zero(double estimate) const {
  return std::exp(h(estimate) - h(estimate / 2));
}

// The variance-stabilised z-score of a theta is (estimate - theta) over the se midway between them.
// Its slope in theta is one over the se at theta, so a normal with the same score has their
// geometric mean.
SeLink::Errors SeLink::apply(double estimate, double se) const {
  if (!active() || se == 0 || std::isinf(se)) return {se, se};
  const double at_centre = std::clamp(se * std::exp(-h(estimate)), kSmallestSe, kLargestValue);
  const double distance = estimate - centre, total = variance + at_centre * at_centre;
  const double far = distance * distance / total / (kFarScore * kFarScore);
  const double shrinkage = (1 - variance / total) / (1 + far * far * far);
  const double effective = at_centre * std::exp(h(estimate - 0.75 * shrinkage * distance));
  return {at_centre, std::clamp(effective, kSmallestSe, kLargestValue)};
}

}  // namespace empbayes
