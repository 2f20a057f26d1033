// Steps on many rows whose cost in NumPy is mostly cache misses and wrong branches.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace empbayes {

// The stable order of `codes`, by counting. Time and memory grow with the range of the codes.
void order_by_code(std::span<const std::int64_t> codes, std::span<std::int64_t> order);

// A column that may lie within a matrix, or repeat one value.
struct StridedColumn {
  const char* first;
  std::ptrdiff_t stride;  // in bytes
};

// Writes each column's values at `order`, one column after another.
void gather_columns(std::span<const StridedColumn> columns, std::span<const std::int64_t> order,
                    double* gathered, int threads);

// For each of `values`, how many of `sorted` are at most that.
void count_at_most(std::span<const double> sorted, std::span<const double> values,
                   std::int64_t* counts, int threads);

// Walks up through the ends of intervals, whose lower and upper ends are each sorted. For some of
// the values it lists four numbers: the value, the ends at most it, the ends at it, and the
// intervals that are still open. These are every tie, and about `density` for each sqrt(open)
// values.
std::vector<double> tally_ends(std::span<const double> lower, std::span<const double> upper,
                               double density);

}  // namespace empbayes
