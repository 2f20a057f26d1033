#include "fit/variances.hpp"

#include <algorithm>

#include "kernels/rows.hpp"

namespace empbayes::fitting {
namespace {

constexpr std::size_t kBlock = 256;
constexpr double kNegligible = 20.0;  // a y this far below the mean is rounding from a perfect fit
constexpr double kTrendPrior = 4.0;   // the precision of a prior at -1, where se^2 falls as 1 / n

constexpr double kReach = 3.0, kCentral = 1.5;  // in sd; the estimates are held within the first
constexpr double kVastRatio = 100;  // to the pooled variance: such a row steers no fit either
constexpr double kNearlyAll = 0.85;
constexpr double kLeastSpread = 1e-3;                 // a smaller variance of x explains little
constexpr double kByChance = 1.0, kHarmless = 0.025;  // squared correlations; the first times rows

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

// The regression of y on u given x, among the central rows: far ones may be noisier for real.
Suspicion suspicion_of(const Comoments& all, const Comoments& central, double rows) {
  const double per_xx = 1 / (central.xx + kLeastSpread);
  const double yu = central.yu - central.xy * central.xu * per_xx;
  const double uu = central.uu - central.xu * central.xu * per_xx;
  const double squared_correlation = yu * yu / uu / (central.yy - central.xy * central.xy * per_xx);
  const double chance = squared_correlation / (kByChance / rows + kHarmless) - 1;
  const double share = yu / uu / (all.yu / all.uu) / kNearlyAll;
  if (!(chance > 0 && share > 0)) return {};
  return {std::min(chance / 2, 1.0), std::min(share, 1.0)};
}

}  // namespace

void Comoments::merge(const Comoments& other) {
  *this = {weight + other.weight, x + other.x,   y + other.y,   u + other.u,   xx + other.xx,
           xy + other.xy,         yy + other.yy, uu + other.uu, xu + other.xu, yu + other.yu};
}

Comoments Comoments::centred() const {
  const double a = x / weight, b = y / weight, c = u / weight;
  return {1.0,
          a,
          b,
          c,
          xx / weight - a * a,
          xy / weight - a * b,
          yy / weight - b * b,
          uu / weight - c * c,
          xu / weight - a * c,
          yu / weight - b * c};
}

void VarianceSums::merge(const VarianceSums& other) {
  rows += other.rows;
  sampling += other.sampling;
  df += other.df;
  squares += other.squares;
  barely += other.barely;
  all.merge(other.all);
  central.merge(other.central);
}

void VarianceFit::add(std::span<const double> estimate, std::span<const double> se,
                      std::span<const double> df, const Cut& cut, VarianceSums& to) const {
  struct Terms {
    double x, bias, sampling, weight, tail;
  };
  ByDf<Terms> known;
  const auto terms_at = [&](double own) {
    const LogGamma law = log_gamma(own / 2);
    const double selected = evenness_ > 0 ? std::log1p(-evenness_ * cut.null_deficit(own)) : 0.0;
    return Terms{std::log1p(own), law.mean + selected, law.variance, 1 / (law.variance + excess_),
                 cut.z > 0 ? cut.tail_at(own) : 0.0};
  };
  VarianceSums sums;
  for (std::size_t first = 0; first < se.size(); first += kBlock) {
    const std::size_t size = std::min(kBlock, se.size() - first);
    double log_se[kBlock];
    kernels::row_kernels().log_se(se.data() + first, size, log_se);
    for (std::size_t i = 0; i < size; ++i) {
      if (std::isinf(df[first + i]) || df[first + i] < kNextToNoDf) continue;
      const auto [x, bias, sampling, w, tail] = known.at(df[first + i], terms_at);
      const double y = 2 * log_se[i] - bias;
      if (y <= level_ - kNegligible) continue;
      const double u = std::clamp(estimate[first + i] - centre_, -kReach * sd_, kReach * sd_);
      const double own_df = df[first + i];
      const double squares = se[first + i] * se[first + i] * own_df * (own_df + 1);
      if (prior_.df >= kPooledDf && squares > kVastRatio * own_df * prior_.variance) continue;
      const Comoments own{w,         w * x,     w * y,     w * u,     w * x * x,
                          w * x * y, w * y * y, w * u * u, w * x * u, w * y * u};
      const double t = std::abs(estimate[first + i]) / se[first + i];
      const bool barely = cut.z > 0 && passes_ == 0 && 2 * distributions::t_cdf(own_df, -t) > tail;
      sums.merge({1.0, w * sampling, own_df, squares, barely ? 1.0 : 0.0, own,
                  std::abs(u) < kCentral * sd_ ? own : Comoments{}});
    }
  }
  to.merge(sums);
}

void VarianceFit::pool(const VarianceSums& sums) {
  ++passes_;
  if (sums.squares > 0) prior_ = {kPooledDf, sums.squares / sums.df, -1.0};
}

void VarianceFit::absorb(const VarianceSums& sums) {
  ++passes_;
  const double rows = sums.rows, others = rows - 1;
  if (rows < 1.5) return;
  const Comoments all = sums.all.centred();
  const double sampling = sums.sampling / sums.all.weight;
  const double trend =
      std::clamp((all.xy + all.xx) / (all.xx + kTrendPrior / sums.all.weight) - 1, -2.0, 0.0);
  const double unexplained = (all.yy - 2 * trend * all.xy + trend * trend * all.xx) * rows / others;
  level_ = all.y;
  excess_ = std::max(unexplained - sampling, 0.0);
  centre_ += all.u;
  sd_ = all.uu > 0 ? std::sqrt(all.uu) : HUGE_VAL;
  evenness_ = std::min(2 * sums.barely / rows, 1.0);
  if (!done()) return;
  suspicion_ = suspicion_of(all, sums.central.centred(), others);

  // One standard error more, and the error in the level, so that few rows moderate little.
  const double generous = excess_ + (excess_ + sampling) * (std::sqrt(3 / others) + 1 / others);
  const double half_df = inverse_trigamma(std::max(generous, 1e-12));
  prior_ = {2 * half_df, std::exp(level_ - trend * all.x + log_gamma(half_df).mean), trend};
}

}  // namespace empbayes::fitting
