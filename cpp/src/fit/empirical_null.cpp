#include "fit/empirical_null.hpp"

#include <algorithm>
#include <cmath>

#include "fit/proposals.hpp"
#include "fit/search.hpp"

namespace empbayes::fitting {
namespace {

// The priors' sd: of the shift, and of the log of the scale below 0 and above it.
constexpr double kShiftSd = 0.5, kDeflationSd = 0.1, kInflationSd = 0.4;
// In sd of the log of the scale: too small a scale adds more false discoveries than too large a one
// takes away.
constexpr double kCaution = 0.5;
constexpr double kBandwidth = 1.5;  // of the first guess, in the null's sd
constexpr double kRowsOfPrior = 10;
constexpr int kGuessSteps = 8, kNewtonSteps = 5;
constexpr double kLongestStep = 0.2;  // in the log of the scale
constexpr std::size_t kMostBeside = 4;

// The normal that matches the z-scores under a normal kernel about itself.
EmpiricalNull guess(const Points& points, bool shifted) {
  EmpiricalNull null;
  for (int step = 0; step < kGuessSteps; ++step) {
    const double share = kBandwidth * kBandwidth / (1 + kBandwidth * kBandwidth);
    double total = kRowsOfPrior, sum = 0.0, squares = kRowsOfPrior * share;
    for (const Point& point : points) {
      const double z = std::clamp((point.null_z - null.shift) / null.scale, -50.0, 50.0);
      const double weight = point.weight * std::exp(-std::pow(z / kBandwidth, 2) / 2);
      total += weight;
      sum += weight * z;
      squares += weight * z * z;
    }
    const double mean = shifted ? sum / total : 0.0;
    null.shift += null.scale * mean;
    null.scale *= std::sqrt(std::max(squares / total - mean * mean, 0.25) / share);
  }
  return null;
}

double log_prior_of_scale(double log_scale) {
  return -std::pow(log_scale / (log_scale < 0 ? kDeflationSd : kInflationSd), 2) / 2;
}

// The problem's points are corrected by the guess, and kappa and the bias are what is left.
class NullFit {
 public:
  NullFit(const Problem& problem, const EmpiricalNull& guessed)
      : problem_(problem), guessed_(guessed) {}

  // Moves the candidate to its mode, with kappa by Newton's method on the profile.
  void add(Candidate& candidate) {
    const bool shifted = candidate.first[kPredictors] > candidate.first[kBias];
    for (std::size_t j = candidate.first[kBias]; j < candidate.first[kPredictors]; ++j) {
      candidate.trend_variance[j] = j == candidate.first[kBias] ? kShiftSd * kShiftSd : 1e-8;
    }
    const double width = std::clamp(1 / std::sqrt(problem_.rows), 0.01, 0.1);
    double curvature = 0.0;
    for (int step = 0; step < kNewtonSteps; ++step) {
      const double here = profile(candidate, 0.0);
      Candidate above = candidate, below = candidate;
      const double rise = profile(above, width) - here, fall = here - profile(below, -width);
      curvature = std::max((fall - rise) / (width * width), 1 / (kInflationSd * kInflationSd));
      const double move = (rise + fall) / (2 * width) / curvature;
      if (!std::isfinite(move)) return;
      candidate.kappa *= std::exp(std::clamp(move, -kLongestStep, kLongestStep));
      if (std::abs(move) < width / 2) break;
    }
    const double log_scale = std::log(guessed_.scale * candidate.kappa);
    const double evidence = climb(problem_, candidate).log_evidence +
                            log_prior_of_scale(log_scale) - std::log(curvature) / 2;
    const double bias = shifted ? candidate.theta[candidate.first[kBias]] : 0.0;
    if (std::isfinite(evidence + bias))
      found_.push_back({evidence, bias, log_scale + kCaution / std::sqrt(curvature)});
  }

  bool improved() const { return !found_.empty() && found_.back().log_evidence == top(); }

  EmpiricalNull mean() const {
    if (found_.empty()) return {};
    double total = 0.0, bias = 0.0, log_scale = 0.0;
    for (const Found& each : found_) {
      const double weight = std::exp(each.log_evidence - top());
      total += weight;
      bias += weight * each.bias;
      log_scale += weight * each.log_scale;
    }
    return {guessed_.shift + guessed_.scale * bias / total, std::exp(log_scale / total)};
  }

 private:
  struct Found {
    double log_evidence, bias, log_scale;
  };

  double top() const { return std::ranges::max(found_, {}, &Found::log_evidence).log_evidence; }

  double profile(Candidate& candidate, double move) const {
    candidate.kappa *= std::exp(move);
    const double value = climb(problem_, candidate).log_likelihood;
    return value + log_prior(problem_, candidate) +
           log_prior_of_scale(std::log(guessed_.scale * candidate.kappa));
  }

  const Problem& problem_;
  EmpiricalNull guessed_;
  std::vector<Found> found_;
};

}  // namespace

EmpiricalNull fit_null(const Points& points, const Freedom& freedom) {
  const EmpiricalNull guessed = guess(points, freedom.bias);
  Problem problem(corrected(points, guessed), freedom);
  const Fitted pilot = fit_pilot(problem);
  NullFit fit(problem, guessed);
  Candidate candidate(problem, true, true);
  fit.add(candidate);
  candidate = beside_zeros(problem, pilot.candidate, false);
  fit.add(candidate);
  while (candidate.components() < (fit.improved() ? kMostBeside : 2)) {
    candidate = with_another_component(problem, candidate);
    fit.add(candidate);
  }
  return fit.mean();
}

Points corrected(Points points, const EmpiricalNull& null) {
  for (Point& point : points) {
    point.y -= null.shift * std::exp(point.log_se);
    point.null_z = (point.null_z - null.shift) / null.scale;
    point.log_se += std::log(null.scale);
  }
  return points;
}

}  // namespace empbayes::fitting
