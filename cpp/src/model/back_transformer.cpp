#include "model/back_transformer.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "support/require.hpp"

namespace empbayes {
namespace {

// Values of theta as the engine takes them.
class Points {
 public:
  Points(const double* t, std::size_t size, const Transform& transform)
      : data_(&transform == &kIdentity ? t : theta_) {
    if (data_ != t) std::transform(t, t + size, theta_, transform.to_theta);
  }
  Points(const Points&) = delete;
  Points& operator=(const Points&) = delete;

  const double* data() const { return data_; }

 private:
  double theta_[kBlockRows];
  const double* data_;
};

// Values of theta beyond an end are that end, so their mass moves onto it.
void gather_mass_at_ends(const Transform& range, double t, double& below, double& at,
                         double& above) {
  if (std::isnan(below) || (t > range.lowest && t < range.highest)) return;
  double& beyond = t <= range.lowest ? below : above;
  at = std::min(at + beyond, 1.0);
  beyond = 0;
  if (t == range.lowest || t == range.highest) return;
  (t < range.lowest ? above : below) = 1;
  at = 0;
}

// Pieces that meet once they are held within the range become one.
Sets map_sets(const Transform& transform, const Sets& thetas) {
  Sets sets;
  for (std::size_t row = 0; row + 1 < thetas.offsets.size(); ++row) {
    for (auto piece = thetas.offsets[row]; piece < thetas.offsets[row + 1]; ++piece) {
      const double lower = transform.to_result(thetas.lower[piece]);
      const double upper = transform.to_result(thetas.upper[piece]);
      if (piece > thetas.offsets[row] && lower <= sets.upper.back()) {
        sets.upper.back() = upper;
      } else {
        sets.lower.push_back(lower);
        sets.upper.push_back(upper);
      }
    }
    sets.offsets.push_back(static_cast<std::int64_t>(sets.lower.size()));
  }
  return sets;
}

// Of theta^2. The sd takes theta's posterior to be normal.
void squared_moments(const Engine& engine, const Block& rows, double* mean, double* sd,
                     double* log_marginal) {
  double centre[kBlockRows], spread[kBlockRows];
  engine.moments(rows, centre, spread, log_marginal);
  for (std::size_t i = 0; i < rows.size; ++i) {
    const double square = centre[i] * centre[i], variance = spread[i] * spread[i];
    if (mean != nullptr) mean[i] = square + variance;
    if (sd != nullptr) sd[i] = std::sqrt(variance * (4 * square + 2 * variance));
  }
}

}  // namespace

void require_level(double level) {
  if (level > 0 && level < 1) return;
  throw std::invalid_argument("level must be between 0 and 1; got " + number_text(level));
}

void BackTransformer::moments(const Block& rows, double* mean, double* sd,
                              double* log_marginal) const {
  if (counts_) return counts_->moments(rows, mean, sd, log_marginal);
  if (!transformed() || (mean == nullptr && sd == nullptr)) {
    return engine_.moments(rows, mean, sd, log_marginal);
  }
  if (transform_ == &kArcsine) {
    engine_.squared_sine_moments(rows, mean, sd);
    if (log_marginal != nullptr) engine_.moments(rows, nullptr, nullptr, log_marginal);
    return;
  }
  if (transform_ == &kRoot) return squared_moments(engine_, rows, mean, sd, log_marginal);
  double room[kBlockRows];
  double* centre = mean == nullptr ? room : mean;
  engine_.moments(rows, centre, sd, log_marginal);
  to_results(centre, rows.size);
  for (std::size_t i = 0; sd != nullptr && i < rows.size; ++i)
    sd[i] *= centre[i] - transform_->lowest;
}

void BackTransformer::to_results(double* values, std::size_t size) const {
  if (transformed() && values != nullptr)
    std::transform(values, values + size, values, transform_->to_result);
}

void BackTransformer::evaluate(Summary summary, const Block& rows, const double* argument,
                               double* out) const {
  if (summary == Summary::kPdf) return pdf(rows, argument, out);
  if (summary == Summary::kQuantile) return quantile(rows, argument, out);
  if (summary == Summary::kRegionLevel) return region_level(rows, argument, out);
  probability(summary, rows, argument, out);
}

void BackTransformer::tails(const Block& rows, const double* t, double* below, double* at,
                            double* above) const {
  if (counts_) return counts_->tails(rows, t, below, at, above);
  engine_.tails(rows, Points(t, rows.size, *transform_).data(), below, at, above);
  if (!transformed()) return;
  for (std::size_t i = 0; i < rows.size; ++i) {
    gather_mass_at_ends(*transform_, t[i], below[i], at[i], above[i]);
  }
}

void BackTransformer::probability(Summary summary, const Block& rows, const double* t,
                                  double* out) const {
  double below[kBlockRows];
  double at[kBlockRows];
  double above[kBlockRows];
  tails(rows, t, below, at, above);
  for (std::size_t i = 0; i < rows.size; ++i) {
    double chance = at[i];
    if (summary == Summary::kSf) chance = above[i];
    if (summary == Summary::kCdf) chance += below[i];
    if (summary == Summary::kSmallerSide) chance += std::min(below[i], above[i]);
    out[i] = std::min(chance, 1.0);
  }
}

void BackTransformer::pdf(const Block& rows, const double* t, double* density) const {
  if (counts_) return counts_->pdf(rows, t, density);
  engine_.pdf(rows, Points(t, rows.size, *transform_).data(), density);
  if (!transformed()) return;
  for (std::size_t i = 0; i < rows.size; ++i) {
    const bool inside = t[i] > transform_->lowest && t[i] < transform_->highest;
    density[i] *= inside ? transform_->theta_slope(t[i]) : 0.0;
  }
}

void BackTransformer::quantile(const Block& rows, const double* q, double* t) const {
  if (counts_) return counts_->quantile(rows, q, t);
  engine_.quantile(rows, q, t);
  to_results(t, rows.size);
}

void BackTransformer::interval(const Block& rows, double level, double* lower,
                               double* upper) const {
  if (counts_) return counts_->interval(rows, level, lower, upper);
  engine_.interval(rows, level, lower, upper);
  to_results(lower, rows.size);
  to_results(upper, rows.size);
}

void BackTransformer::region_level(const Block& rows, const double* t, double* level) const {
  if (counts_) return counts_->hpd_level(rows, t, level);
  engine_.region_level(rows, Points(t, rows.size, *transform_).data(), level);
  if (!transformed()) return;
  for (std::size_t i = 0; i < rows.size; ++i) {
    if (!std::isnan(level[i]) && (t[i] < transform_->lowest || t[i] > transform_->highest))
      level[i] = 1;
  }
}

void BackTransformer::partial_means(const Block& rows, const double* t, double* shortfall,
                                    double* excess) const {
  if (counts_) return counts_->partial_means(rows, t, shortfall, excess);
  if (transformed() && transform_ != &kLog)
    return integrate_partial_means(rows, t, shortfall, excess);
  engine_.partial_means(rows, Points(t, rows.size, *transform_).data(), shortfall, excess);
}

// With Q the quantile function, the shortfall is the integral of t - Q(u) over 0 < u < P(p < t),
// and the excess likewise from above. The tanh-sinh rule copes with Q's steep ends.
void BackTransformer::integrate_partial_means(const Block& rows, const double* t, double* shortfall,
                                              double* excess) const {
  constexpr int kNodesEachSide = 12;
  constexpr double kStep = 0.22;
  double mass[2][kBlockRows];
  double u[kBlockRows];
  double p[kBlockRows];
  tails(rows, t, mass[0], u, mass[1]);
  for (const bool upper : {false, true}) {
    double* sum = upper ? excess : shortfall;
    std::fill_n(sum, rows.size, 0.0);
    for (int k = -kNodesEachSide; k <= kNodesEachSide; ++k) {
      const double node = 1 / (1 + std::exp(-std::numbers::pi * std::sinh(k * kStep)));
      const double weight = kStep * std::numbers::pi * std::cosh(k * kStep) * node * (1 - node);
      for (std::size_t i = 0; i < rows.size; ++i) {
        u[i] = upper ? 1 - node * mass[1][i] : node * mass[0][i];
      }
      quantile(rows, u, p);
      for (std::size_t i = 0; i < rows.size; ++i) {
        sum[i] += weight * mass[upper][i] * std::max(upper ? p[i] - t[i] : t[i] - p[i], 0.0);
      }
    }
  }
}

void BackTransformer::sample(const Block& rows, std::size_t draws, const double* uniform,
                             const double* normal, double* theta) const {
  if (counts_) return counts_->sample(rows, draws, uniform, normal, theta);
  engine_.sample(rows, draws, uniform, normal, theta);
  to_results(theta, rows.size * draws);
}

Sets BackTransformer::level_sets(SetKind kind, const Block& rows, double level) const {
  if (counts_) return counts_->hpd(rows, level);
  Sets sets = kind == SetKind::kHpd ? engine_.hpd(rows, level) : engine_.region(rows, level);
  if (transformed()) return map_sets(*transform_, sets);
  return sets;
}

void BackTransformer::expected_region_length(const Block& rows, double level,
                                             double* length) const {
  if (counts_) return counts_->hpd_length(rows, level, length);
  engine_.expected_region_length(rows, level, length);
}

}  // namespace empbayes
