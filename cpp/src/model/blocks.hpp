// Cuts rows into the engine's blocks and shares them among threads.
#pragma once

#include <algorithm>
#include <cstddef>

#include "posterior/engine.hpp"
#include "support/parallel.hpp"

namespace empbayes {

// The rows a thread takes at a time: enough to repay its start.
inline constexpr std::size_t kCheapTask = 16 * kBlockRows;
inline constexpr std::size_t kCostlyTask = 2 * kBlockRows;

// Calls work(first row, size) for each block. A single task allocates nothing.
template <class Work>
void for_each_block(std::size_t rows, std::size_t task_rows, int threads, const Work& work) {
  const auto task = [&](std::size_t index) {
    const std::size_t end = std::min(rows, (index + 1) * task_rows);
    for (std::size_t first = index * task_rows; first < end; first += kBlockRows) {
      work(first, std::min(kBlockRows, end - first));
    }
  };
  if (rows <= task_rows) return task(0);
  parallel_for((rows + task_rows - 1) / task_rows, threads, task);
}

}  // namespace empbayes
