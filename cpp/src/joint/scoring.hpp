// Summaries of any number of rows, block by block and in parallel. Python and C++ both come here.
#pragma once

#include <functional>
#include <span>

#include "joint/law.hpp"
#include "joint/rows.hpp"
#include "posterior/engine.hpp"

namespace empbayes::joint {

// One scalar law for each row of a block, as priors of rows with no estimate, so that the engine
// gives every summary of them.
class ScalarLaws {
 public:
  ScalarLaws(std::size_t size, const std::function<std::vector<Normal>(std::size_t)>& terms_of);
  ScalarLaws(const ScalarLaws&) = delete;

  Engine engine;
  Block block;

 private:
  Vector zeros_, ones_, infinite_;
  std::vector<std::int32_t> codes_;
};

// A view of a model and rows, which it checks. Outputs of rows without a law are left as they are.
class Scoring {
 public:
  Scoring(const Definition& model, const JointRows& rows, int threads);

  std::size_t size() const { return row_count(rows_); }
  std::size_t columns() const { return rows_.columns; }

  // Rows without a law get NaN.
  void write(const JointOutputs& outputs, double level = ScoreOptions{}.level) const;
  // Each is (rows, draws, ...), as Law::sample takes them.
  void sample(std::size_t draws, const double* uniform, const double* normal, double* theta) const;
  // The estimate of weights' theta that the row alone gives, and its se.
  void combine(std::span<const double> weights, double* estimate, double* se) const;
  // Calls work(the laws of weights' theta, their rows) on blocks, from several threads.
  void for_each_contrast(
      std::span<const double> weights,
      const std::function<void(const ScalarLaws&, std::span<const std::size_t>)>& work) const;

 private:
  std::span<const double> correlation(std::size_t group) const;
  void for_each(bool covariances, const std::function<void(const Law&)>& work) const;

  const Definition& model_;
  JointRows rows_;
  std::shared_ptr<const StabilisedRows> stabilised_;  // if any group has scales
  int threads_;
  std::vector<Indexes> groups_;
};

}  // namespace empbayes::joint
