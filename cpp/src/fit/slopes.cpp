#include "fit/slopes.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "fit/mixed_model.hpp"

namespace empbayes::fitting {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kRounding = 1e-12;
constexpr double kLeastDistanceSd = 1e-4;  // with less, no row is near 0
// Settled when the next step would move the index, in squared se, by under 1 plus the first for
// each degree of freedom, and the weights were too small by under the second.
constexpr double kStepPerFreedom = 0.3, kLeastDispersion = 0.4;
constexpr double kClearScale = 0.2;   // the reliability from which effects on s count in full
constexpr double kScaleRows = 8.0;    // a level of this many gets half of its effect on s
constexpr double kDeepestFall = 1.5;  // in log s^2
constexpr double kFastestContraction = 0.05;  // of the squared steps

// The share of an index that is signal, from what it explains beyond what its freedom would by
// chance.
double reliability(double explained, const MixedModel& fit) {
  const double by_chance = (fit.freedom + 2 * std::sqrt(2 * fit.freedom)) * fit.dispersion;
  return explained > by_chance ? 1 - by_chance / explained : 0.0;
}

// One pass's sums, for the fit of either response.
class Regression {
 public:
  Regression(const Design& design, const Products& products)
      : design_(design), products_(products), system_(products, design.width()) {
    measure_numbers();
  }

  double total() const { return product(0, 0); }
  double mean_of(std::size_t column) const { return product(0, column) / total(); }
  double variance_of(std::size_t column) const {
    return std::max(product(column, column) / total() - std::pow(mean_of(column), 2), 0.0);
  }

  MixedModel fit(const Response& response, const Vector& start) {
    return {products_, system_, sd_, response, start};
  }

  // The same with only the first few numbers.
  MixedModel fit_first(std::size_t numbers, const Response& response, const Vector& start) {
    plain_sd_ = sd_;
    std::fill(plain_sd_.data() + numbers, plain_sd_.data() + plain_sd_.size(), 0.0);
    return {products_, system_, plain_sd_, response, start};
  }

  // The weighted sum of squares, about its mean, of the fit's index less an earlier one.
  double squares(const MixedModel& fit, const Effects& earlier = {}) const {
    Vector slopes(fit.dense.begin() + kControls, fit.dense.end()), levels = fit.levels;
    for (std::size_t j = 0; j < earlier.numbers.size(); ++j) slopes[j] -= earlier.numbers[j].value;
    for (std::size_t k = 0; k < earlier.levels.size(); ++k) {
      for_levels(
          k, [&](std::size_t j, std::size_t code) { levels[j] -= earlier.levels[k][code].value; });
    }
    for (std::size_t k = 0; k < design_.categories.size(); ++k) {
      const double centre = centre_of(k, levels);
      for_levels(k, [&](std::size_t j, std::size_t) { levels[j] -= centre; });
    }
    double squares = system_.square(levels), mean = 0.0;
    for (std::size_t a = 0; a < slopes.size(); ++a) {
      const std::size_t column = kControls + a;
      double sum = product(column, column) * slopes[a] / 2;
      for (std::size_t b = 0; b < a; ++b) sum += product(kControls + b, column) * slopes[b];
      for (std::size_t j = 0; j < levels.size(); ++j) {
        sum += system_.sums[j * design_.width() + column] * levels[j];
      }
      squares += 2 * slopes[a] * sum;
      mean += slopes[a] * mean_of(column);
    }
    return std::max(squares - total() * mean * mean, 0.0);
  }

  // A number's share of the variance is as if it were the only one. Such shares have the right
  // average over rows however the numbers are correlated, which the slopes' own would not.
  Effects effects(const MixedModel& fit) const {
    Effects effects{{}, {}, fit.dispersion, fit.dense[0]};
    for (std::size_t j = 0; j < sd_.size(); ++j) {
      const double slope = fit.dense[kControls + j];
      const double share = fit.slopes[j].reliability * fit.dispersion / total();
      effects.numbers.push_back({slope, share > 0 ? share / sd_[j] / sd_[j] : 0.0});
      effects.intercept += slope * mean_of(kControls + j);
    }
    for (std::size_t k = 0; k < design_.categories.size(); ++k) {
      const double centre = centre_of(k, fit.levels);
      effects.intercept += centre;
      auto& levels = effects.levels.emplace_back(design_.levels[k], Effect{-centre, 0.0});
      for_levels(k, [&](std::size_t j, std::size_t code) {
        levels[code] = {fit.levels[j] - centre, fit.shares[j]};
      });
    }
    return effects;
  }

  void report(const MixedModel& fit, const MixedModel& lines, Slopes& to) const {
    for (std::size_t a = kControls; a < kControls + design_.plain(); ++a) {
      const double sd = std::sqrt(lines.covariance[a][a]);
      to.numbers.push_back(sd > 0 ? Coefficient{lines.dense[a], sd} : Coefficient{kNaN, kNaN});
    }
    for (std::size_t k = 0; k < design_.categories.size(); ++k) {
      const Pool& pool = fit.pools[k];
      Category category{{}, std::sqrt(pool.variance), -centre_of(k, fit.levels), pool.predictive()};
      category.levels.assign(design_.levels[k], {kNaN, kNaN});
      for_levels(k, [&](std::size_t j, std::size_t code) {
        category.levels[code] = {fit.levels[j], std::sqrt(fit.level_variances[j])};
      });
      to.categories.push_back(std::move(category));
    }
  }

