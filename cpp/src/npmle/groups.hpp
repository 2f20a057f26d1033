// Many problems in step, so that one pass over the rows serves every group.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "npmle/solver.hpp"

namespace empbayes::solver {

// Group g is rows offsets[g] to offsets[g + 1] - 1.
struct GroupedRows {
  Observations rows;
  std::span<const std::int64_t> offsets;

  [[nodiscard]] std::size_t groups() const { return offsets.size() - 1; }
  [[nodiscard]] Observations group(std::size_t g) const {
    return rows.slice(static_cast<std::size_t>(offsets[g]),
                      static_cast<std::size_t>(offsets[g + 1]));
  }
};

struct GroupSums {
  std::vector<PassSums> groups;

  void merge(const GroupSums& other);
  void fields(auto&& visit) { visit(groups); }
};

struct GroupPass {
  std::vector<Pass> groups;

  [[nodiscard]] GroupSums run(const GroupedRows& rows, int threads) const;
  void fields(auto&& visit) { visit(groups); }
};

struct GroupSolver {
  std::vector<Solver> groups;

  [[nodiscard]] bool done() const;
  [[nodiscard]] GroupPass pass() const;
  void absorb(const GroupSums& sums, int threads);
};

}  // namespace empbayes::solver
