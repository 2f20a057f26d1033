// Summaries of any number of rows, block by block and in parallel. Python and C++ both come here.
#pragma once

#include <cstddef>
#include <span>

#include "empbayes/rows.hpp"
#include "empbayes/sets.hpp"
#include "model/row_preparer.hpp"

namespace empbayes {

// A view of a preparer and rows. Arguments hold one value or one per row; outputs, one per row.
class Scoring {
 public:
  using In = std::span<const double>;

  Scoring(const RowPreparer& preparer, const Rows& rows, int threads);

  std::size_t size() const { return rows_.estimate.size(); }

  // The same rows as if their estimates had not been seen: every summary is then the prior's.
  Scoring unseen() const;

  // Returns how many rows were missing or bad.
  std::size_t write(const Outputs& outputs, double level = ScoreOptions{}.level) const;
  void prior_moments(double* m, double* s, double* extra) const;
  void evaluate(Summary summary, In argument, double* out) const;
  void tails(In t, double* below, double* at, double* above) const;
  void partial_means(In t, double* shortfall, double* excess) const;
  // `draws` values per row. With `from_prior`, as if the estimates had not been seen.
  void sample(std::size_t draws, In uniform, In normal, bool from_prior, double* theta) const;
  Sets level_sets(SetKind kind, double level) const;
  void expected_region_length(double level, double* length) const;

 private:
  template <class Work>
  void for_each(std::size_t task_rows, const Work& work) const;
  template <class Work>
  void for_each_at(In argument, const char* name, const Work& work) const;

  const RowPreparer& preparer_;
  const BackTransformer& engine_;
  Rows rows_;
  int threads_;
  bool unseen_ = false;
};

// Throws unless each is NaN or from 0 to 1.
void require_probabilities(std::span<const double> q);

// Each row's mean of the lfsr that are no larger than its own. NaN stays NaN and counts for
// nothing.
void svalues(std::span<const double> lfsr, double* out);

}  // namespace empbayes
