// A group's sample in blocks, by fold.
#pragma once

#include <functional>

#include "joint/em.hpp"
#include "joint/law.hpp"
#include "joint/sample.hpp"

namespace empbayes::joint {

class Folds {
 public:
  // The blocks follow `prior`, whose frames it sets. Both must outlive this.
  Folds(const Sample& sample, GroupPrior& prior, int threads);

  // Lays the rows out anew, for the prior's present trend and correlation of errors.
  void standardise(bool with_slabs);

  // Whether precise and noisy rows are orders of magnitude apart.
  bool se_are_spread() const { return se_spread_ > kWideSpread; }

  // kFolds, as a fold, is that of no row.
  Training all_but(std::size_t fold) const;
  Training only(std::size_t fold) const;

  struct Block {
    Cells cells;
    std::size_t fold;
    std::span<const double> weights;
    std::unique_ptr<Tiles> tiles;
  };

  const Sample& sample;
  GroupPrior& prior;
  int threads;
  std::vector<Block> blocks;
  Vector slabs;
  bool se_follow_estimates = false;  // in some column

 private:
  void set_scales(std::size_t j);
  void cut();
  void set_frame(std::size_t j, const std::vector<Cells>& without_se);
  void set_se_line(std::size_t j);
  void set_origin(std::size_t j);

  static constexpr double kWideSpread = 0.5;

  Indexes indexes_;
  double patience_ = 1;
  double se_spread_ = 0;  // the mean square of the log of se over the typical one
};

}  // namespace empbayes::joint
