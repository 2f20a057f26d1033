#include "model/row_preparer.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "empbayes/limits.hpp"
#include "kernels/rows.hpp"
#include "support/require.hpp"

namespace empbayes {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr NoisePrior kNoNoisePrior{};
constexpr std::int32_t kOneGroup[kBlockRows] = {};
// A break is often a fitted row's own log se, which another library's log may round differently.
constexpr double kBreakSlack = 1e-12;

// The last serves groups that had no usable row.
std::vector<Prior> with_flat_prior(std::vector<Prior> priors) {
  priors.emplace_back();
  return priors;
}

double within_limits(double se) {
  if (se < kSmallestSe) return 0.0;
  return se > kLargestValue ? HUGE_VAL : se;
}

[[noreturn]] void refuse(std::string_view rule, std::size_t row, double value) {
  throw std::invalid_argument(std::string(rule) + "; row " + std::to_string(row) + " is " +
                              number_text(value));
}

}  // namespace

RowPreparer::RowPreparer(Parameters parameters)
    : parameters_(validated(std::move(parameters))),
      moments_(parameters_.moments),
      engine_(with_flat_prior(parameters_.priors), parameters_.arcsine),
      flat_prior_(static_cast<std::int32_t>(parameters_.priors.size())) {}

void RowPreparer::require_lengths(const Rows& rows) const {
  const std::size_t size = rows.estimate.size();
  require_size("se", rows.se.size(), size);
  require_size("covariates", rows.covariates.size(), size * parameters_.levels.size());
  require_size("group", rows.group.size(), parameters_.group_labels > 0 ? size : 0);
  if (!rows.df.empty()) require_size("df", rows.df.size(), size);
}

void RowPreparer::require_good(const Rows& rows) const {
  const std::size_t columns = parameters_.levels.size();
  for (std::size_t row = 0; row < rows.estimate.size(); ++row) {
    switch (status_of(rows, row)) {
      case Status::kOk:
      case Status::kMissing:
        break;
      case Status::kBadEstimate:
        refuse("estimate must be finite and at most 1e60 in size", row, rows.estimate[row]);
      case Status::kBadSe:
        refuse("se must not be negative", row, rows.se[row]);
      case Status::kBadGroup:
        refuse("group must be a code that the model has", row, rows.group[row]);
      case Status::kBadDf:
        refuse("df must be positive", row, rows.df[row]);
      case Status::kBadCovariate: {
        const double* values = rows.covariates.data() + row * columns;
        std::size_t column = 0;
        while (std::isnan(values[column]) || is_good_covariate(column, values[column])) ++column;
        refuse("covariates' column " + std::to_string(column) + " must be " +
                   (parameters_.levels[column] > 0 ? "a code of its category" : "finite"),
               row, values[column]);
      }
    }
  }
}

bool RowPreparer::is_good_covariate(std::size_t column, double value) const {
  const auto levels = static_cast<double>(parameters_.levels[column]);
  if (levels == 0) return std::abs(value) <= kLargestValue;
  return value >= 0 && value < levels && value == static_cast<double>(std::int64_t(value));
}

bool RowPreparer::is_fitted(std::int32_t group) const {
  return group >= 0 && static_cast<std::size_t>(group) < parameters_.groups();
}

// A bad value counts for more than a missing one beside it.
Status RowPreparer::status_of(const Rows& rows, std::size_t row) const {
  if (std::abs(rows.estimate[row]) > kLargestValue) return Status::kBadEstimate;
  if (rows.se[row] < 0) return Status::kBadSe;
  bool missing = std::isnan(rows.estimate[row]) || std::isnan(rows.se[row]);
  const std::size_t columns = parameters_.levels.size();
  for (std::size_t column = 0; column < columns; ++column) {
    const double value = rows.covariates[row * columns + column];
    if (is_good_covariate(column, value)) continue;
    if (!std::isnan(value)) return Status::kBadCovariate;
    missing = true;
  }
  if (!rows.group.empty()) {
    const std::int32_t group = rows.group[row];
    if (group < kMissingGroup || std::cmp_greater_equal(group, parameters_.group_labels)) {
      return Status::kBadGroup;
    }
    missing |= group == kMissingGroup;
  }
  if (!rows.df.empty()) {
    if (rows.df[row] <= 0) return Status::kBadDf;
    missing |= std::isnan(rows.df[row]);
  }
  return missing ? Status::kMissing : Status::kOk;
}

