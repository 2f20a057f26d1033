#include "fit/trends.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "fit/beliefs.hpp"

namespace empbayes::fitting {
namespace {

struct Rung {
  double scale, chance;
};
// A trend that is present has its usual size times one of these.
constexpr Rung kRungs[] = {{0.35, 0.3}, {1.0, 0.6}, {3.0, 0.09}, {12.0, 0.009}, {100.0, 0.001}};
// As a rung. An se that leaks noise tilts and bends the bias sharply.
constexpr double kLargestBiasTrend = 12.0;
constexpr double kNegligible = 0.02;          // taken off each hypothesis's weight, beside the best
constexpr double kLeastInformation = 0.0625;  // over the stand-in's precision
constexpr double kNarrowestStandIn = 0.03;    // of the usual variance

// Consecutive coefficients with one prior.
struct Block {
  Predictor which;
  std::size_t first;  // in theta
  std::span<const Column> columns;
  double sd;            // the usual one
  double chance;        // that it is present
  double largest;       // rung
  double proportional;  // the slope at which s is in proportion to se, or 0
};

double usual_sd(const Problem& problem, const Candidate& candidate, Predictor which,
                const Column& column) {
  const bool slope = column.kind == Column::kSlope;
  if (column.kind == Column::kIndex && which == kLogScale) return kBeliefs.scale_index_sd;
  if (column.kind == Column::kIndex) return which == kMean ? 1.0 : kBeliefs.zero_index_sd;
  if (which == kBias) {  // it can be told from the effects only where most of them are 0
    const double usual = slope ? kBeliefs.bias_drift : kBeliefs.bias_bend;
    return (column.kind == Column::kLevel ? kBeliefs.bias_sd : usual) *
           std::max(std::pow(candidate.zero_share(), 6), 1e-3);
  }
  if (column.kind == Column::kLevel) return 1.0;
  if (which == kZeroOdds) return problem.beliefs.zero_slope * (slope ? 1.0 : 0.5);
  if (which == kLogScale) return slope ? kBeliefs.scale_slope : kBeliefs.scale_bend;
  const double spread =
      std::max(problem.marginal.generous_variance(), candidate.slab(problem).variance);
  return std::sqrt(spread) * (slope ? kBeliefs.mean_slope : kBeliefs.mean_bend);
}

// The block's likelihood is exp(pull'b - b'Ab / 2), once the stand-in is taken out of its
// posterior.
class BlockLikelihood {
 public:
  BlockLikelihood(const Block& block, const Candidate& candidate, const Laplace& laplace)
      : size_(block.columns.size()), covariance_(size_) {
    for (std::size_t i = 0; i < size_; ++i) {
      std::copy_n(laplace.covariance[block.first + i] + block.first, size_, covariance_[i]);
      mean_.push_back(laplace.mean[block.first + i]);
    }
    const Cholesky system(covariance_);
    precision_ = system.inverse();
    pull_ = system.solve(mean_);
    stand_in_ = (dot(pull_, mean_) + system.log_determinant()) / 2;
    const std::span<const double> variance(candidate.trend_variance.data() + block.first, size_);
    for (const double each : variance) stand_in_ -= std::log(each) / 2;
    // Where the likelihood is flat or convex, part of the stand-in stays, or the mean would run
    // off.
    const auto without = [&](double share) {
      Square rest = precision_;
      for (std::size_t i = 0; i < size_; ++i) rest[i][i] -= share / variance[i];
      return rest;
    };
    for (int step = 0; step * kLeastInformation < 1 && system.definite() && !sound_; ++step) {
      const double share = 1 - step * kLeastInformation;
      sound_ = Cholesky(without(share + kLeastInformation)).definite();
      if (sound_) information_ = without(share);
    }
  }

  bool sound() const { return sound_; }

  // Under independent normal priors with these sd, the evidence over the stand-in's. Only the first
  // may have a mean.
  double log_evidence(const Vector& sd, double centre) const {
    const Cholesky system = scaled(sd);
    if (!system.definite()) return -HUGE_VAL;
    Vector half = times(pull_from(centre), sd);
    system.forward(half);
    const double at_centre = centre * (pull_[0] - centre * information_[0][0] / 2);
    return at_centre + (dot(half, half) - system.log_determinant()) / 2 - stand_in_;
  }

