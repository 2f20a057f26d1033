// Reading and checking the caller's matrices.
#pragma once

#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "empbayes/joint.hpp"
#include "empbayes/limits.hpp"

namespace empbayes::joint {

using Indexes = std::vector<std::size_t>;

inline std::size_t row_count(const JointRows& rows) { return rows.estimate.size() / rows.columns; }

inline double se_at(const JointRows& rows, std::size_t row, std::size_t j) {
  const std::size_t cell = row * rows.columns + j;
  return rows.se.empty() ? std::sqrt(rows.error_cov[cell * rows.columns + j]) : rows.se[cell];
}

// Whether the cell is neither missing, exact nor uninformative.
inline bool is_usable(const JointRows& rows, std::size_t row, std::size_t j) {
  const double se = se_at(rows, row, j);
  return !std::isnan(rows.estimate[row * rows.columns + j]) && se >= kSmallestSe &&
         se <= kLargestValue;
}

// From error_cov; 0 unless both cells are usable.
double own_correlation(const JointRows& rows, std::size_t row, std::size_t i, std::size_t j);

// For each group, the rows that have it and all their covariates.
std::vector<Indexes> rows_by_group(const JointRows& rows, std::size_t groups);

// These throw std::invalid_argument, naming the fault.
void require_good(const JointRows& rows, std::span<const std::string> names,
                  std::span<const std::size_t> levels, std::size_t group_labels, bool new_levels);
void require_correlation(std::span<const double> matrix, std::size_t d);

// Whether it is symmetric, and positive definite once `ridge` is added to its diagonal.
bool is_definite(const double* matrix, std::size_t d, double ridge = 0.0);

}  // namespace empbayes::joint
