#include "likelihood/noise.hpp"

#include "kernels/student.hpp"
#include "likelihood/row_rule.hpp"

namespace empbayes {
namespace {

constexpr double kConflictScore = 4;

}  // namespace

ScaledT settled(ScaledT error) {
  const double scale = within_limits(error.scale);
  const bool is_t = error.df >= kNextToNoDf && error.df < kernels::kNormalDf;
  return {scale, is_t && scale > 0 && std::isfinite(scale) ? error.df : HUGE_VAL};
}

double expected_se(const NoisePrior& prior, double df) {
  return std::sqrt(prior.variance * std::pow(1 + df, prior.trend));
}

ScaledT moderate(const NoisePrior& prior, double se, double df, double expected) {
  if (!(df < 1e17) || std::isinf(se)) return {se, HUGE_VAL};
  if (prior.df >= kPooledDf) return {expected, HUGE_VAL};
  double borrowed = prior.df;
  // A row far noisier than the prior allows is not one of its kind, and borrows less.
  const double above = se - expected, allowed = kConflictScore * expected;
  if (expected > 0 && borrowed > 0 && above > 0 && 2 * df * above * above > allowed * allowed) {
    const double conflict = above / expected * std::sqrt(2 * df) - kConflictScore;
    borrowed = 1 / (1 / borrowed + conflict * conflict / df);
  }
  const double total = df + borrowed;
  return {std::sqrt((borrowed * expected * expected + df * se * se) / total), total};
}

}  // namespace empbayes
