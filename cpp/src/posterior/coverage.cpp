#include "posterior/coverage.hpp"

#include <cmath>
#include <limits>

#include "support/parallel.hpp"

namespace empbayes::posterior {
namespace {

constexpr int kMostHalvings = 14;
constexpr int kMostSolves = 6;
constexpr std::size_t kMostPoints = 30000;
constexpr std::array<double, 5> kSimpson{1.0 / 12, 4.0 / 12, 2.0 / 12, 4.0 / 12, 1.0 / 12};
// Simpson's rule on five points less that on three.
constexpr std::array<double, 5> kError{-1.0 / 12, 4.0 / 12, -6.0 / 12, 4.0 / 12, -1.0 / 12};

double at_share(const Stretch& stretch, double share) {
  return stretch.low + share * (stretch.high - stretch.low);
}

double weight_of(const Stretch& stretch) { return stretch.factor * (stretch.high - stretch.low); }

}  // namespace

Coverage::Coverage(const ArrangedPrior& prior, const Setting& setting, double mass,
                   double tolerance)
    : prior_(coarsen(prior, setting)),
      setting_(setting),
      mass_(mass),
      tolerance_(std::min(tolerance, 0.01 * mass)) {
  std::vector<double> estimates;
  for (const Stretch& stretch : cover(marginal_terms(prior_, setting), tolerance_)) {
    if (panels_.empty() || panels_.back().stretch.high != stretch.low) {
      estimates.push_back(stretch.low);
    }
    const std::size_t first = estimates.size() - 1;
    for (const double share : {0.25, 0.5, 0.75, 1.0}) estimates.push_back(at_share(stretch, share));
    panels_.push_back({stretch, {first, first + 1, first + 2, first + 3, first + 4}});
  }
  add_points(estimates);
}

void Coverage::add_points(const std::vector<double>& estimates) {
  check_interrupt();
  const SettingRows rows(setting_, estimates);
  const double depth = 7.0 - std::log(tolerance_);
  expander_.start(prior_, rows.rows());
  for (std::size_t row = 0; row < estimates.size(); ++row) {
    Point& point = points_.emplace_back();
    expander_.expand(row, depth, point.post);
    point.density = expander_.marginal();
    point.log_unit = std::log(point.post.unit);
    point.log_threshold = std::numeric_limits<double>::quiet_NaN();
    if (!point.post.terms.empty()) point.landscape.survey(point.post);
  }
}

// Each sum is divided by the same rule's sum of the mass, which cancels most of its error.
Cut Coverage::average(double log_threshold) {
  for (Point& point : points_) {
    if (point.log_threshold == log_threshold || point.post.terms.empty()) continue;
    point.log_threshold = log_threshold;
    point.cut = point.landscape.cut(log_threshold + point.log_unit, Landscape::kFair);
    point.cut.length *= point.post.unit;
  }
  Cut sum;
  double mass = 0.0;
  for (const Panel& panel : panels_) {
    for (std::size_t k = 0; k < kSimpson.size(); ++k) {
      const Point& point = points_[panel.points[k]];
      const double weight = weight_of(panel.stretch) * kSimpson[k] * point.density;
      mass += weight * point.post.mass;
      sum.outside += weight * point.cut.outside;
      sum.rate += weight * point.cut.rate;
      sum.length += weight * point.cut.length;
    }
  }
  const double scale = mass > 0.0 ? mass_ / mass : 0.0;
  // A point's bend is left out, being unbounded at a corner; this one makes the step Newton's.
  const double rate = scale * sum.rate;
  return {scale * sum.outside, rate, rate * sum.rate / sum.outside, scale * sum.length};
}

template <class Value>
bool Coverage::refine(const Value& value) {
  if (points_.size() > kMostPoints) return false;
  std::vector<double> estimates;
  for (std::size_t index = 0, count = panels_.size(); index < count; ++index) {
    const auto [stretch, old] = panels_[index];
    double error = 0.0;
    for (std::size_t k = 0; k < kError.size(); ++k) {
      error += kError[k] * points_[old[k]].density * value(points_[old[k]]);
    }
    if (!(std::abs(error) * weight_of(stretch) > tolerance_)) continue;
    const std::size_t first = points_.size() + estimates.size();
    for (const double share : {0.125, 0.375, 0.625, 0.875}) {
      estimates.push_back(at_share(stretch, share));
    }
    const double middle = at_share(stretch, 0.5);
    panels_[index] = {{stretch.low, middle, stretch.factor},
                      {old[0], first, old[1], first + 1, old[2]}};
    panels_.push_back(
        {{middle, stretch.high, stretch.factor}, {old[2], first + 2, old[3], first + 3, old[4]}});
  }
  if (!estimates.empty()) add_points(estimates);
  return !estimates.empty();
}

Cut Coverage::resolve_outside(double log_threshold) {
  Cut mean = average(log_threshold);
  const auto surplus = [&](const Point& point) {
    return point.cut.outside - mean.outside / mass_ * point.post.mass;
  };
  for (int round = 0; round < kMostHalvings && refine(surplus); ++round) {
    mean = average(log_threshold);
  }
  return mean;
}

double Coverage::outside(double log_threshold) { return resolve_outside(log_threshold).outside; }

double Coverage::length(double log_threshold) {
  double mean = average(log_threshold).length;
  const auto surplus = [&](const Point& point) {
    return point.cut.length / mean - point.post.mass / mass_;
  };
  for (int round = 0; round < kMostHalvings && refine(surplus); ++round) {
    mean = average(log_threshold).length;
  }
  return mean;
}

Coverage::Solution Coverage::solve(double outside, double guess) {
  const auto cut = [&](double log_threshold) { return average(log_threshold); };
  Solution solution{guess, 0.0};
  for (int round = 0; round < kMostSolves; ++round) {
    solution.log_threshold =
        solve_threshold(cut, outside, 0.2 * tolerance_, solution.log_threshold);
    const Cut mean = resolve_outside(solution.log_threshold);
    solution.rate = mean.rate;
    if (std::abs(mean.outside - outside) <= 0.2 * tolerance_) break;
  }
  return solution;
}

}  // namespace empbayes::posterior
