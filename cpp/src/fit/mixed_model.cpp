#include "fit/mixed_model.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "support/parallel.hpp"

namespace empbayes::fitting {
namespace {

constexpr int kMostSteps = 60;
constexpr double kBelievedRows = 4.0;    // in the usual dispersion
constexpr double kLeastPenalty = 1e-10;  // over the weight; less would be lost in rounding
constexpr double kSettled = 0.01, kSettledShare = 1e-5;  // as for a pool

}  // namespace

MixedModel::MixedModel(const Products& products, LevelSystem& system, const Vector& sd,
                       const Response& response, const Vector& start)
    : dispersion(response.usual_dispersion),
      products_(products),
      system_(system),
      sd_(sd),
      response_(response),
      width_(kControls + sd.size() + kResponses),
      numbers_(sd.size() - std::ranges::count(sd, 0.0)) {
  open_pools();
  for (std::size_t k = 0; k < start.size(); ++k) pools[k].variance = start[k];
  for (int step = 1;; ++step) {
    check_interrupt();
    solve_dense();
    solve_levels();
    if (step == kMostSteps || improve()) break;
  }
  finish_shares();
}

// By the method of moments, as if each covariate were the only one.
void MixedModel::open_pools() {
  const std::size_t column = response_.column;
  const double total = product(0, 0), mean = product(0, column) / total;
  const auto visible = [&](double explained, std::size_t count) {
    return std::max(explained - count * dispersion, std::sqrt(count) * dispersion) / total;
  };
  for (std::size_t k = 0; k + 1 < system_.first.size(); ++k) {
    double explained = 0.0;
    for (std::size_t j = system_.first[k]; j < system_.first[k + 1]; ++j) {
      const double weight = system_.weight[j],
                   sum = system_.sums[j * width_ + column] - weight * mean;
      explained += weight > 0 ? sum / weight * sum : 0.0;
    }
    const std::size_t count = system_.first[k + 1] - system_.first[k];
    pools.push_back({visible(explained, count), 0.0, Vector(count)});
  }
  double explained = 0.0;
  for (std::size_t j = 0; j < sd_.size(); ++j) {
    const double sum = product(kControls + j, column) - product(0, kControls + j) * mean;
    explained += sd_[j] > 0 ? sum / sd_[j] / total * sum / sd_[j] : 0.0;
  }
  const std::size_t count = std::max<std::size_t>(numbers_, 1);
  pools.push_back({visible(explained, count) / count, 0.0, Vector(sd_.size())});
}

// The levels are eliminated, which leaves a small system for the dense columns.
void MixedModel::solve_dense() {
  penalty_.resize(system_.size());
  for (std::size_t k = 0; k + 1 < pools.size(); ++k) {
    for (std::size_t j = system_.first[k]; j < system_.first[k + 1]; ++j) {
      penalty_[j] = std::max(dispersion / pools[k].of(j - system_.first[k]),
                             kLeastPenalty * system_.weight[j]);
    }
  }
  system_.factor(penalty_);
  const Square explained = system_.solve(absorbed_);
  const auto left = [&](std::size_t a, std::size_t b) { return product(a, b) - explained[a][b]; };

  const std::size_t size = width_ - kResponses, column = response_.column;
  const auto is_out = [&](std::size_t a) { return a >= kControls && sd_[a - kControls] == 0; };
  Square matrix(size);
  Vector right(size), ridge(size);
  for (std::size_t a = 0; a < size; ++a) {
    if (is_out(a)) continue;
    for (std::size_t b = a; b < size; ++b) matrix[a][b] = is_out(b) ? 0.0 : left(a, b);
    if (a > 0 && a < kControls) ridge[a] = dispersion / response_.control_variance;
    if (a >= kControls) {
      ridge[a] = dispersion * std::pow(sd_[a - kControls], 2) / pools.back().of(a - kControls);
    }
    matrix[a][a] += ridge[a];
    right[a] = left(a, column);
  }
  const Cholesky root(std::move(matrix));
  dense = root.solve(right);
  covariance = root.inverse();
  squares_ = left(column, column) - dot(dense, right);
  freedom = 0.0;
  slopes.assign(sd_.size(), {});
  for (std::size_t a = 0; a < size; ++a) {
    squares_ -= ridge[a] * dense[a] * dense[a];
    if (a >= kControls && root.kept(a)) {
      slopes[a - kControls] = {dense[a] * sd_[a - kControls], 1 - covariance[a][a] * ridge[a]};
      freedom += slopes[a - kControls].reliability;
    }
    for (std::size_t b = 0; b < size; ++b) covariance[a][b] *= dispersion;
  }
}

void MixedModel::solve_levels() {
  const std::size_t size = dense.size(), count = system_.size();
  const std::vector<LevelSystem::Doubt> doubts = system_.doubts();
  for (Vector* values : {&levels, &level_variances, &shares}) values->resize(count);
  members.resize(count);
  for (std::size_t k = 0; k + 1 < pools.size(); ++k) {
    // No rows tell the mean of a category's levels from the intercept.
    const double unknown_mean = pools[k].variance / pools[k].excess.size();
    for (std::size_t j = system_.first[k]; j < system_.first[k + 1]; ++j) {
      const double* own = absorbed_.data() + j * width_;
      const LevelSystem::Doubt& doubt = doubts[j];
      double mean = own[response_.column], inherited = dispersion * doubt.inherited;
      for (std::size_t a = 0; a < size; ++a) {
        double sum = covariance[a][a] * own[a] / 2;
        for (std::size_t b = 0; b < a; ++b) sum += covariance[a][b] * own[b];
        inherited += 2 * own[a] * sum;
        mean -= own[a] * dense[a];
      }
      inherited = std::max(inherited, doubt.pull * doubt.pull * unknown_mean);
      const double reliability = doubt.pull - inherited * penalty_[j] / dispersion;
      members[j] = {mean, reliability > 1e-6 * doubt.pull ? reliability : 0.0};
      levels[j] = mean;
      level_variances[j] = dispersion * doubt.own + inherited;
      shares[j] = dispersion * doubt.share;
      freedom += members[j].reliability;
      squares_ -= penalty_[j] * mean * mean;
    }
  }
}

bool MixedModel::improve() {
  const double rows = std::max(products_.rows - freedom - 1, 0.0);
  const double believed = kBelievedRows * response_.usual_dispersion;
  const double next = std::max((std::max(squares_, 0.0) + believed) / (rows + kBelievedRows),
                               response_.least_dispersion);
  const double usual = next * products_.rows / product(0, 0);
  bool settled = std::pow(next / dispersion - 1, 2) * rows < kSettled + kSettledShare * rows;
  for (std::size_t k = 0; k + 1 < pools.size(); ++k) {
    const auto own = std::span(members).subspan(system_.first[k], pools[k].excess.size());
    settled &= pools[k].improve(own, usual, response_.far_ones);
  }
  if (numbers_ > 0) settled &= pools.back().improve(slopes, usual / numbers_, response_.far_ones);
  if (!settled) dispersion = next;
  return settled;
}

// The finest levels carry the intercept's error too, as far as they do not make up for it, and
// less what it would be without them, which the prior's own fit allows for.
void MixedModel::finish_shares() {
  if (system_.order.empty()) return;
  const std::size_t finest = system_.order[0];
  const double total = product(0, 0);
  // The variance of the intercept at the means of the other dense columns.
  double variance = 0.0;
  for (std::size_t a = 0; a < dense.size(); ++a) {
    for (std::size_t b = 0; b < dense.size(); ++b) {
      variance += product(0, a) / total * covariance[a][b] * (product(0, b) / total);
    }
  }
  for (std::size_t j = system_.first[finest]; j < system_.first[finest + 1]; ++j) {
    // By the level's own equation, this is 1 less the mean over its rows of all that absorbs 1.
    const double weight = system_.weight[j];
    const double left = weight > 0 ? absorbed_[j * width_] * penalty_[j] / weight : 1.0;
    shares[j] += left * left * variance - dispersion / total;
  }
}

}  // namespace empbayes::fitting