  double log_evidence_of_none() const { return -stand_in_; }

  void add_posterior(const Vector& sd, double centre, double weight, Vector& mean,
                     Square& squares) const {
    const Cholesky system = scaled(sd);
    Vector own = times(system.solve(times(pull_from(centre), sd)), sd);
    own[0] += centre;
    const Square inverse = system.inverse();
    for (std::size_t i = 0; i < size_; ++i) {
      mean[i] += weight * own[i];
      for (std::size_t j = 0; j < size_; ++j) {
        squares[i][j] += weight * (own[i] * own[j] + sd[i] * inverse[i][j] * sd[j]);
      }
    }
  }

  // Gives the block these moments; the other parameters follow by their regression on it.
  double impose(std::size_t first, const Vector& mean, const Square& squares,
                Laplace& laplace) const {
    const std::size_t all = laplace.mean.size();
    std::vector<Vector> gain(all, Vector(size_)), change = gain;
    Vector move(size_);
    for (std::size_t i = 0; i < size_; ++i) move[i] = mean[i] - mean_[i];
    for (std::size_t row = 0; row < all; ++row) {
      for (std::size_t i = 0; i < size_; ++i) {
        gain[row][i] = dot({laplace.covariance[row] + first, size_}, {precision_[i], size_});
        for (std::size_t j = 0; j < size_; ++j) {
          change[row][j] += gain[row][i] * (squares[i][j] - mean[i] * mean[j] - covariance_[i][j]);
        }
      }
      laplace.mean[row] += dot(gain[row], move);
    }
    for (std::size_t row = 0; row < all; ++row) {
      for (std::size_t j = 0; j < all; ++j) laplace.covariance[row][j] += dot(change[row], gain[j]);
    }
    double distance = 0.0;
    for (std::size_t i = 0; i < size_; ++i) distance += move[i] * dot({precision_[i], size_}, move);
    return distance;
  }

 private:
  static Vector times(Vector values, const Vector& factors) {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] *= factors[i];
    return values;
  }

  Vector pull_from(double centre) const {
    Vector pull = pull_;
    for (std::size_t i = 0; i < size_; ++i) pull[i] -= information_[0][i] * centre;
    return pull;
  }

  Cholesky scaled(const Vector& sd) const {
    Square matrix(size_);
    for (std::size_t i = 0; i < size_; ++i) {
      for (std::size_t j = i; j < size_; ++j) matrix[i][j] = sd[i] * information_[i][j] * sd[j];
      matrix[i][i] += 1.0;
    }
    return Cholesky(std::move(matrix));
  }

