// Modified Gram-Schmidt in many groups of rows at once: the inner loop of least squares by group.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace empbayes {

// `columns` holds columns of offsets.back() rows, end to end. In each group, the first `pivots`
// become orthonormal and the rest become their residuals on those. A column that the earlier pivots
// explain to rounding becomes exactly 0. Each group's rank goes to `rank`, and the last pivot's row
// of the triangular factor, from its diagonal on, to `last_row`.
void orthogonalise(std::span<double> columns, std::span<const std::int64_t> offsets,
                   std::size_t pivots, std::span<double> rank, std::span<double> last_row,
                   int threads);

}  // namespace empbayes
