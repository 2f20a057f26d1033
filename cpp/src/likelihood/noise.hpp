// Standard errors that are themselves estimates, with df degrees of freedom, or that are all off by
// one factor.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>

namespace empbayes {

// An se on fewer degrees of freedom says nothing of its row, and serves only if no other row does.
inline constexpr double kNextToNoDf = 1e-3;

// A prior on this many says that the rows are means of values that share one variance.
inline constexpr double kPooledDf = 1e30;

// What the other rows say about a row's true standard error. The default says nothing.
struct NoisePrior {
  // Smyth's prior: the true variance is scaled inverse chi-squared on `df` degrees of freedom, with
  // scale variance * (1 + the row's df)^trend, since smaller samples give noisier estimates.
  double df = 0;
  double variance = 0;
  double trend = 0;
  // Only for version_1_df.hpp: where the bulk of the effects lies, and its variance if known.
  double centre = 0;
  double spread = -1;
};

// A row with theta = 0 has the z-score shift + scale * N(0, 1), and so has every row's error.
struct EmpiricalNull {
  double shift = 0;
  double scale = 1;
};

struct ScaledT {
  double scale;
  double df;

  // The sd, held at its value for 3 degrees of freedom. It is the se that the moments depend on.
  double sd() const { return scale / std::sqrt(std::max(1 - 2 / df, 1 / 3.0)); }
};

// With a df of infinity where the error is as good as normal, or has no law to go by.
ScaledT settled(ScaledT error);

// Remembers a function's values at recent df, which are mostly a few whole numbers.
template <class Value>
class ByDf {
 public:
  template <class Compute>
  const Value& at(double df, const Compute& compute) {
    const auto slot = static_cast<std::size_t>(std::min(df, 1e15)) % kSlots;
    if (df_[slot] != df) values_[slot] = compute(df_[slot] = df);
    return values_[slot];
  }

 private:
  static constexpr std::size_t kSlots = 64;
  std::array<double, kSlots> df_{};
  std::array<Value, kSlots> values_;
};

// The se that the prior expects of a row.
double expected_se(const NoisePrior& prior, double df);

// The law of the estimate's error, given its se. An infinite df leaves se as it is.
ScaledT moderate(const NoisePrior& prior, double se, double df, double expected);
inline ScaledT moderate(const NoisePrior& prior, double se, double df) {
  return moderate(prior, se, df, expected_se(prior, df));
}

// The same, settled, for many rows of one group.
class Moderator {
 public:
  explicit Moderator(const NoisePrior& prior) : prior_(prior) {}

  ScaledT operator()(double se, double df) {
    const auto compute = [this](double own) { return expected_se(prior_, own); };
    return settled(moderate(prior_, se, df, expected_.at(df, compute)));
  }

 private:
  const NoisePrior& prior_;
  ByDf<double> expected_;
};

}  // namespace empbayes
