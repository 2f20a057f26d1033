#include "likelihood/version_1_df.hpp"

#include <algorithm>
#include <cmath>

namespace empbayes::version_1 {
namespace {

constexpr double kCentralScore = 1.959963984540054;
constexpr double kOneSidedScore = 1.6448536269514722;
// An error rarer than one in a million is taken for an effect, and raises the se no further.
constexpr double kFarthestScore = 4.9;
constexpr double kDoubtfulScore = 3;  // a sign beyond this is all but sure under either law
constexpr int kAttributionSteps = 4;
// Keeps the widening finite when there are next to no degrees of freedom.
constexpr double kLargestExponent = 100;

// Wallace's (1959) normal score for a t is z = k sqrt(df log(1 + t^2 / df)), with this k. Its 95%
// point is within 0.5% from df = 4, and too wide below.
double wallace_factor(double df) { return (8 * df + 1) / (8 * df + 3); }

double normal_score(const ScaledT& error, double value) {
  const double t = value / error.scale;
  return wallace_factor(error.df) * std::sqrt(error.df * std::log1p(t * t / error.df));
}

// The sd of the normal that agrees with the t at normal score z.
double matching_sd(const ScaledT& error, double z) {
  if (std::isinf(error.df)) return error.scale;
  const double k = wallace_factor(error.df);
  const double exponent = std::min(z * z / (k * k * error.df), kLargestExponent);
  return error.scale * std::sqrt(error.df * std::expm1(exponent)) / z;
}

// Given the estimate's distance from the bulk, the error has a mean and an sd, which grow with
// `sd`. Raises `sd` to match the t at `deviations` of these above that mean, up to normal score
// `limit`.
double raised(double sd, const ScaledT& error, double distance, double spread, double deviations,
              double limit) {
  for (int step = 0; step < kAttributionSteps; ++step) {
    const double share = 1 / (1 + spread / sd / sd);
    const double z = normal_score(error, share * distance + deviations * sd * std::sqrt(1 - share));
    if (!(z > kCentralScore)) break;
    sd = std::max(sd, matching_sd(error, std::min(z, limit)));
  }
  return sd;
}

}  // namespace

double moderated_se(const NoisePrior& prior, double se, double df) {
  return matching_sd(moderate(prior, se, df), kCentralScore);
}

double effective_se(const NoisePrior& prior, double estimate, double se, double df) {
  const ScaledT error = moderate(prior, se, df);
  const double sd = matching_sd(error, kCentralScore);
  if (prior.spread < 0 || !(sd > 0) || std::isinf(error.df)) return sd;
  // Matching at the error's mean keeps a far outlier from passing for an effect. But a sign is
  // wrong when the error is larger than that, so doubtful signs need the match at its upper bound.
  const double distance = std::abs(estimate - prior.centre);
  return std::max(raised(sd, error, distance, prior.spread, 0, kFarthestScore),
                  raised(sd, error, distance, prior.spread, kOneSidedScore, kDoubtfulScore));
}

}  // namespace empbayes::version_1
