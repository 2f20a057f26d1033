// The posterior of a block of rows.
//
// A row's theta is drawn from a mixture of normals. No data tell zeros from small effects, so in a
// fixed share of the sparse block the zeros are narrow normals about 0. Each cell is then, with a
// chance of its own, replaced by a draw from its posterior under the prior that its column has
// alone: a term of that posterior is picked, and the cell keeps its standard score within it.
// Each term of a column that has a scale is taken back to natural units, as a normal.
#pragma once

#include <array>
#include <span>

#include "joint/tiles.hpp"

namespace empbayes::joint {

inline constexpr double kNearZeroShare = 0.2;  // well over the 5% that an interval may leave out

struct Sides {
  double below, at, above;  // the chances, about 0
};

class Law {
 public:
  // Only with `covariances` can it give what concerns two columns at once.
  Law(const GroupPrior& prior, const Mixture& mixture, const Cells& cells, const Tiles& tiles,
      bool covariances);

  const Cells& cells() const { return cells_; }
  // The log of the odds that the row's values give to a cell's being alone.
  double log_evidence(std::size_t i, std::size_t j) const { return alone(i, j).log_evidence; }

  Normal moments(std::size_t i, std::size_t j) const;
  // One for each row.
  std::vector<Sides> sides(std::size_t j) const;
  void covariance(std::size_t i, double* out) const;
  // The law of weights' theta: exact for one column. For more, the lead cell, whose replacement
  // matters most, keeps its terms. The ways in which the others are replaced become one normal for
  // each component, which keeps the mean and the variance.
  std::vector<Normal> contrast(std::size_t i, std::span<const double> weights) const;
  std::vector<Normal> marginal(std::size_t i, std::size_t j) const;
  // Each draw takes 1 + d uniforms and d normals.
  void sample(std::size_t i, std::size_t draws, const double* uniform, const double* normal,
              double* theta) const;

 private:
  struct Alone {
    double chance = 0, log_evidence = 0, mean = 0, variance = 0;
  };

  // A weighted sum of cells, and its covariance with the lead cell.
  struct Part {
    double weight = 0, mean = 0, variance = 0, with_lead = 0;
  };

  // Components are numbered as in the kernels: the normals, 0, and then each slab in each column.
  // The sparse ones then come again, with near zeros.
  double weight(std::size_t i, std::size_t k) const;
  double near_zero_variance(std::size_t i, std::size_t j) const;
  Normal on_scale(std::size_t i, std::size_t k, std::size_t j) const;
  bool is_scaled(std::size_t j) const {
    return !prior_.scales.empty() && prior_.scales[j].active();
  }
  Normal natural(std::size_t j, const Normal& term) const {
    return is_scaled(j) ? prior_.scales[j].natural(term) : term;
  }
  Normal component(std::size_t i, std::size_t k, std::size_t j) const;
  double component_covariance(std::size_t i, std::size_t k, std::size_t j, std::size_t l) const;
  // Calls visit(Normal) on the terms of a cell that is not replaced.
  template <class Visit>
  void for_each_term(std::size_t i, std::size_t j, const Visit& visit) const;
  double read(std::size_t i, std::size_t position) const {
    return values_.data()[((i >> lane_bits_) * stride_ << lane_bits_) + (position << lane_bits_) +
                          (i & ((std::size_t{1} << lane_bits_) - 1))];
  }

  const Alone& alone(std::size_t i, std::size_t j) const { return alone_[j * cells_.size() + i]; }
  void weigh_alone(std::size_t j);
  Block block_alone(std::size_t j) const;
  const std::vector<Normal>& terms_alone(std::size_t i, std::size_t j) const;
  double mean_sd_alone(std::size_t i, std::size_t j) const;  // of those terms
  // The sum over all cells but the lead: if none is replaced, and with the chance that some are.
  std::array<Part, 2> others(std::size_t i, std::size_t k, std::size_t lead,
                             std::span<const double> weights, double replaced) const;
  // By how much replacement stretches the part of a cell that moves with the others, less 1.
  double stretch(std::size_t i, std::size_t k, std::size_t j) const;

  const GroupPrior& prior_;
  const Cells& cells_;
  const Tiles& tiles_;
  std::size_t d_, normals_, sparse_, components_, lane_bits_;
  std::size_t means_, variances_, left_out_, covariances_, stride_;  // positions in a tile
  Lanes values_;
  std::vector<Alone> alone_;
  Vector estimate_alone_, se_alone_;  // less the error that the other cells predict
  mutable std::vector<std::vector<std::vector<Normal>>> terms_;  // by column, on first use
};

}  // namespace empbayes::joint
