// The law of the estimate under a prior, and where a quadrature over it must look.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "posterior/arranged_prior.hpp"
#include "posterior/expansion.hpp"

namespace empbayes::posterior {

// A row without its estimate.
struct Setting {
  double se, m, s, extra;
};

// Rows that differ in their estimates alone.
class SettingRows {
 public:
  SettingRows(const Setting& setting, std::span<const double> estimates);
  const kernels::PriorRows& rows() const { return rows_; }

 private:
  std::vector<double> columns_;
  kernels::PriorRows rows_;
};

// One term per component of the prior, the null mass included.
std::vector<Term> marginal_terms(const ArrangedPrior& prior, const Setting& setting);

struct Pick {
  std::size_t index;
  double factor;  // how many times it counts
};

// About `most` items that stand in for all, drawn systematically by weight; all, if they are few.
std::vector<Pick> representatives(const std::vector<double>& weights, std::size_t most);

struct Stretch {
  double low, high, factor;
};

// Intervals, in increasing order, that hold all but `lost` of the terms' mass. None is wider than
// 2.5 sd of a term that reaches it.
std::vector<Stretch> cover(const std::vector<Term>& terms, double lost);

// A prior with nearly the same law in this setting (to about 1e-4 of its density) and, where
// components crowd within their common scale, far fewer of them.
Prior coarsen(const ArrangedPrior& prior, const Setting& setting);

}  // namespace empbayes::posterior
