// What one pass over a group's rows leaves for the update of its splines.
#pragma once

#include <cstddef>
#include <span>

#include "smoothers/spline_basis.hpp"

namespace empbayes::spline {

// One group's fit so far.
struct Fit {
  double low;  // the splines span [low, high] of x, and are constant outside it
  double high;
  double cutoff;  // rows lose weight from this standardised residual, and have none from twice it
  Curve mean;
  Curve log_variance;
};

// Sums over the rows near one node. A row has weight w, residual r, variance V = s² + se²,
// reliability ρ = s² / V, and e = r / s.
struct NodeSums {
  double weight;                 // w
  double precision;              // w / V
  double heavy_precision;        // w max(w, 1) / V
  double score;                  // w r / V
  double noise;                  // w ρ² (se / s)²
  std::array<double, 5> powers;  // w ρ² e^k
};

inline constexpr std::size_t kSumsPerNode = sizeof(NodeSums) / sizeof(double);

struct Rows {
  std::span<const double> x;
  std::span<const double> estimate;  // less the covariates' part of m
  std::span<const double> se;
  std::span<const double> weights;  // empty for all ones
};

// The largest values seen, in falling order; it starts full of −infinity.
class Largest {
 public:
  explicit Largest(std::span<double> values) : values_(values) {}

  void offer(double value) {
    if (!(value > values_.back())) return;
    std::size_t place = values_.size() - 1;
    for (; place > 0 && values_[place - 1] < value; --place) values_[place] = values_[place - 1];
    values_[place] = value;
  }

 private:
  std::span<double> values_;
};

// Where a pass puts its results. The last two have one value per row, or are empty.
struct Tally {
  std::span<NodeSums> nodes;
  Largest above;                // of r / √V
  Largest below;                // of −r / √V
  std::span<double> precision;  // in the regression for m, before the row's own weight
  std::span<double> residual;
};

// Each row is shared between the two nodes beside it, so the sums are continuous in the data.
void add_rows(const Fit& fit, const Rows& rows, Tally tally);

// Adds each row of `columns` (rows × width) to `sums` (nodes × width), shared in the same way.
void add_columns(const Fit& fit, std::span<const double> x, std::span<const double> columns,
                 std::span<double> sums);

}  // namespace empbayes::spline
