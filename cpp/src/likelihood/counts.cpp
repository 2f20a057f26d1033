#include "likelihood/counts.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "support/require.hpp"

namespace empbayes {
namespace {

constexpr std::string_view kNames[] = {"normal", "binomial", "poisson", "lifts", "differences"};
constexpr double kMostCount = 1e12;
constexpr double kLeastExposure = 1e-20, kMostExposure = 1e20;
constexpr double kFarthestPull = 2.0;  // in se: how far a pooled rate may be shrunk

// Each gives the rule that is broken, or nothing. NaN breaks none.
std::string_view count_rule(double count) {
  if (count < 0) return "must not be negative";
  if (count > kMostCount) return "must be finite, and at most 1e+12";
  const bool fraction = count > 0 && count != static_cast<double>(static_cast<std::int64_t>(count));
  return fraction ? "must be a whole number" : "";
}

std::string_view exposure_rule(double exposure) {
  if (exposure < 0) return "must not be negative";
  const bool beyond = exposure > kMostExposure || (exposure > 0 && exposure < kLeastExposure);
  return beyond ? "must be finite: 0, or from 1e-20 to 1e+20" : "";
}

std::optional<CountFault> fault_of(Likelihood likelihood, const double* counts, std::size_t row) {
  const bool poisson = likelihood == Likelihood::kPoisson;
  for (std::size_t j = 0; j < counts_in_a_row(likelihood); j += 2) {
    const double events = counts[j], trials = counts[j + 1];
    if (const auto rule = count_rule(events); !rule.empty()) return CountFault{row, j, rule};
    if (const auto rule = poisson ? exposure_rule(trials) : count_rule(trials); !rule.empty()) {
      return CountFault{row, j + 1, rule};
    }
    if (poisson && trials == 0 && events > 0) {
      return CountFault{row, j, "must be 0 where the exposure is 0"};
    }
    if (!poisson && events > trials) return CountFault{row, j, "must not exceed the trials"};
  }
  return std::nullopt;
}

struct Plain {
  double estimate, variance;
};

// Half a success and half a failure keep the variance positive.
Plain of_proportion(const double* arm) {
  const double rate = (arm[0] + 0.5) / (arm[1] + 1);
  return {arm[0] / arm[1], rate * (1 - rate) / arm[1]};
}

Plain plain_estimate(Likelihood likelihood, const double* counts) {
  const bool two = has_two_arms(likelihood);
  if (std::isnan(counts[0] + counts[1] + (two ? counts[2] + counts[3] : 0.0))) {
    return {std::numeric_limits<double>::quiet_NaN(), std::numeric_limits<double>::quiet_NaN()};
  }
  if (counts[1] == 0 || (two && counts[3] == 0)) return {0.0, HUGE_VAL};
  if (likelihood == Likelihood::kPoisson) {
    return {counts[0] / counts[1], (counts[0] + 0.5) / (counts[1] * counts[1])};
  }
  const Plain a = of_proportion(counts);
  if (!two) return a;
  const Plain b = of_proportion(counts + 2);
  if (likelihood == Likelihood::kDifferences) {
    return {a.estimate - b.estimate, a.variance + b.variance};
  }
  const double total = (counts[0] + counts[2]) / (counts[1] + counts[3]);
  const double added = counts[2] == 0 ? 0.5 / counts[3] : 0.0;  // to both rates
  const double pooled = std::max(total, 0.5 / (counts[1] + counts[3]));
  return {(a.estimate + added) / (b.estimate + added) - 1,
          (a.variance + b.variance) / (pooled * pooled)};
}

// `between` is the share of the outcomes' variance that lies between the arms. It adds no noise.
PooledRates updated(const PooledRates& prior, double successes, double trials, double between) {
  const double worth = trials / (1 - between) + prior.trials;
  double rate = (successes / (1 - between) + prior.mean * prior.trials) / worth;
  if (trials > 0) {
    const double reach = kFarthestPull * std::sqrt(std::min(successes, trials - successes) + 1);
    rate = std::clamp(rate, (successes - reach) / trials, (successes + reach) / trials);
  }
  return {std::clamp(rate, 1e-15, 1 - 1e-15), worth};
}

}  // namespace

std::string_view name_of(Likelihood likelihood) {
  return kNames[static_cast<std::size_t>(likelihood)];
}

Likelihood likelihood_named(std::string_view name) {
  const auto* found = std::find(std::begin(kNames), std::end(kNames), name);
  require(found != std::end(kNames),
          R"(likelihood must be "normal", "binomial", "poisson", "lifts" or "differences")");
  return static_cast<Likelihood>(found - std::begin(kNames));
}

CountRow count_row(Likelihood likelihood, const double* counts, const PooledRates& pool) {
  if (!has_two_arms(likelihood)) return {counts[0], counts[1]};
  const double successes = counts[0] + counts[2], trials = counts[1] + counts[3];
  const double failures_a = counts[1] - counts[0], failures_b = counts[3] - counts[2];
  const double for_a = counts[0] * failures_b, for_b = counts[2] * failures_a;
  CountRow row{0.0, 0.0};
  double between = 0.0;
  if (counts[1] > 0 && counts[3] > 0) {
    const double edge = (for_a > 0 ? 1.0 : 0.0) - (for_b > 0 ? 1.0 : 0.0);
    const double side_a = counts[0] + failures_b - edge, side_b = counts[2] + failures_a + edge;
    row = {for_a / side_a, for_a / side_a + for_b / side_b, std::log(side_b / side_a),
           counts[1] / trials};
    between = (for_a - for_b) * (for_a - for_b) /
              (counts[1] * counts[3] * (successes + 1) * (trials - successes + 1));
  }
  row.pooled = updated(pool, successes, trials, between);
  row.blind = updated(pool, successes, trials, 0.0);
  return row;
}

double moments_se(Likelihood likelihood, const CountRow& row) {
  const double rate = row.blind.mean;
  return 0.5 / std::sqrt(has_two_arms(likelihood) ? rate / (1 - rate) : row.trials);
}

std::optional<CountFault> first_count_fault(Likelihood likelihood, std::span<const double> counts) {
  const std::size_t width = counts_in_a_row(likelihood);
  for (std::size_t row = 0; row < counts.size() / width; ++row) {
    if (auto fault = fault_of(likelihood, &counts[row * width], row)) return fault;
  }
  return std::nullopt;
}

void plain_estimates(Likelihood likelihood, std::span<const double> counts, double* estimate,
                     double* se) {
  const std::size_t width = counts_in_a_row(likelihood);
  for (std::size_t row = 0; row < counts.size() / width; ++row) {
    const double* own = &counts[row * width];
    const Plain plain =
        fault_of(likelihood, own, row) ? Plain{HUGE_VAL, 1.0} : plain_estimate(likelihood, own);
    estimate[row] = plain.estimate;
    se[row] = std::sqrt(plain.variance);
  }
}

CompletedRows::CompletedRows(Likelihood likelihood, const Rows& given, bool strict) : rows(given) {
  const std::size_t width = counts_in_a_row(likelihood);
  if (width == 0) {
    require(given.counts.empty(), "counts must be empty: the likelihood is normal");
    return;
  }
  require(given.estimate.empty() && given.se.empty() && given.df.empty(),
          "the likelihood is of counts: give Rows::counts, and no estimate, se or df");
  require(given.counts.size() % width == 0, width == 2 ? "counts must have 2 values for each row"
                                                       : "counts must have 4 values for each row");
  if (const auto fault = strict ? first_count_fault(likelihood, given.counts) : std::nullopt) {
    throw std::invalid_argument("counts' column " + std::to_string(fault->column) + " " +
                                std::string(fault->rule) + "; row " + std::to_string(fault->row) +
                                " is " +
                                number_text(given.counts[fault->row * width + fault->column]));
  }
  const std::size_t size = given.counts.size() / width;
  if (size > 1) many_rows_.resize(2 * size);
  double* room = size > 1 ? many_rows_.data() : one_row_;
  plain_estimates(likelihood, given.counts, room, room + size);
  rows.estimate = {room, size};
  rows.se = {room + size, size};
}

}  // namespace empbayes