  std::size_t size_;
  Vector mean_, pull_;
  Square covariance_, precision_, information_;
  double stand_in_ = 0.0;
  bool sound_ = false;
};

struct Hypothesis {
  Vector sd;
  double log_weight;
  double centre = 0.0;
};

// The coefficients' sd follow their columns' sizes; those of many bends may instead be alike, or
// for the mean in proportion to se.
std::vector<Hypothesis> hypotheses(const Block& block, const BlockLikelihood& likelihood) {
  const bool bends = (block.which == kMean || block.which == kBias) && block.columns.size() > 1;
  const double alike = bends ? kBeliefs.even_bend_chance : 0.0;
  const double proportional = bends && block.which == kMean ? kBeliefs.proportional_chance : 0.0;
  const std::pair<double Column::*, double> patterns[] = {
      {&Column::size, 1 - alike - proportional}, {nullptr, alike}, {&Column::se, proportional}};
  std::vector<Hypothesis> all;
  for (const auto& [size, chance] : patterns) {
    for (const Rung& rung : kRungs) {
      if (chance == 0 || rung.scale > block.largest) break;
      Vector sd;
      for (const Column& column : block.columns) {
        sd.push_back(block.sd * rung.scale * (size == nullptr ? 1.0 : column.*size));
      }
      const double log_weight =
          likelihood.log_evidence(sd, 0.0) + std::log(block.chance * rung.chance * chance);
      all.push_back({std::move(sd), log_weight});
    }
  }
  if (block.proportional > 0) {
    const Vector sd{block.sd};
    // Errors that span orders of magnitude mostly come from effects that do.
    const double spread =
        std::clamp(block.proportional / kBeliefs.usual_sd_of_log_se - 1, 0.0, 1.0);
    const double chance =
        std::lerp(kBeliefs.proportional_scale_chance, kBeliefs.spread_scale_chance, spread);
    const double log_weight = likelihood.log_evidence(sd, block.proportional) + std::log(chance);
    all.push_back({sd, log_weight, block.proportional});
  }
  return all;
}

struct Averaged {
  double chance, distance;
};

Averaged average_block(const Block& block, Candidate& candidate, Laplace& laplace) {
  const BlockLikelihood likelihood(block, candidate, laplace);
  if (!likelihood.sound()) return {block.chance, 0.0};
  const std::vector<Hypothesis> present = hypotheses(block, likelihood);
  const double absent = likelihood.log_evidence_of_none() + std::log1p(-block.chance);
  double top = absent;
  for (const Hypothesis& each : present) top = std::max(top, each.log_weight);
  const auto weight_of = [top](double log_weight) {
    return std::max(std::exp(log_weight - top) - kNegligible, 0.0);
  };
  double total = weight_of(absent);
  for (const Hypothesis& each : present) total += weight_of(each.log_weight);

  const std::size_t size = block.columns.size();
  Vector mean(size);
  Square squares(size);
  for (const Hypothesis& each : present) {
    const double weight = weight_of(each.log_weight) / total;
    if (weight > 0.0) likelihood.add_posterior(each.sd, each.centre, weight, mean, squares);
  }
  laplace.log_evidence += top + std::log(total);
  for (std::size_t i = 0; i < size; ++i) {
    const double usual = block.sd * std::min(block.columns[i].size, 1.0);
    candidate.trend_variance[block.first + i] = squares[i][i] + kNarrowestStandIn * usual * usual;
  }
  return {1 - weight_of(absent) / total, likelihood.impose(block.first, mean, squares, laplace)};
}

double largest_rung(const Problem& problem, Predictor which, Column::Kind kind) {
  if (which == kBias) return kind == Column::kLevel ? 1.0 : kLargestBiasTrend;
  return which == kLogScale ? problem.beliefs.largest_scale_trend : HUGE_VAL;
}

double slope_chance(const Problem& problem, Predictor which) {
  if (which == kMean) return kBeliefs.mean_slope_chance;
  if (which == kBias) return kBeliefs.bias_drift_chance;
  return which == kLogScale ? kBeliefs.scale_slope_chance : problem.beliefs.zero_slope_chance;
}

}  // namespace

void open_trends(const Problem& problem, Candidate& candidate) {
  for (const Predictor which : {kMean, kLogScale, kZeroOdds, kBias}) {
    for (std::size_t j = candidate.first[which]; j < candidate.first[which + 1]; ++j) {
      const Column& column = problem.columns[which][j - candidate.first[which]];
      const double sd = usual_sd(problem, candidate, which, column) * column.size;
      candidate.trend_variance[j] = std::max(sd * sd, 1e-12);
    }
  }
}

double average_trends(const Problem& problem, Candidate& candidate, Laplace& laplace) {
  double distance = 0.0;
  for (const Predictor which : {kMean, kLogScale, kZeroOdds, kBias}) {
    const std::span<const Column> own(problem.columns[which].data(),
                                      candidate.first[which + 1] - candidate.first[which]);
    double chance = slope_chance(problem, which);
    for (const Column::Kind kind : {Column::kLevel, Column::kSlope, Column::kBend}) {
      if (kind == Column::kLevel && which != kBias) continue;
      const auto is_kind = [kind](const Column& column) { return column.kind == kind; };
      const auto begin = std::find_if(own.begin(), own.end(), is_kind);
      const auto end = std::find_if_not(begin, own.end(), is_kind);
      if (begin == end) continue;
      const bool of_scale = which == kLogScale && kind == Column::kSlope;
      const Block block{which,
                        candidate.first[which] + (begin - own.begin()),
                        {begin, end},
                        usual_sd(problem, candidate, which, *begin),
                        chance,
                        largest_rung(problem, which, kind),
                        of_scale ? problem.proportional_slope() : 0.0};
      const Averaged found = average_block(block, candidate, laplace);
      distance += found.distance;
      // Bends are likelier beside a slope.
      if (kind == Column::kSlope)
        chance = std::lerp(kBeliefs.bend_alone, kBeliefs.bend_with_slope, found.chance);
    }
  }
  return distance;
}

}  // namespace empbayes::fitting
