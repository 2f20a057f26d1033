// The solver, as a dialogue with whoever holds the rows: it asks for a pass, takes the sums, and
// asks again until the gap on the full data is small. The rows may be anywhere.
#pragma once

#include <cstdint>

#include "npmle/cells.hpp"
#include "npmle/gradient.hpp"

namespace empbayes::solver {

struct PassSums {
  Cells cells;
  GradientSums gradient;

  void merge(const PassSums& other) {
    cells.merge(other.cells);
    gradient.merge(other.gradient);
  }
  void fields(auto&& visit) { visit(cells, gradient); }
};

// What to compute on the rows. Sums of disjoint batches merge.
struct Pass {
  enum class Kind : std::uint8_t { kNone, kCompress, kGradient };
  Kind kind = Kind::kNone;
  CellShape shape;
  Domain domain;
  Atoms atoms;

  [[nodiscard]] PassSums run(const Observations& rows, int threads) const;
  void fields(auto&& visit) { visit(kind, shape, domain, atoms); }
};

struct Solution {
  Atoms atoms;
  double log_likelihood = -HUGE_VAL;  // a mean per row, as is the gap
  double gap = HUGE_VAL;
  bool converged = false;
  int passes = 0;
};

class Solver {
 public:
  // `rows` need only be roughly their number: it sets the size of the cells.
  Solver(Problem problem, double rows);

  [[nodiscard]] bool done() const { return pass_.kind == Pass::Kind::kNone; }
  [[nodiscard]] const Pass& pass() const { return pass_; }
  void absorb(const PassSums& sums);
  // The mixture with the least gap so far.
  [[nodiscard]] const Solution& solution() const { return best_; }

 private:
  void start(const Cells& cells);
  void correct(const GradientSums& exact);
  void refine_cells();

  double tol_, rows_;
  int max_passes_;
  Pass pass_;
  Points points_;
  Solution best_;
  int corrections_ = 0;  // since the rows were last compressed
};

// The whole dialogue, for rows in memory.
Solution solve(Problem problem, const Observations& rows, int threads);

}  // namespace empbayes::solver
