#include "support/orthogonalise.hpp"

#include <Eigen/Core>
#include <algorithm>

#include "support/parallel.hpp"

namespace empbayes {
namespace {

using Columns = Eigen::Map<Eigen::MatrixXd, 0, Eigen::OuterStride<>>;

constexpr double kRounding = 1e-11;
constexpr std::size_t kGroupsPerTask = 256;

// Returns the rank.
int orthogonalise_group(Columns block, Eigen::Index pivots, double* last_row) {
  int rank = 0;
  for (Eigen::Index c = 0; c < block.cols(); ++c) {
    auto column = block.col(c);
    const double size = column.norm();
    double loading = 0;
    for (Eigen::Index p = 0; p < std::min(c, pivots); ++p) {
      loading = block.col(p).dot(column);
      column -= loading * block.col(p);
    }
    double left = column.norm();
    if (left <= kRounding * size) {
      column.setZero();
      left = 0;
    } else if (c < pivots) {
      column *= 1 / left;
      ++rank;
    }
    if (c >= pivots - 1) last_row[c - pivots + 1] = c < pivots ? left : loading;
    if (c % 16 == 15) check_interrupt();
  }
  return rank;
}

}  // namespace

void orthogonalise(std::span<double> columns, std::span<const std::int64_t> offsets,
                   std::size_t pivots, std::span<double> rank, std::span<double> last_row,
                   int threads) {
  const std::size_t groups = rank.size();
  const std::size_t width = last_row.size() / groups;
  const auto count = static_cast<Eigen::Index>(pivots + width - 1);
  const Eigen::OuterStride<> stride(offsets.back());
  parallel_for((groups + kGroupsPerTask - 1) / kGroupsPerTask, threads, [&](std::size_t task) {
    const std::size_t end = std::min(groups, (task + 1) * kGroupsPerTask);
    for (std::size_t g = task * kGroupsPerTask; g < end; ++g) {
      const Columns block(columns.data() + offsets[g], offsets[g + 1] - offsets[g], count, stride);
      rank[g] = orthogonalise_group(block, static_cast<Eigen::Index>(pivots), &last_row[g * width]);
    }
  });
}

}  // namespace empbayes
