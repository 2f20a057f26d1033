#include "fit/pool.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace empbayes::fitting {
namespace {

constexpr double kFar = 16.0;              // the squared z-score past which an effect is far out
constexpr double kPriorInformation = 1.5;  // a little over the prior's own, which damps the steps
constexpr double kLeastFactor = 0.1;
// Settled when the variances move by under about a tenth of their standard error, or half a
// percent.
constexpr double kSettled = 0.02, kSettledShare = 2.5e-5;

}  // namespace

bool Pool::improve(std::span<const Member> members, double usual, bool far_ones) {
  double score = (usual - variance) / (usual + variance), moved = 0.0;
  information = 0.0;
  Vector further(members.size());
  for (std::size_t j = 0; j < members.size(); ++j) {
    if (!(members[j].reliability > 1e-150)) continue;
    // What the rows alone say of it, and the variance of that under the shared prior.
    const double per_reliability = 1 / members[j].reliability;
    const double estimate = members[j].mean * per_reliability;
    const double total = variance + of(j) * std::max(per_reliability - 1, 0.0),
                 per_total = 1 / total;
    const double signal = variance * per_total, square = estimate * estimate * per_total;
    score += signal * (std::min(square, kFar) - 1);
    information += signal * signal;
    const double beyond = far_ones ? std::max(square - kFar, 0.0) : 0.0;
    further[j] = total * beyond * (1 + beyond);
    if (further[j] != excess[j])
      moved += std::pow((further[j] - excess[j]) / (total + excess[j]), 2);
  }
  const double step = score / (information + kPriorInformation);
  moved += step * score;
  if (!(moved > kSettled + kSettledShare * information)) return true;
  variance *= std::max(1 + step, kLeastFactor);
  excess = std::move(further);
  return false;
}

// The last factor gives about the 95% interval of a t on `information` degrees of freedom.
double Pool::predictive() const {
  return variance * (1 + 1.0 / excess.size()) * (1 + 4 / (1 + information));
}

}  // namespace empbayes::fitting
