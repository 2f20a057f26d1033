// A sum over rows, split over threads in a way that does not depend on their number.
#pragma once

#include <bit>
#include <vector>

#include "npmle/problem.hpp"
#include "support/parallel.hpp"

namespace empbayes::solver {

// summarise(block) for blocks of at least `least` rows, merged in order.
auto sum_blocks(const Observations& rows, std::size_t least, int threads, const auto& summarise) {
  constexpr std::size_t kMostBlocks = 32;
  const std::size_t count =
      std::bit_floor(std::clamp<std::size_t>(rows.size() / least, 1, kMostBlocks));
  std::vector<decltype(summarise(rows))> parts(count);
  parallel_for(count, threads, [&](std::size_t k) {
    parts[k] = summarise(rows.slice(rows.size() * k / count, rows.size() * (k + 1) / count));
  });
  for (std::size_t k = 1; k < count; ++k) parts[0].merge(parts[k]);
  return std::move(parts[0]);
}

}  // namespace empbayes::solver
