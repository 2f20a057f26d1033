#include "likelihood/row_rule.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>
#include <utility>

#include "empbayes/limits.hpp"
#include "kernels/rows.hpp"
#include "support/require.hpp"

namespace empbayes {
namespace {

constexpr std::size_t kRowsAtOnce = 1024;
constexpr std::string_view kFinite = "must be finite, and at most 1e+60 in size";
constexpr std::string_view kNotNegative = "must not be negative";

// False for NaN.
bool is_good_covariate(std::size_t levels, double value) {
  if (levels == 0) return std::abs(value) <= kLargestValue;
  return value >= 0 && value < static_cast<double>(levels) &&
         value == static_cast<double>(static_cast<std::int64_t>(value));
}

// True for a column that was not given.
template <class T, class Test>
bool all_in(std::span<const T> column, std::size_t first, std::size_t size, Test test) {
  return column.empty() || std::ranges::all_of(column.subspan(first, size), test);
}

}  // namespace

double within_limits(double se) {
  if (se < kSmallestSe) return 0.0;
  return se > kLargestValue ? HUGE_VAL : se;
}

std::optional<Fault> RowRule::fault(std::size_t row) const {
  const double estimate = rows.estimate[row];
  const double se = rows.se[row];
  if (std::abs(estimate) > kLargestValue)
    return Fault{Status::kBadEstimate, "estimate", kFinite, row, estimate};
  if (se < 0) return Fault{Status::kBadSe, "se", kNotNegative, row, se};
  for (std::size_t k = 0; k < levels.size(); ++k) {
    const double value = rows.covariates[row * levels.size() + k];
    if (std::isnan(value) || is_good_covariate(levels[k], value)) continue;
    if (new_levels && value == kNewLevel) continue;
    const std::string_view rule = levels[k] > 0 ? "must be a code of its category" : kFinite;
    return Fault{Status::kBadCovariate, "covariates", rule, row, value, k};
  }
  const std::int32_t group = rows.group.empty() ? kMissingGroup : rows.group[row];
  if (group < kMissingGroup || std::cmp_greater_equal(group, group_labels)) {
    return Fault{Status::kBadGroup, "group", "must be a code that the model has", row,
                 double(group)};
  }
  if (!rows.df.empty() && rows.df[row] <= 0 && !std::isnan(estimate + se)) {
    return Fault{Status::kBadDf, "df", "must be positive", row, rows.df[row]};
  }
  const double weight = weights.empty() ? 1.0 : weights[row];
  if (weight < 0) return Fault{Status::kBadEstimate, "weights", kNotNegative, row, weight};
  if (weight > kLargestValue) return Fault{Status::kBadEstimate, "weights", kFinite, row, weight};
  return std::nullopt;
}

Use RowRule::use(std::size_t row) const {
  const double se = within_limits(rows.se[row]);
  const double weight = weights.empty() ? 1.0 : weights[row];
  const auto is_number = [](double value) { return !std::isnan(value); };
  const bool complete = is_number(rows.estimate[row]) && is_number(se) && is_number(weight) &&
                        all_in(rows.covariates, row * levels.size(), levels.size(), is_number) &&
                        all_in(rows.df, row, 1, is_number) &&
                        (rows.group.empty() || rows.group[row] != kMissingGroup);
  if (!complete) return Use::kMissing;
  if (se == 0) return Use::kExact;
  return std::isinf(se) || weight == 0 ? Use::kUninformative : Use::kUsable;
}

bool RowRule::all_usable(std::size_t first, std::size_t size) const {
  bool usable = kernels::row_kernels().all_ordinary(&rows.estimate[first], &rows.se[first], size);
  const double* covariates = rows.covariates.data() + first * levels.size();
  usable &= levels.empty() || kernels::row_kernels().all_bounded(covariates, size * levels.size());
  for (std::size_t k = 0; k < levels.size(); ++k) {
    for (std::size_t i = 0; levels[k] > 0 && i < size; ++i) {
      usable &= is_good_covariate(levels[k], covariates[i * levels.size() + k]);
    }
  }
  const auto is_code = [&](std::int32_t code) {
    return code >= 0 && std::cmp_less(code, group_labels);
  };
  return usable && all_in(rows.group, first, size, is_code) &&
         all_in(rows.df, first, size, [](double df) { return df > 0; }) &&
         all_in(weights, first, size, [](double w) { return w > 0 && w <= kLargestValue; });
}

bool RowRule::all_usable() const {
  for (std::size_t first = 0; first < rows.estimate.size(); first += kRowsAtOnce) {
    if (!all_usable(first, std::min(kRowsAtOnce, rows.estimate.size() - first))) return false;
  }
  return true;
}

std::optional<Fault> RowRule::first_fault() const {
  for (std::size_t first = 0; first < rows.estimate.size(); first += kRowsAtOnce) {
    const std::size_t size = std::min(kRowsAtOnce, rows.estimate.size() - first);
    if (all_usable(first, size)) continue;
    for (std::size_t row = first; row < first + size; ++row) {
      if (auto found = fault(row)) return found;
    }
  }
  return std::nullopt;
}

void RowRule::require_good(std::string_view estimate, std::string_view se) const {
  const std::optional<Fault> found = first_fault();
  if (!found) return;
  std::string name(found->column);
  if (name == "estimate") name = estimate;
  if (name == "se") name = se;
  if (name == "covariates") name += "' column " + std::to_string(found->covariate);
  throw std::invalid_argument(name + " " + std::string(found->rule) + "; row " +
                              std::to_string(found->row) + " is " + number_text(found->value));
}

void RowRule::classify(std::span<Use> uses) const {
  std::ranges::fill(uses, Use::kUsable);
  for (std::size_t first = 0; first < uses.size(); first += kRowsAtOnce) {
    const std::size_t size = std::min(kRowsAtOnce, uses.size() - first);
    if (all_usable(first, size)) continue;
    for (std::size_t row = first; row < first + size; ++row) uses[row] = use(row);
  }
}

}  // namespace empbayes
