// A block of one group's rows, with what each column's own model says of its cells.
#pragma once

#include <cmath>
#include <memory>
#include <span>

#include "joint/definition.hpp"
#include "model/row_preparer.hpp"

namespace empbayes::joint {

struct Cell {
  double estimate, se;  // as the column's model takes them; se is infinite if the cell is missing
  double mean = 0, variance = 0, extra = 0;  // of the prior that the column has alone
  double log_se = 0;        // of its se, or a guess at it, over the typical one; within limits
  bool own_log_se = false;  // else it is a guess

  bool usable() const { return se > 0 && se < HUGE_VAL; }
};

class Cells {
 public:
  // Up to kBlockRows rows. `rows` and `indexes` must outlive this.
  Cells(const GroupPrior& prior, const JointRows& rows, std::span<const std::size_t> indexes);

  std::size_t size() const { return indexes.size(); }
  const Cell& at(std::size_t i, std::size_t j) const { return cells_[j * size() + i]; }
  // For the engine of the column's model, once its estimate and se are set.
  const Block& block(std::size_t j) const { return blocks_[j]; }
  bool has_se(std::size_t i, std::size_t j) const;
  // The mean log_se over the row's other cells that have their own, or 0.
  double log_se_beside(std::size_t i, std::size_t j) const;

  const JointRows& rows;
  std::span<const std::size_t> indexes;

 private:
  void ask_model(const Model& model, const Frame& frame, std::size_t j, const Vector& covariates);

  std::vector<Cell> cells_;
  std::vector<Block> blocks_;
  std::vector<std::unique_ptr<Workspace>> rooms_;
};

}  // namespace empbayes::joint
