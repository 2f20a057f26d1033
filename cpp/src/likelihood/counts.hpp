// Rows that carry counts: what they may hold, and the one form in which the kernels read them.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "empbayes/rows.hpp"

namespace empbayes {

using detail::CountRow;
using detail::PooledRates;

std::string_view name_of(Likelihood likelihood);
// Throws std::invalid_argument for an unknown name.
Likelihood likelihood_named(std::string_view name);

constexpr bool has_two_arms(Likelihood likelihood) {
  return likelihood == Likelihood::kLifts || likelihood == Likelihood::kDifferences;
}

constexpr std::size_t counts_in_a_row(Likelihood likelihood) {
  if (likelihood == Likelihood::kNormal) return 0;
  return has_two_arms(likelihood) ? 4 : 2;
}

// A component of variance v has the concentration 1 / v plus this.
constexpr double least_concentration(Likelihood likelihood) {
  return has_two_arms(likelihood) ? 1.0 : 1e-4;
}

// Two arms are conditioned on their total successes, which leaves a likelihood in the odds ratio
// alone. With a, b their successes and c, d their failures, it is nearly that of ad / (a + d)
// events against bc / (b + c), at the odds ratio times (b + c) / (a + d). That has the table's
// score at the null, and Woolf's estimate and variance. It is exact where either outcome is rare,
// and, with one moved between the two sums if a cell is empty, for a single success or failure.
CountRow count_row(Likelihood likelihood, const double* counts, const PooledRates& pool);

// What stands for se in the moments: 1 / (2 sqrt(x)), with x the trials or the exposure. For two
// arms x is the pooled odds, which stay as they are while a test runs.
double moments_se(Likelihood likelihood, const CountRow& row);

struct CountFault {
  std::size_t row, column;
  std::string_view rule;
};

std::optional<CountFault> first_count_fault(Likelihood likelihood, std::span<const double> counts);

// Each row's plain estimate and its standard error, in the units of the results. They give a row
// its use: one with no trials has an infinite se, and a bad one an infinite estimate.
void plain_estimates(Likelihood likelihood, std::span<const double> counts, double* estimate,
                     double* se);

// A caller's rows, with the plain estimates of their counts if the likelihood is of counts.
class CompletedRows {
 public:
  // With `strict`, bad counts throw std::invalid_argument.
  CompletedRows(Likelihood likelihood, const Rows& given, bool strict);
  CompletedRows(const CompletedRows&) = delete;

  Rows rows;

 private:
  double one_row_[2] = {};
  std::vector<double> many_rows_;
};

}  // namespace empbayes
