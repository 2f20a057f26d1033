#include "joint/rows.hpp"

#include <algorithm>

#include "fit/cholesky.hpp"
#include "likelihood/row_rule.hpp"
#include "support/parallel.hpp"
#include "support/require.hpp"

namespace empbayes::joint {
namespace {

constexpr double kRounding = 1e-6;  // allows for single precision

void require_good_cells(const JointRows& rows, std::span<const std::string> names) {
  const std::size_t d = rows.columns;
  std::vector<double> own_se(rows.se.empty() ? rows.estimate.size() : 0);
  for (std::size_t cell = 0; cell < own_se.size(); ++cell) {
    own_se[cell] = se_at(rows, cell / d, cell % d);
  }
  const RowRule rule{.rows = {.estimate = rows.estimate, .se = own_se.empty() ? rows.se : own_se}};
  if (const std::optional<Fault> fault = rule.first_fault()) {
    throw std::invalid_argument(std::string(fault->column) + " of column '" +
                                names[fault->row % d] + "' " + std::string(fault->rule) + "; row " +
                                std::to_string(fault->row / d) + " is " +
                                number_text(fault->value));
  }
}

void require_good_covariances(const JointRows& rows) {
  const std::size_t d = rows.columns;
  std::vector<double> matrix(d * d);
  for (std::size_t row = 0; row < row_count(rows); ++row) {
    bool negative = false;
    for (std::size_t i = 0; i < d; ++i) {
      negative = negative || rows.error_cov[(row * d + i) * d + i] < 0;
      for (std::size_t j = 0; j < d; ++j) {
        matrix[i * d + j] = i == j ? 1.0 : own_correlation(rows, row, i, j);
      }
    }
    if (negative || !is_definite(matrix.data(), d)) {
      throw std::invalid_argument("error_cov must be symmetric and positive definite; row " +
                                  std::to_string(row) + " is not");
    }
    check_interrupt();
  }
}

}  // namespace

double own_correlation(const JointRows& rows, std::size_t row, std::size_t i, std::size_t j) {
  if (!is_usable(rows, row, i) || !is_usable(rows, row, j)) return 0.0;
  const std::size_t d = rows.columns;
  return rows.error_cov[(row * d + i) * d + j] / (se_at(rows, row, i) * se_at(rows, row, j));
}

std::vector<Indexes> rows_by_group(const JointRows& rows, std::size_t groups) {
  const std::size_t size = row_count(rows), width = size == 0 ? 0 : rows.covariates.size() / size;
  std::vector<Indexes> found(groups);
  for (std::size_t row = 0; row < size; ++row) {
    const std::int32_t group = rows.group.empty() ? 0 : rows.group[row];
    const auto covariates = rows.covariates.subspan(row * width, width);
    if (group >= 0 && std::ranges::none_of(covariates, [](double x) { return std::isnan(x); })) {
      found[group].push_back(row);
    }
  }
  return found;
}

bool is_definite(const double* matrix, std::size_t d, double ridge) {
  fitting::Square square(d);
  for (std::size_t i = 0; i < d; ++i) {
    for (std::size_t j = i; j < d; ++j) {
      const double value = square[i][j] = matrix[i * d + j];
      const double gap = std::abs(value - matrix[j * d + i]);
      if (!(gap <= kRounding * std::max(1.0, std::abs(value)))) return false;
    }
    square[i][i] += ridge;
  }
  return fitting::Cholesky(std::move(square)).definite();
}

void require_correlation(std::span<const double> matrix, std::size_t d) {
  require_size("error_correlation", matrix.size(), d * d);
  for (std::size_t j = 0; j < d; ++j) {
    require(std::abs(matrix[j * d + j] - 1) <= kRounding,
            "error_correlation must have ones on its diagonal; got " +
                number_text(matrix[j * d + j]) + " at position " + std::to_string(j));
  }
  require(is_definite(matrix.data(), d),
          "error_correlation must be symmetric and positive definite");
}

void require_good(const JointRows& rows, std::span<const std::string> names,
                  std::span<const std::size_t> levels, std::size_t group_labels, bool new_levels) {
  const std::size_t d = names.size();
  require(rows.columns == d, "estimate must have " + std::to_string(d) + " columns; got " +
                                 std::to_string(rows.columns));
  const std::size_t size = row_count(rows);
  require_size("estimate", rows.estimate.size(), size * d);
  require_size("covariates", rows.covariates.size(), size * levels.size());
  require_size("group", rows.group.size(), group_labels > 0 ? size : 0);
  if (rows.error_cov.empty()) {
    require_size("se", rows.se.size(), size * d);
    if (!rows.error_correlation.empty()) require_correlation(rows.error_correlation, d);
  } else {
    require(rows.se.empty() && rows.error_correlation.empty(),
            "error_cov takes the place of se and error_correlation");
    require_size("error_cov", rows.error_cov.size(), size * d * d);
  }
  require_good_cells(rows, names);
  if (!rows.error_cov.empty()) require_good_covariances(rows);
  if (levels.empty() && group_labels == 0) return;
  const std::vector<double> ones(size, 1.0);
  const Rows design{
      .estimate = ones, .se = ones, .covariates = rows.covariates, .group = rows.group};
  RowRule{.rows = design, .levels = levels, .group_labels = group_labels, .new_levels = new_levels}
      .require_good();
}

}  // namespace empbayes::joint