 private:
  double product(std::size_t a, std::size_t b) const {
    return products_.upper[a * design_.width() + b];
  }

  // Calls work(the level's number in the system, its code).
  template <class Work>
  void for_levels(std::size_t category, const Work& work) const {
    const KeyedSums& held = products_.levels[category];
    for (std::size_t i = 0; i < held.size(); ++i) work(system_.first[category] + i, held.key(i));
  }

  double centre_of(std::size_t category, const Vector& levels) const {
    double sum = 0.0;
    for_levels(category, [&](std::size_t j, std::size_t) { sum += system_.weight[j] * levels[j]; });
    return sum / total();
  }

  // A number is left out if it is constant, or those before it explain it. With more numbers than
  // rows the second is no fault of its own.
  void measure_numbers() {
    const std::size_t count = design_.numbers.size();
    const auto column = [](std::size_t a) { return a == 0 ? 0 : kControls + a - 1; };
    Square matrix(count + 1);
    for (std::size_t a = 0; a <= count; ++a) {
      for (std::size_t b = a; b <= count; ++b) matrix[a][b] = product(column(a), column(b));
    }
    const Cholesky root(std::move(matrix));
    for (std::size_t a = 1; a <= count; ++a) {
      const double variance = variance_of(column(a));
      const bool varies = variance > kRounding * std::pow(mean_of(column(a)), 2);
      sd_.push_back(varies && (root.kept(a) || products_.rows < count + 1) ? std::sqrt(variance)
                                                                           : 0.0);
    }
  }

  const Design& design_;
  const Products& products_;
  LevelSystem system_;
  Vector sd_, plain_sd_;
};

// Numbers take no part: an exponential of one would not be safe beyond its range.
Effects scale_effects(Regression& regression, std::size_t column, const Products& products) {
  const double usual = regression.variance_of(column) * regression.total() / products.rows;
  if (!(usual > 0 && products.spread_gain > 0)) return {};
  const double per_precision = products.rows / regression.total();
  const MixedModel fit =
      regression.fit_first(0, {column, usual, kRounding * usual, per_precision, false}, {});
  const double clear = std::min(reliability(regression.squares(fit), fit) / kClearScale, 1.0);
  if (clear == 0) return {};
  Effects effects = regression.effects(fit);
  effects.intercept = regression.mean_of(column);
  effects.unit = products.spread_gain / regression.total() / clear;
  for (std::size_t k = 0; k < effects.levels.size(); ++k) {
    const KeyedSums& held = products.levels[k];
    for (std::size_t j = 0; j < held.size(); ++j) {
      // A row is scored with the s that it helped to fit, so a level of few rows must say little.
      const double rows = held[j][0] * per_precision,
                   said = 1 / (1 + std::pow(kScaleRows / rows, 2));
      Effect& level = effects.levels[k][held.key(j)];
      level.variance *= said;
      // The change is in s^2 itself. A fall is taken as one in its log, which errs on the wide
      // side.
      const double change = said * level.value / effects.unit;
      level.value = change > 0 ? std::log1p(change) : std::max(change, -kDeepestFall);
    }
  }
  return effects;
}

}  // namespace

std::array<double, kControls> Slopes::update(Design& design, const Products& products,
                                             double control_variance, bool with_zeros,
                                             bool last_step) {
  Regression regression(design, products);
  const std::size_t estimate = design.width() - kResponses, distance = estimate + 1;
  const double total = regression.total();
  const Response response{estimate, 1.0, products.noise / products.rows, control_variance};
  const MixedModel fit = regression.fit(response, pool_variances_);
  pool_variances_.clear();
  for (const Pool& pool : fit.pools) pool_variances_.push_back(pool.variance);

  const double step = regression.squares(fit, mean) / fit.dispersion;
  const double explained = regression.squares(fit);
  mean = regression.effects(fit);
  freedom = fit.freedom;
  mean_index_sd = std::sqrt(explained / total);
  mean_reliability = explained > 0 ? explained / (explained + freedom * fit.dispersion) : 0.0;
  const double contraction = step < step_ ? std::max(step / step_, kFastestContraction) : 1.0;
  step_ = step;
  settled = last_step || (contraction * step < 1 + kStepPerFreedom * freedom &&
                          fit.dispersion > kLeastDispersion);
  if (settled && design.flatteners.empty()) {
    regression.report(fit, fit, *this);
  } else if (settled) {
    regression.report(fit, regression.fit_first(design.plain(), response, pool_variances_), *this);
  }

  const double spread = regression.variance_of(distance);
  if (settled && with_zeros && spread > kLeastDistanceSd * kLeastDistanceSd) {
    const double usual = spread * total / products.rows;
    const MixedModel other = regression.fit({distance, usual, kRounding * usual, 1.0}, {});
    const double squares = regression.squares(other);
    zero_reliability = reliability(squares, other);
    if (zero_reliability > 0) {
      zero = regression.effects(other);
      zero.intercept = regression.mean_of(distance);
      zero_index_sd = std::sqrt(squares / total);
    }
  }
  if (settled) scale = scale_effects(regression, distance + 1, products);
  for (std::size_t j = 0; j < design.centre.size(); ++j) {
    design.centre[j] += regression.mean_of(kControls + j);
  }
  return {mean.intercept, fit.dense[1], fit.dense[2]};
}

}  // namespace empbayes::fitting
