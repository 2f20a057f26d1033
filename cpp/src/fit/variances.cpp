#include "fit/variances.hpp"

#include <algorithm>

#include "kernels/rows.hpp"

namespace empbayes::fitting {
namespace {

constexpr std::size_t kBlock = 256;
constexpr double kNegligible = 20.0;  // a y this far below the mean is rounding from a perfect fit
constexpr double kTrendPrior = 4.0;   // the precision of a prior at -1, where se^2 falls as 1 / n

constexpr double kReach = 3.0;                        // in sd, within which the estimates are held
constexpr double kLeastSpread = 1e-3;                 // a smaller variance of x explains little
constexpr double kByChance = 1.5, kHarmless = 0.004;  // squared correlations; the first times rows

// Of the log of a gamma variable with mean 1: digamma - log, and trigamma. Good to 1e-9.
struct LogGamma {
  double mean = 0.0, variance = 0.0;
};

LogGamma log_gamma(double shape) {
  LogGamma found;
  const int steps = shape < 8 ? 8 : 0;
  for (int step = 0; step < steps; ++step) {
    found.mean -= 1 / (shape + step);
    found.variance += 1 / ((shape + step) * (shape + step));
  }
  const double r = 1 / (shape + steps), r2 = r * r;
  found.mean += std::log1p(steps / shape) - r / 2 - r2 * (1 / 12.0 - r2 * (1 / 120.0 - r2 / 252));
  found.variance += r * (1 + r / 2 + r2 * (1 / 6.0 - r2 * (1 / 30.0 - r2 / 42)));
  return found;
}

// The trigamma function lies between 1 / x^2 and 1 / x + 1 / x^2, and above 1 / x.
double inverse_trigamma(double value) {
  double low = std::max(1 / value, 1 / std::sqrt(value)), high = 2 * low;
  for (int step = 0; step < 40; ++step) {
    const double middle = (low + high) / 2;
    (log_gamma(middle).variance > value ? low : high) = middle;
  }
  return low;
}

}  // namespace

void VarianceSums::merge(const VarianceSums& other) {
  rows += other.rows;
  weight += other.weight;
  x += other.x;
  y += other.y;
  xx += other.xx;
  xy += other.xy;
  yy += other.yy;
  sampling += other.sampling;
  u += other.u;
  uu += other.uu;
  xu += other.xu;
  yu += other.yu;
}

void VarianceFit::add(std::span<const double> estimate, std::span<const double> se,
                      std::span<const double> df, VarianceSums& to) const {
  struct Terms {
    double x, bias, sampling, weight;
  };
  ByDf<Terms> known;
  const auto terms_at = [this](double own) {
    const LogGamma law = log_gamma(own / 2);
    return Terms{std::log1p(own), law.mean, law.variance, 1 / (law.variance + excess_)};
  };
  VarianceSums sums;
  for (std::size_t first = 0; first < se.size(); first += kBlock) {
    const std::size_t size = std::min(kBlock, se.size() - first);
    double log_se[kBlock];
    kernels::row_kernels().log_se(se.data() + first, size, log_se);
    for (std::size_t i = 0; i < size; ++i) {
      if (std::isinf(df[first + i]) || df[first + i] < kNextToNoDf) continue;
      const auto [x, bias, sampling, w] = known.at(df[first + i], terms_at);
      const double y = 2 * log_se[i] - bias;
      if (y <= level_ - kNegligible) continue;
      const double u = std::clamp(estimate[first + i] - centre_, -reach_, reach_);
      sums.merge({1.0, w, w * x, w * y, w * x * x, w * x * y, w * y * y, w * sampling, w * u,
                  w * u * u, w * x * u, w * y * u});
    }
  }
  to.merge(sums);
}

void VarianceFit::absorb(const VarianceSums& sums) {
  ++passes_;
  const double rows = sums.rows, others = rows - 1;
  if (rows < 1.5) return;
  const double x = sums.x / sums.weight, sampling = sums.sampling / sums.weight;
  level_ = sums.y / sums.weight;
  const double xx = sums.xx / sums.weight - x * x, xy = sums.xy / sums.weight - x * level_;
  const double yy = sums.yy / sums.weight - level_ * level_;
  const double trend = std::clamp((xy + xx) / (xx + kTrendPrior / sums.weight) - 1, -2.0, 0.0);
  const double unexplained = (yy - 2 * trend * xy + trend * trend * xx) * rows / others;
  excess_ = std::max(unexplained - sampling, 0.0);
  const double u = sums.u / sums.weight, uu = sums.uu / sums.weight - u * u;
  centre_ += u;
  reach_ = kReach * std::sqrt(std::max(uu, 0.0));
  if (!done()) return;

  // The regression of y on u, given x.
  const double xu = sums.xu / sums.weight - x * u, yu = sums.yu / sums.weight - level_ * u;
  const double per_xx = 1 / (xx + kLeastSpread);
  const double own_yu = yu - xy * xu * per_xx, own_uu = uu - xu * xu * per_xx;
  const double squared_correlation = own_yu * own_yu / own_uu / (yy - xy * xy * per_xx);
  const double chance = 1 - (kByChance / others + kHarmless) / squared_correlation;
  const double share = own_yu / own_uu / (yu / uu);
  if (chance > 0 && share > 0) suspicion_ = {std::min(chance, 1.0), std::min(share, 1.0)};

  // One standard error more, and the error in the level, so that few rows moderate little.
  const double generous = excess_ + (excess_ + sampling) * (std::sqrt(3 / others) + 1 / others);
  const double half_df = inverse_trigamma(std::max(generous, 1e-12));
  prior_ = {2 * half_df, std::exp(level_ - trend * x + log_gamma(half_df).mean), trend};
}

}  // namespace empbayes::fitting
