// Takes the caller's rows to the engine's: checks them, moderates their standard errors, evaluates
// their moments and picks their priors.
#pragma once

#include <cstddef>
#include <cstdint>

#include "empbayes/rows.hpp"
#include "likelihood/row_rule.hpp"
#include "model/back_transformer.hpp"
#include "model/moments.hpp"
#include "model/parameters.hpp"

namespace empbayes {

// Room for one block, on the caller's stack.
struct Workspace : MomentOutputs {
  double estimate[kBlockRows];
  double se[kBlockRows];
  double moderated_se[kBlockRows];
  double left_out_m[kBlockRows], left_out_extra[kBlockRows];
  double df[kBlockRows];
  double stretch[kBlockRows];
  std::int32_t group[kBlockRows];
  std::int32_t prior[kBlockRows];
  CountRow counts[kBlockRows];
  Status status[kBlockRows];
  std::size_t unusable;  // rows whose status is not kOk
};

class RowPreparer {
 public:
  // Throws std::invalid_argument unless the parameters are valid.
  explicit RowPreparer(Parameters parameters);
  RowPreparer(const RowPreparer&) = delete;
  RowPreparer& operator=(const RowPreparer&) = delete;

  const Parameters& parameters() const { return parameters_; }
  const BackTransformer& engine() const { return engine_; }

  // Whether a category may hold kNewLevel.
  bool takes_new_levels() const { return takes_new_levels_; }

  // Throws unless every column that the model needs has one value per row.
  void require_lengths(const Rows& rows) const;
  // Throws on the first bad row, naming the argument, the row and its value.
  void require_good(const Rows& rows) const;

  // The se at which a row's moments are evaluated.
  double moments_se(const Rows& rows, std::size_t row) const;

  // Rows first to first + size - 1, bad ones as missing. It points into `rows` and `room`.
  Block prepare(const Rows& rows, std::size_t first, std::size_t size, Workspace& room) const;

 private:
  RowRule rule_for(const Rows& rows) const;
  bool is_fitted(std::int32_t group) const;
  const NoisePrior& noise_of(const Rows& rows, std::size_t row) const;
  bool all_ordinary(const Rows& rows, std::size_t first, std::size_t size) const;
  void clean(const Rows& rows, std::size_t first, std::size_t size, Workspace& room) const;
  void read_counts(const Rows& rows, std::size_t first, const MomentInputs& inputs,
                   Workspace& room) const;
  bool moderate_errors(const Rows& rows, std::size_t first, std::size_t size,
                       Workspace& room) const;
  void apply_nulls(const Block& block, Workspace& room) const;
  void evaluate_at_pooled_rates(const MomentInputs& inputs, Workspace& room) const;
  void remove_links(std::size_t size, Workspace& room) const;
  void take_normals(std::size_t size, Workspace& room) const;
  void restore_own_errors(const Rows& rows, std::size_t first, std::size_t size,
                          Workspace& room) const;
  void remove_bias(Block& block, Workspace& room) const;
  void leave_out(Block& block, Workspace& room) const;
  void settle(const Rows& rows, std::size_t first, std::size_t size, Workspace& room) const;
  void pick_bins(const MomentInputs& rows, std::int32_t* prior) const;

  Parameters parameters_;
  MomentsEvaluator moments_;
  BackTransformer engine_;
  bool takes_new_levels_;
  std::int32_t flat_prior_;
};

}  // namespace empbayes
