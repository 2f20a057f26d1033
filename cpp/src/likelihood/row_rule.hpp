// The one rule for what a row may hold, and for the part that it can take in a fit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "empbayes/rows.hpp"

namespace empbayes {

// What a fit does with a row that has no fault.
enum class Use : std::uint8_t {
  kUsable,
  kMissing,
  kExact,          // se is 0
  kUninformative,  // se is infinite, or the weight is 0
};

// A value that no row may hold.
struct Fault {
  Status status;            // kBadEstimate stands for a bad weight too, which scoring never sees
  std::string_view column;  // "estimate", "se", "covariates", "group", "df" or "weights"
  std::string_view rule;    // such as "must not be negative"
  std::size_t row;
  double value;
  std::size_t covariate = 0;  // its position among them
};

// An se beyond the limits is 0 or infinite.
double within_limits(double se);

// A view of columns of agreeing lengths, and of the codes that they may hold.
struct RowRule {
  Rows rows;
  std::span<const double> weights{};      // empty for equal weights
  std::span<const std::size_t> levels{};  // per covariate: how many categories, or 0 if numeric
  std::size_t group_labels = 0;
  bool new_levels = false;  // a category may hold kNewLevel

  // A bad value counts for more than a missing one beside it, but a row without an estimate or an
  // se may have any df: a regression that fits exactly gives NaN on 0 degrees of freedom.
  std::optional<Fault> fault(std::size_t row) const;
  Use use(std::size_t row) const;
  // Whether these rows are all usable as they stand. Far quicker than asking of each.
  bool all_usable(std::size_t first, std::size_t size) const;

  bool all_usable() const;
  std::optional<Fault> first_fault() const;
  // Throws std::invalid_argument for the first fault, naming the argument, the row and its value.
  void require_good(std::string_view estimate = "estimate", std::string_view se = "se") const;
  // Writes every row's use.
  void classify(std::span<Use> uses) const;
};

}  // namespace empbayes
