#include "fit/search.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "fit/proposals.hpp"
#include "fit/trends.hpp"

namespace empbayes::fitting {
namespace {

constexpr double kPilotOutliers = 0.01;
constexpr double kSkewedOutliers = 1e-40;  // their pull is part of the pooled noise, out to 13 sd
constexpr int kMostRounds = 4;
constexpr double kSettled = 2.0;  // squared sd that the true priors may move the trends' mode
// In log evidence. Growth ends this far below the best candidate, unless it is catching up.
constexpr double kBehind = 2.5;
constexpr double kFarBehind = 7.0, kRareZeros = 0.25;
constexpr double kHopeless = 12.0;
constexpr double kLongMove = 0.3;     // in a log, or in sd of the estimates
constexpr double kFarSlope = 0.6;     // of log s, per sd of log se
constexpr double kLargestBias = 0.6;  // in se; more is no longer slight
constexpr double kLeastGain = 0.3;    // in log-likelihood; a component that gains less is a twin

// The components follow the trends' means by a regression, which may throw twins far apart.
bool is_thrown(const Problem& problem, const Candidate& candidate, const Laplace& laplace) {
  double longest = 0.0;
  for (std::size_t j = candidate.columns(); j < candidate.theta.size(); ++j)
    longest = std::max(longest, std::abs(laplace.mean[j] - candidate.theta[j]));
  if (candidate.components() < 2 || longest < kLongMove) return false;
  Candidate moved = candidate;
  moved.theta = laplace.mean;
  return log_likelihood(problem, moved) < laplace.log_likelihood - kFarBehind;
}

Fitted fit(const Problem& problem, Candidate candidate) {
  Laplace laplace = climb(problem, candidate);
  for (int round = 1; average_trends(problem, candidate, laplace) > kSettled; ++round) {
    laplace = climb(problem, candidate, std::move(laplace.likelihood));
    if (round == kMostRounds) break;  // the stand-ins have the last word
  }
  if (is_thrown(problem, candidate, laplace)) laplace.mean = candidate.theta;
  const bool biased = candidate.first[kPredictors] > candidate.first[kBias] &&
                      std::abs(laplace.mean[candidate.first[kBias]]) > kLargestBias;
  if (biased || !std::isfinite(laplace.log_evidence)) laplace.log_evidence = -HUGE_VAL;
  return {std::move(candidate), std::move(laplace)};
}

Vector on_points(const Problem& problem, const Curve& curve) {
  Vector values(problem.places.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = curve.at(problem.places[i]);
  return values;
}

// The trace of the trend's hat matrix.
double freedom_of_mean(const Problem& problem, const Fitted& pilot) {
  const std::vector<Column>& columns = problem.columns[kMean];
  double trace = 0.0;
  for (std::size_t j = 0; j < columns.size(); ++j) {
    const double prior = pilot.candidate.trend_variance[j];
    trace += std::clamp(1 - 1 / (prior * pilot.laplace.precision[j]), 0.0, 1.0);
  }
  return trace;
}

Bulk bulk_about(const Problem& problem, const Fitted& pilot) {
  const auto trend = [&](Predictor which) {
    return on_points(problem, trend_of(problem, pilot.candidate, pilot.laplace.mean, which));
  };
  const Vector mean = trend(kMean), log_scale = trend(kLogScale);
  std::vector<Observation> residuals;
  for (std::size_t i = 0; i < mean.size(); ++i) {
    const double per_scale = std::exp(-std::clamp(log_scale[i], -50.0, 50.0));
    residuals.push_back({problem.weight[i], (problem.y[i] - mean[i]) * per_scale,
                         problem.noise[i] * per_scale * per_scale});
  }
  Bulk bulk = bulk_of(std::move(residuals));
  bulk.fitted += freedom_of_mean(problem, pilot);
  return bulk;
}

class Search {
 public:
  explicit Search(const Problem& problem) : problem_(problem) {}

  // Keeps the candidate, and returns its log evidence.
  double add(Candidate candidate) { return keep(fit(problem_, std::move(candidate))); }

  double keep(Fitted fitted) {
    found_.push_back(std::move(fitted));
    const double evidence = found_.back().laplace.log_evidence;
    if (evidence > top()) best_ = found_.size() - 1;
    return evidence;
  }

  // Adds components to the last candidate.
  void grow() {
    double last = found_.back().laplace.log_evidence;
    while (found_.back().candidate.components() < kernels::kMostComponents) {
      const double before = found_.back().laplace.log_likelihood;
      const double next = add(with_another_component(problem_, found_.back().candidate));
      if (found_.back().laplace.log_likelihood < before + kLeastGain) return;
      const Candidate& grown = found_.back().candidate;
      if (grown.has_zeros && grown.zero_share() < kRareZeros && next < top() - kFarBehind) return;
      const bool catching_up = next > last && next + 4 * (next - last) > top() - kBehind;
      if (next < top() - kBehind && !catching_up) return;
      last = next;
    }
  }

  void add_zeros(const Fitted& pilot) {
    Candidate alone(problem_, true, true);
    open_trends(problem_, alone);
    const double biased =
        kLargestBias * kLargestBias * problem_.rows / 2;  // the most that it gains
    if (log_likelihood(problem_, alone) + biased > top() - kHopeless) add(std::move(alone));
    const Candidate without =
        found_[best_].candidate.has_zeros ? pilot.candidate : found_[best_].candidate;
    Fitted flat = fit(problem_, beside_zeros(problem_, pilot.candidate, false));
    const Candidate trending = beside_zeros(problem_, pilot.candidate, true);
    if (log_likelihood(problem_, trending) > flat.laplace.log_likelihood - kBehind) {
      Fitted other = fit(problem_, trending);
      if (other.laplace.log_evidence > flat.laplace.log_evidence) flat = std::move(other);
    }
    const bool rare = flat.candidate.zero_share() < kRareZeros;
    // Rare zeros that are far behind would only retrace the mixtures without any.
    if (keep(std::move(flat)) > top() - kFarBehind || !rare) grow();
    if (!found_[best_].candidate.has_zeros &&
        without.components() > found_.back().candidate.components()) {
      add(with_zeros(problem_, without));
    }
  }

  Findings finish() {
    if (!problem_.zero.empty()) return {std::move(found_), {}, {}};
    Vector density(problem_.size());
    log_likelihood(problem_, found_[best_].candidate, density.data());
    const Shortfall shortfall = shortfall_of(problem_, found_[best_].candidate, density);
    return {std::move(found_), std::move(density), shortfall};
  }

 private:
  double top() const { return found_[best_].laplace.log_evidence; }

  const Problem& problem_;
  std::vector<Fitted> found_;
  std::size_t best_ = 0;
};

bool any_row_could_be_zero(const Problem& problem) {
  for (std::size_t i = 0; i < problem.places.size(); ++i) {
    if (std::abs(problem.null_z[i]) < 5.0) return true;
  }
  return false;
}

}  // namespace

Curve trend_of(const Problem& problem, const Candidate& candidate, const Vector& theta,
               Predictor which) {
  Curve curve;
  for (std::size_t j = candidate.first[which]; j < candidate.first[which + 1]; ++j) {
    curve.add(theta[j], problem.columns[which][j - candidate.first[which]].curve);
  }
  return curve;
}

Fitted fit_pilot(Problem& problem) {
  Candidate start(problem, false);
  start.faint_weight = problem.freedom.shape ? kPilotOutliers : kSkewedOutliers;
  start.add({0.0, std::log(problem.bulk.generous_variance()) / 2, 0.0});
  open_trends(problem, start);
  Fitted pilot = fit(problem, start);
  if (const double slope = problem.proportional_slope(); slope > kFarSlope) {
    // Where se spans orders of magnitude, a scale in proportion to it is another mode.
    start.theta[start.first[kLogScale]] = slope;
    start.trend_variance[start.first[kLogScale]] += slope * slope;
    if (log_likelihood(problem, start) > pilot.laplace.log_likelihood - kBehind) {
      Fitted other = fit(problem, std::move(start));
      if (other.laplace.log_evidence > pilot.laplace.log_evidence) pilot = std::move(other);
    }
  }
  if (problem.zero.empty()) problem.bulk = bulk_about(problem, pilot);
  if (problem.counts) take_bulk_from(pilot, problem);
  return pilot;
}

Findings search(const Problem& problem, const Fitted& pilot) {
  if (!problem.freedom.shape) return {{pilot}, {}, {}};
  Search search(problem);
  Candidate normal = pilot.candidate;
  normal.faint_weight = kFaintWeight;
  search.add(std::move(normal));
  search.grow();
  if (problem.freedom.zeros && any_row_could_be_zero(problem)) search.add_zeros(pilot);
  return search.finish();
}

}  // namespace empbayes::fitting
