#include "model/back_transformer.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "support/require.hpp"

namespace empbayes {
namespace {

constexpr double kRightAngle = std::numbers::pi / 2;

// Both keep NaN.
double to_proportion(double angle) {
  const double sine = std::sin(std::clamp(angle, 0.0, kRightAngle));
  return sine * sine;
}
double to_angle(double proportion) {
  return std::asin(std::sqrt(std::clamp(proportion, 0.0, 1.0)));
}

// Values of theta as the engine takes them.
class Points {
 public:
  Points(const double* t, std::size_t size, bool arcsine) : data_(arcsine ? angles_ : t) {
    if (arcsine) std::transform(t, t + size, angles_, to_angle);
  }
  Points(const Points&) = delete;
  Points& operator=(const Points&) = delete;

  const double* data() const { return data_; }

 private:
  double angles_[kBlockRows];
  const double* data_;
};

// Angles beyond an end are that end, so their mass moves onto it.
void gather_mass_at_ends(double p, double& below, double& at, double& above) {
  if (std::isnan(below) || (p > 0 && p < 1)) return;
  double& beyond = p <= 0 ? below : above;
  at = std::min(at + beyond, 1.0);
  beyond = 0;
  if (p == 0 || p == 1) return;
  (p < 0 ? above : below) = 1;
  at = 0;
}

// Pieces that meet once they are held within [0, 1] become one.
Sets to_proportions(const Sets& angles) {
  Sets sets;
  for (std::size_t row = 0; row + 1 < angles.offsets.size(); ++row) {
    for (auto piece = angles.offsets[row]; piece < angles.offsets[row + 1]; ++piece) {
      const double lower = to_proportion(angles.lower[piece]);
      const double upper = to_proportion(angles.upper[piece]);
      if (piece > angles.offsets[row] && lower <= sets.upper.back()) {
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

}  // namespace

void require_level(double level) {
  if (level > 0 && level < 1) return;
  throw std::invalid_argument("level must be between 0 and 1; got " + number_text(level));
}

void BackTransformer::moments(const Block& rows, double* mean, double* sd,
                              double* log_marginal) const {
  if (!arcsine_) return engine_.moments(rows, mean, sd, log_marginal);
  if (mean != nullptr || sd != nullptr) engine_.squared_sine_moments(rows, mean, sd);
  if (log_marginal != nullptr) engine_.moments(rows, nullptr, nullptr, log_marginal);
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
  engine_.tails(rows, Points(t, rows.size, arcsine_).data(), below, at, above);
  if (!arcsine_) return;
  for (std::size_t i = 0; i < rows.size; ++i) gather_mass_at_ends(t[i], below[i], at[i], above[i]);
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
  engine_.pdf(rows, Points(t, rows.size, arcsine_).data(), density);
  if (!arcsine_) return;
  for (std::size_t i = 0; i < rows.size; ++i) {
    density[i] *= t[i] > 0 && t[i] < 1 ? 0.5 / std::sqrt(t[i] * (1 - t[i])) : 0.0;
  }
}

void BackTransformer::quantile(const Block& rows, const double* q, double* t) const {
  engine_.quantile(rows, q, t);
  if (arcsine_) std::transform(t, t + rows.size, t, to_proportion);
}

void BackTransformer::interval(const Block& rows, double level, double* lower,
                               double* upper) const {
  engine_.interval(rows, level, lower, upper);
  for (double* end : {lower, upper}) {
    if (arcsine_ && end != nullptr) std::transform(end, end + rows.size, end, to_proportion);
  }
}

void BackTransformer::region_level(const Block& rows, const double* t, double* level) const {
  engine_.region_level(rows, Points(t, rows.size, arcsine_).data(), level);
  if (!arcsine_) return;
  for (std::size_t i = 0; i < rows.size; ++i) {
    if (!std::isnan(level[i]) && (t[i] < 0 || t[i] > 1)) level[i] = 1;
  }
}

void BackTransformer::partial_means(const Block& rows, const double* t, double* shortfall,
                                    double* excess) const {
  if (arcsine_) return integrate_partial_means(rows, t, shortfall, excess);
  engine_.partial_means(rows, t, shortfall, excess);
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
  engine_.sample(rows, draws, uniform, normal, theta);
  if (arcsine_) std::transform(theta, theta + rows.size * draws, theta, to_proportion);
}

Sets BackTransformer::level_sets(SetKind kind, const Block& rows, double level) const {
  Sets sets = kind == SetKind::kHpd ? engine_.hpd(rows, level) : engine_.region(rows, level);
  if (arcsine_) return to_proportions(sets);
  return sets;
}

void BackTransformer::expected_region_length(const Block& rows, double level,
                                             double* length) const {
  engine_.expected_region_length(rows, level, length);
}

}  // namespace empbayes
