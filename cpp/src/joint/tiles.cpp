#include "joint/tiles.hpp"

#include <algorithm>
#include <cstdint>

#include "joint/rows.hpp"

namespace empbayes::joint {
namespace {

using kernels::JointField;

constexpr std::size_t kAlignment = 64;
constexpr double kLeastNoise = 1e-10, kVastNoise = 1e15;  // as sd, over s
// A proportional prior's x: in typical se^2, for each relative error in the column's variance.
constexpr double kUnseenNoise = 0.3;
constexpr double kLargestDoubt = 4;  // the variance of log s
constexpr double kFarthest = 1e40;   // so that no square overflows

kernels::JointTiles shape_of(const Cells& cells, std::span<const double> correlation) {
  const std::size_t d = cells.rows.columns, lanes = kernels::joint_kernels().lanes;
  const bool shared = cells.rows.error_cov.empty();
  return {d, (cells.size() + lanes - 1) / lanes,
          JointField::kCount * d + 1 + kernels::kSparseParts + (shared ? 0 : d * (d - 1) / 2),
          nullptr, shared ? correlation.data() : nullptr};
}

// m and x move in a line from the pooled value to the cell's own, and s does so in logs.
Place place_of(const Cell& cell, const Frame& frame, double pooled, const GroupPrior& prior) {
  const double trend = prior.trend,
               by_se = prior.power ? std::exp(cell.log_se * *prior.power) : 1.0;
  if (prior.proportional) {
    const double noise = frame.typical_se * frame.typical_se * by_se;
    return {trend * frame.origin, std::sqrt(pooled * by_se),
            kUnseenNoise * noise * (frame.floor / frame.variance)};
  }
  const double own = prior.power ? frame.mean_variance * by_se : cell.variance;
  const double ratio = std::max(own, frame.floor) / frame.variance;
  const double growth = trend == 0     ? 1.0
                        : trend == 1   ? ratio
                        : trend == 0.5 ? std::sqrt(ratio)
                                       : std::pow(ratio, trend);
  return {frame.centre + trend * (cell.mean - frame.centre), std::sqrt(frame.variance * growth),
          frame.extra + trend * trend * (cell.extra - frame.extra)};
}

// Normal tails would shrink a stray far, and drag its row along. So what lies beyond the reach of
// the ordinary cells counts as variance of the cell's own. This is over the frame's.
double stray_variance(const Cell& cell, const Frame& frame) {
  const double gap = std::abs(cell.estimate - cell.mean);
  if (!(gap * gap > frame.reach * frame.reach * (frame.variance + cell.se * cell.se))) return 0.0;
  const double beyond = gap - frame.reach * std::sqrt(frame.variance + cell.se * cell.se);
  return beyond * beyond / frame.variance;
}

// What a cell's se adds to x: its echo, and the error in a guess at it, by which s is off too.
double se_variance(const Cell& cell, const Frame& frame, const Place& place, double power) {
  const double echo = frame.echo * cell.se * cell.se, gap = cell.estimate - place.m;
  if (cell.own_log_se) return echo;
  return echo + 0.5 * power * power * std::max(frame.se_level, 0.0) * gap * gap;
}

// The guess at log se has the variance 2 se_level, and s follows se to some power.
double doubt_in_s(const Frame& frame, const GroupPrior& prior) {
  const double power = prior.power.value_or(0) / 2 * (prior.proportional ? 1.0 : prior.trend);
  return std::expm1(std::clamp(2 * frame.se_level * power * power, 0.0, kLargestDoubt));
}

}  // namespace

Lanes::Lanes(std::size_t vectors)
    : memory_(new double[vectors * kernels::joint_kernels().lanes + kAlignment / sizeof(double)]) {
  const std::size_t past = reinterpret_cast<std::uintptr_t>(memory_.get()) % kAlignment;
  data_ = memory_.get() + (kAlignment - past) / sizeof(double);
}

MixtureView::MixtureView(const Mixture& mixture) : mixture_(mixture) {
  for (const double weight : mixture.weights) {
    log_weights_.push_back(weight > 0 ? std::log(weight) : -1e290);
  }
}

kernels::JointMixture MixtureView::get() const {
  return {mixture_.size(), log_weights_.data(), mixture_.means.data(), mixture_.covariances.data(),
          mixture_.slabs.empty() ? nullptr : mixture_.slabs.data()};
}

Tiles::Tiles(const Cells& cells, const GroupPrior& prior, std::span<const double> correlation,
             std::span<const double> weights)
    : view_(shape_of(cells, correlation)), values_(view_.count * view_.stride) {
  const std::size_t d = view_.d, lanes = kernels::joint_kernels().lanes;
  view_.values = values_.data();
  places_.resize(cells.size() * d);
  const Vector pooled = prior.pooled_variances();
  Vector strays(d);
  for (std::size_t slot = 0; slot < view_.count * lanes; ++slot) {
    const std::size_t i = std::min(slot, cells.size() - 1);  // spare lanes have weight 0
    const double weight = slot != i ? 0.0 : weights.empty() ? 1.0 : weights[i];
    double* tile = view_.values + slot / lanes * view_.stride * lanes + slot % lanes;
    double farthest = 0;  // a missing cell may be as far out as any in its row
    for (std::size_t j = 0; j < d; ++j) {
      farthest = std::max(farthest, strays[j] = stray_variance(cells.at(i, j), prior.frames[j]));
    }
    for (std::size_t j = 0; j < d; ++j) {
      const Cell& cell = cells.at(i, j);
      const Frame& frame = prior.frames[j];
      Place& place = places_[i * d + j] = place_of(cell, frame, pooled[j], prior);
      const double per_s = 1 / place.s,
                   noise = std::clamp(cell.se * per_s, kLeastNoise, kVastNoise);
      place.pinned = noise == kLeastNoise;
      const bool seen = noise < kVastNoise;
      if (!seen && !cell.own_log_se) place.doubt_in_s = doubt_in_s(frame, prior);
      const auto put = [&](std::size_t field, double value) {
        tile[(field * d + j) * lanes] = std::clamp(value, -kFarthest, kFarthest);
      };
      put(JointField::kZ, seen ? (cell.estimate - place.m) * per_s : 0.0);
      put(JointField::kFromZero, seen ? cell.estimate * per_s : 0.0);
      put(JointField::kNoiseSd, seen && !place.pinned ? noise : 0.0);
      put(JointField::kNoise, noise * noise);
      const double loose = seen ? frame.variance * strays[j] +
                                      se_variance(cell, frame, place, prior.power.value_or(0))
                                : frame.variance * farthest + frame.unseen;
      put(JointField::kExtra, (place.extra + loose) * per_s * per_s);
      tile[(JointField::kPerVariance * d + j) * lanes] = per_s * per_s;
      if (seen && !weights.empty()) log_jacobian_ += weight * std::log(per_s);
    }
    double* rest = tile + JointField::kCount * d * lanes;
    *rest = weight;
    if (view_.correlation != nullptr) continue;
    rest += kernels::kSparseParts * lanes;
    for (std::size_t j = 0; j < d; ++j) {
      for (std::size_t k = 0; k < j; ++k) {
        *(rest += lanes) = own_correlation(cells.rows, cells.indexes[i], j, k);
      }
    }
  }
}

}  // namespace empbayes::joint
