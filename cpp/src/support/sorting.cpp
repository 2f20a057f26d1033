#include "support/sorting.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <vector>

#include "model/blocks.hpp"

namespace empbayes {

void order_by_code(std::span<const std::int64_t> codes, std::span<std::int64_t> order) {
  if (codes.empty()) return;
  const auto [least, most] = std::ranges::minmax(codes);
  std::vector<std::size_t> next(static_cast<std::size_t>(most - least) + 1);
  for (const std::int64_t code : codes) ++next[code - least];
  std::exclusive_scan(next.begin(), next.end(), next.begin(), std::size_t{0});
  for (std::size_t row = 0; row < codes.size(); ++row) {
    order[next[codes[row] - least]++] = static_cast<std::int64_t>(row);
  }
}

// A block at a time, so that the columns of one matrix share the cache lines of their rows.
void gather_columns(std::span<const StridedColumn> columns, std::span<const std::int64_t> order,
                    double* gathered, int threads) {
  for_each_block(order.size(), 4 * kCheapTask, threads, [&](std::size_t first, std::size_t size) {
    double* to = gathered;
    for (const auto [from, stride] : columns) {
      for (std::size_t i = first; i < first + size; ++i) {
        std::memcpy(to + i, from + order[i] * stride, sizeof(double));
      }
      to += order.size();
    }
  });
}

// A binary search without branches, one level at a time so that the rows' loads overlap.
void count_at_most(std::span<const double> sorted, std::span<const double> values,
                   std::int64_t* counts, int threads) {
  for_each_block(values.size(), kCheapTask, threads, [&](std::size_t first, std::size_t size) {
    std::fill_n(counts + first, size, 0);
    for (auto left = static_cast<std::int64_t>(sorted.size()) + 1; left > 1; left -= left / 2) {
      const std::int64_t half = left / 2;
      for (std::size_t i = first; i < first + size; ++i) {
        counts[i] += half * static_cast<std::int64_t>(sorted[counts[i] + half - 1] <= values[i]);
      }
    }
  });
}

std::vector<double> tally_ends(std::span<const double> lower, std::span<const double> upper,
                               double density) {
  std::vector<double> tallies;
  double steps = 0.0, next_step = 0.0;
  for (std::size_t opened = 0, closed = 0; closed < upper.size();) {
    const std::size_t before = opened + closed;
    const bool opens = opened < lower.size() && lower[opened] <= upper[closed];
    const double value = opens ? lower[opened++] : upper[closed++];
    while (opened < lower.size() && lower[opened] == value) ++opened;
    while (closed < upper.size() && upper[closed] == value) ++closed;
    const auto passed = static_cast<double>(opened + closed);
    const double tied = passed - static_cast<double>(before);
    const double open = static_cast<double>(opened) - static_cast<double>(closed);
    steps += open > density * density ? density / std::sqrt(open) : 1.0;
    if (steps < next_step && tied == 1) continue;
    next_step = std::floor(steps) + 1;
    tallies.insert(tallies.end(), {value, passed, tied, open});
  }
  return tallies;
}

}  // namespace empbayes
