// The fitted m, s and extra variance: sums of piecewise polynomials, and their evaluation.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "posterior/engine.hpp"

namespace empbayes {

inline constexpr int kLogSe = -1, kIndex = -2;

// One piecewise polynomial per group. A row takes the last piece that starts at or below its x,
// or else the first, and the polynomial is in x minus that start.
struct Term {
  int input = kLogSe;  // or kIndex, or a covariate's position
  std::size_t pieces = 1;
  std::size_t order = 1;             // the degree plus 1
  bool extrapolate = false;          // otherwise x is held within the breaks
  std::vector<double> breaks;        // (groups, pieces + 1)
  std::vector<double> coefficients;  // (groups, pieces, order)
};

// m = clip(sum of mean, lower, upper); s^2 = max(link(sum of variance), floor);
// extra = max(sum of extra, 0). The sum of `index` is an input that their terms may read.
struct Moments {
  std::vector<Term> mean;
  std::vector<Term> variance;
  std::vector<Term> extra;
  std::vector<double> floor;  // one per group
  bool log_variance = false;  // the link is exp
  double lower = -std::numeric_limits<double>::infinity();
  double upper = std::numeric_limits<double>::infinity();
  std::vector<Term> index;
  std::vector<Term> zero_odds;  // their sum is added to the log odds of the prior's null_mass
  std::vector<Term> bias;       // their sum times se is taken off the estimate
  // Their sum is the variance of the error in m, from a fit that each row is taken to have been in.
  std::vector<Term> error;
};

// A row's share in its own fitted value, held so that the fit without it is still defined.
inline double held_leverage(double leverage) { return std::min(std::max(0.0, leverage), 0.99); }

// Throws std::invalid_argument unless the terms are well formed.
void validate(const Moments& moments);
// The least number of covariates that a row must have.
std::size_t columns_needed(const Moments& moments);

// Up to kBlockRows rows. Every group must be one of the fitted ones.
struct MomentInputs {
  std::size_t size = 0;
  const double* se = nullptr;
  const double* covariates = nullptr;  // row by row
  std::size_t columns = 0;
  const std::int32_t* group = nullptr;
};

struct MomentOutputs {
  double m[kBlockRows], s[kBlockRows], extra[kBlockRows];
  double zero_odds[kBlockRows], bias[kBlockRows];  // set only where the moments have such terms
  double error[kBlockRows];                        // likewise
};

class MomentsEvaluator {
 public:
  // `moments` must be valid, and outlive this.
  explicit MomentsEvaluator(const Moments& moments);

  // Allocates nothing. The results are always finite.
  void evaluate(const MomentInputs& rows, MomentOutputs& to) const;

 private:
  struct Step {
    const Term* term;
    std::size_t sum;  // 0: mean, 1: variance, 2: extra, 3: index, 4: zero_odds, 5: bias, 6: error
    bool reuses_pieces;  // the step before has found this term's pieces too
  };

  void plan_steps();
  void tabulate_constants();
  void sum_terms(const MomentInputs& rows, MomentOutputs& to) const;

  const Moments& moments_;
  std::vector<Step> steps_;
  bool needs_log_se_ = false;
  std::vector<std::array<double, 3>> constants_;  // per group, where no term varies
};

// Any number of rows, of which group g has those from offsets[g] to offsets[g + 1] - 1.
struct SortedInputs {
  std::span<const double> se;
  std::span<const double> covariates;  // row by row
  std::size_t columns;
  std::span<const std::int64_t> offsets;
};

// Throws std::invalid_argument unless the moments are valid and the rows suit them.
void evaluate_sorted(const Moments& moments, const SortedInputs& rows, std::span<double> m,
                     std::span<double> s, int threads);

}  // namespace empbayes
