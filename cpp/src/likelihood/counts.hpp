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

// A component of variance v has the concentration 1 / v plus this. Above 2, a lift has a variance.
constexpr double least_concentration(Likelihood likelihood) {
  return has_two_arms(likelihood) ? 2.5 : 1e-4;
}

// A beta prior for the rate in both arms together.
struct PooledRates {
  double mean = 0.5;
  double trials = 1.0;  // what it is worth
};

// Given the successes of both arms, those of arm a are binomial, with the log odds
// log(1 + lift) + log(trials_a / trials_b) and the variance times 1 - the pooled rate.
CountRow count_row(Likelihood likelihood, const double* counts, const PooledRates& pool);

// What stands for se in the moments: 1 / (2 sqrt(x)), with x the trials or the exposure. For two
// arms x is the pooled rate, which stays as it is while a test runs.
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
