#include "model/moments.hpp"

#include <algorithm>
#include <tuple>

#include "empbayes/limits.hpp"
#include "kernels/rows.hpp"
#include "model/blocks.hpp"
#include "posterior/engine.hpp"
#include "support/require.hpp"

namespace empbayes {
namespace {

constexpr std::size_t kMostPieces = std::size_t{1} << 24U;
constexpr std::size_t kHighestOrder = 16;
constexpr double kLargestOdds = 15.0, kLargestBias = 100.0;

void validate(const Term& term, std::size_t groups) {
  require(term.input >= kIndex, "a term's input must be -2, -1 or a covariate's position");
  require(term.pieces >= 1 && term.pieces <= kMostPieces, "a term must have 1 to 2^24 pieces");
  require(term.order >= 1 && term.order <= kHighestOrder, "a term's order must be 1 to 16");
  require_size("a term's breaks", term.breaks.size(), groups * (term.pieces + 1));
  require_size("a term's coefficients", term.coefficients.size(),
               groups * term.pieces * term.order);
  require_within("a term's breaks", term.breaks, -1e300, 1e300);
  require_within("a term's coefficients", term.coefficients, -kLargestDouble, kLargestDouble);
  for (std::size_t group = 0; group < groups; ++group) {
    const double* first = term.breaks.data() + group * (term.pieces + 1);
    require(std::is_sorted(first, first + term.pieces + 1), "a term's breaks must not decrease");
  }
}

std::array<const std::vector<Term>*, 7> sums_of(const Moments& moments) {
  return {&moments.mean,      &moments.variance, &moments.extra, &moments.index,
          &moments.zero_odds, &moments.bias,     &moments.error};
}

bool is_constant(const Term& term) { return term.pieces == 1 && term.order == 1; }

// Where each row falls in a term.
struct Places {
  std::size_t piece[kBlockRows];  // counted over all groups
  double offset[kBlockRows];      // x minus the piece's start
};

// A binary search without branches, one level at a time so that the rows' loads overlap.
// `computed` holds the input where that is no covariate.
void locate(const Term& term, const MomentInputs& rows, const double* computed, Places& places) {
  const double* breaks = term.breaks.data();
  const double* input = term.input < 0 ? computed : rows.covariates + term.input;
  const std::size_t stride = term.input < 0 ? 1 : rows.columns;
  for (std::size_t i = 0; i < rows.size; ++i) {
    const std::size_t first = static_cast<std::size_t>(rows.group[i]) * (term.pieces + 1);
    const double x = input[i * stride];
    const double held = std::min(std::max(x, breaks[first]), breaks[first + term.pieces]);
    places.piece[i] = first;
    places.offset[i] = term.extrapolate ? x : held;
  }
  for (std::size_t left = term.pieces; left > 1; left -= left / 2) {
    const std::size_t half = left / 2;
    for (std::size_t i = 0; i < rows.size; ++i) {
      const std::size_t middle = places.piece[i] + half;
      places.piece[i] = breaks[middle] <= places.offset[i] ? middle : places.piece[i];
    }
  }
  for (std::size_t i = 0; i < rows.size; ++i) {
    places.offset[i] -= breaks[places.piece[i]];
    places.piece[i] -= rows.group[i];  // each group has one more break than pieces
  }
}

// kOrder, where it is not 0, is the term's order: a fixed count lets Horner's rule unroll.
template <std::size_t kOrder>
void add_polynomials(const Term& term, const Places& places, std::size_t size, double* sum) {
  const std::size_t order = kOrder == 0 ? term.order : kOrder;
  for (std::size_t i = 0; i < size; ++i) {
    const double* coefficient = term.coefficients.data() + places.piece[i] * order;
    double value = coefficient[order - 1];
    for (std::size_t d = order - 1; d > 0; --d) {
      value = value * places.offset[i] + coefficient[d - 1];
    }
    sum[i] += value;
  }
}

void add_term(const Term& term, const Places& places, std::size_t size, double* sum) {
  if (term.order == 2) return add_polynomials<2>(term, places, size, sum);
  if (term.order == 3) return add_polynomials<3>(term, places, size, sum);
  if (term.order == 4) return add_polynomials<4>(term, places, size, sum);
  add_polynomials<0>(term, places, size, sum);
}

// NaN, from terms that overflow in both directions, becomes `lower`.
void hold_within(double lower, double upper, std::size_t size, double* values) {
  for (std::size_t i = 0; i < size; ++i) values[i] = std::min(std::max(lower, values[i]), upper);
}

}  // namespace

void validate(const Moments& moments) {
  require(!moments.floor.empty(), "a model must have at least one group");
  require_within("the variance's floor", moments.floor, 0.0, kLargestDouble);
  require(moments.lower <= moments.upper, "the bounds must be in order");
  for (const auto* terms : sums_of(moments)) {
    for (const Term& term : *terms) validate(term, moments.floor.size());
  }
  for (const Term& term : moments.index)
    require(term.input != kIndex, "the index must not read itself");
}

std::size_t columns_needed(const Moments& moments) {
  int last = kLogSe;
  for (const auto* terms : sums_of(moments)) {
    for (const Term& term : *terms) last = std::max(last, term.input);
  }
  return static_cast<std::size_t>(std::int64_t{last} + 1);
}

MomentsEvaluator::MomentsEvaluator(const Moments& moments) : moments_(moments) {
  plan_steps();
  const auto constant = [](const Step& step) { return is_constant(*step.term) && step.sum < 4; };
  if (std::all_of(steps_.begin(), steps_.end(), constant)) tabulate_constants();
}

void MomentsEvaluator::plan_steps() {
  const auto sums = sums_of(moments_);
  for (std::size_t sum = 0; sum < sums.size(); ++sum) {
    for (const Term& term : *sums[sum]) {
      steps_.push_back({&term, sum, false});
      needs_log_se_ |= term.input == kLogSe && !is_constant(term);
    }
  }
  const auto key = [](const Step& step) {
    return std::tuple(step.term->input == kIndex, step.term->input, step.term->pieces);
  };
  std::stable_sort(steps_.begin(), steps_.end(),
                   [&](const Step& a, const Step& b) { return key(a) < key(b); });
  for (std::size_t k = 1; k < steps_.size(); ++k) {
    const Term& before = *steps_[k - 1].term;
    const Term& term = *steps_[k].term;
    steps_[k].reuses_pieces = !is_constant(before) && before.input == term.input &&
                              before.extrapolate == term.extrapolate &&
                              before.breaks == term.breaks;
  }
}

void MomentsEvaluator::tabulate_constants() {
  constants_.resize(moments_.floor.size());
  for (std::int32_t group = 0; group < static_cast<std::int32_t>(constants_.size()); ++group) {
    MomentOutputs found;
    sum_terms({.size = 1, .group = &group}, found);
    constants_[group] = {found.m[0], found.s[0], found.extra[0]};
  }
}

void MomentsEvaluator::evaluate(const MomentInputs& rows, MomentOutputs& to) const {
  if (constants_.empty()) return sum_terms(rows, to);
  for (std::size_t i = 0; i < rows.size; ++i) {
    const auto& constant = constants_[rows.group[i]];
    to.m[i] = constant[0];
    to.s[i] = constant[1];
    to.extra[i] = constant[2];
  }
}

void MomentsEvaluator::sum_terms(const MomentInputs& rows, MomentOutputs& to) const {
  auto& [m, s, extra, zero_odds, bias, error] = to;
  const auto& kernels = kernels::row_kernels();
  double log_se[kBlockRows];
  if (needs_log_se_) kernels.log_se(rows.se, rows.size, log_se);

  double index[kBlockRows];
  const std::array<double*, 7> sums = {m, s, extra, index, zero_odds, bias, error};
  for (double* sum : sums) std::fill_n(sum, rows.size, 0.0);
  Places places;
  for (const auto& [term, sum, reuses_pieces] : steps_) {
    if (is_constant(*term)) {
      for (std::size_t i = 0; i < rows.size; ++i) sums[sum][i] += term->coefficients[rows.group[i]];
      continue;
    }
    if (!reuses_pieces) {
      if (term->input == kIndex) hold_within(-kLargestValue, kLargestValue, rows.size, index);
      locate(*term, rows, term->input == kIndex ? index : log_se, places);
    }
    add_term(*term, places, rows.size, sums[sum]);
  }

  const double lower = std::clamp(moments_.lower, -kLargestValue, kLargestValue);
  const double upper = std::clamp(moments_.upper, -kLargestValue, kLargestValue);
  hold_within(lower, upper, rows.size, m);
  hold_within(-kLargestDouble, kLargestDouble, rows.size, s);
  hold_within(0.0, kLargestValue * kLargestValue, rows.size, extra);
  if (!moments_.zero_odds.empty()) hold_within(-kLargestOdds, kLargestOdds, rows.size, zero_odds);
  if (!moments_.bias.empty()) hold_within(-kLargestBias, kLargestBias, rows.size, bias);
  if (!moments_.error.empty()) hold_within(0.0, kLargestValue * kLargestValue, rows.size, error);
  double floor[kBlockRows];
  for (std::size_t i = 0; i < rows.size; ++i) floor[i] = moments_.floor[rows.group[i]];
  kernels.scale(s, floor, moments_.log_variance, rows.size);
}

void evaluate_sorted(const Moments& moments, const SortedInputs& rows, std::span<double> m,
                     std::span<double> s, int threads) {
  validate(moments);
  const auto starts = rows.offsets;
  require(rows.columns >= columns_needed(moments), "the moments need more covariates");
  require_size("covariates", rows.covariates.size(), rows.se.size() * rows.columns);
  require_size("offsets", starts.size(), moments.floor.size() + 1);
  require(starts.front() == 0 && starts.back() == std::ssize(rows.se),
          "offsets must span the rows");
  const MomentsEvaluator evaluator(moments);
  for_each_block(rows.se.size(), kCheapTask, threads, [&](std::size_t first, std::size_t size) {
    std::int32_t group[kBlockRows];
    auto row = static_cast<std::int64_t>(first);
    auto next = std::upper_bound(starts.begin(), starts.end(), row);
    for (std::size_t i = 0; i < size; ++i, ++row) {
      while (*next <= row) ++next;
      group[i] = static_cast<std::int32_t>(next - starts.begin() - 1);
    }
    const double* covariates = rows.covariates.data() + first * rows.columns;
    MomentOutputs found;
    evaluator.evaluate({size, rows.se.data() + first, covariates, rows.columns, group}, found);
    std::copy_n(found.m, size, m.data() + first);
    std::copy_n(found.s, size, s.data() + first);
  });
}

}  // namespace empbayes