const NoisePrior& RowPreparer::noise_of(const Rows& rows, std::size_t row) const {
  const std::int32_t group = rows.group.empty() ? 0 : rows.group[row];
  return parameters_.noise.empty() || !is_fitted(group) ? kNoNoisePrior : parameters_.noise[group];
}

double RowPreparer::moments_se(const Rows& rows, std::size_t row) const {
  const double se = within_limits(rows.se[row]);
  if (rows.df.empty() || !(rows.df[row] > 0)) return se;
  return within_limits(moderated_se(noise_of(rows, row), se, rows.df[row]));
}

// Whether the engine can read the caller's own columns.
bool RowPreparer::all_ordinary(const Rows& rows, std::size_t first, std::size_t size) const {
  if (!rows.df.empty()) return false;
  bool ordinary = kernels::row_kernels().all_ordinary(&rows.estimate[first], &rows.se[first], size);
  const std::size_t columns = parameters_.levels.size();
  if (columns == 0 && rows.group.empty()) return ordinary;
  for (std::size_t row = first; row < first + size; ++row) {
    ordinary &= rows.group.empty() || is_fitted(rows.group[row]);
    for (std::size_t column = 0; column < columns; ++column) {
      ordinary &= is_good_covariate(column, rows.covariates[row * columns + column]);
    }
  }
  return ordinary;
}

void RowPreparer::clean(const Rows& rows, std::size_t first, std::size_t size,
                        Workspace& room) const {
  for (std::size_t i = 0; i < size; ++i) {
    const std::size_t row = first + i;
    room.status[i] = status_of(rows, row);
    const bool usable = room.status[i] == Status::kOk;
    room.unusable += usable ? 0 : 1;
    room.estimate[i] = usable ? rows.estimate[row] : kNaN;
    room.se[i] = room.moderated_se[i] = usable ? moments_se(rows, row) : 1.0;
    const std::int32_t group = rows.group.empty() ? 0 : rows.group[row];
    room.group[i] = is_fitted(group) ? group : 0;
  }
}

void RowPreparer::pick_bins(const MomentInputs& rows, std::int32_t* prior) const {
  const std::size_t bins = parameters_.bins();
  double log_se[kBlockRows];
  kernels::row_kernels().log_se(rows.se, rows.size, log_se);
  for (std::size_t i = 0; i < rows.size; ++i) {
    const double* breaks = parameters_.bin_breaks.data() + rows.group[i] * (bins - 1);
    const auto bin = std::upper_bound(breaks, breaks + bins - 1, log_se[i] + kBreakSlack) - breaks;
    prior[i] = static_cast<std::int32_t>(rows.group[i] * bins + bin);
  }
}

Block RowPreparer::prepare(const Rows& rows, std::size_t first, std::size_t size,
                           Workspace& room) const {
  const std::size_t columns = parameters_.levels.size();
  MomentInputs inputs{size, &rows.se[first], rows.covariates.data() + first * columns, columns,
                      rows.group.empty() ? kOneGroup : &rows.group[first]};
  room.unusable = 0;
  const bool ordinary = all_ordinary(rows, first, size);
  if (!ordinary) {
    clean(rows, first, size, room);
    inputs.se = room.moderated_se;
    inputs.group = room.group;
  }
  moments_.evaluate(inputs, room.m, room.s, room.extra);
  const std::int32_t* prior = inputs.group;
  if (!parameters_.bin_breaks.empty()) {
    pick_bins(inputs, room.prior);
    prior = room.prior;
  }
  if (ordinary) return {size, &rows.estimate[first], inputs.se, room.m, room.s, room.extra, prior};

  for (std::size_t i = 0; i < size; ++i) {
    const std::size_t row = first + i;
    room.prior[i] = prior[i];
    if (room.status[i] != Status::kOk) {
      room.m[i] = room.s[i] = room.extra[i] = kNaN;
    } else if (!rows.group.empty() && !is_fitted(rows.group[row])) {
      room.prior[i] = flat_prior_;
      room.m[i] = room.extra[i] = 0.0;
      room.s[i] = 1.0;
    } else if (!rows.df.empty() && !parameters_.priors[prior[i]].weights.empty()) {
      room.se[i] = within_limits(effective_se(noise_of(rows, row), room.estimate[i],
                                              within_limits(rows.se[row]), rows.df[row]));
    }
  }
  return {size, room.estimate, room.se, room.m, room.s, room.extra, room.prior};
}

}  // namespace empbayes
