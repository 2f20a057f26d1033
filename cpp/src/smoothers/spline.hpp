// The default moments, for many groups at once: passes over rows, and the updates between them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "smoothers/spline_sums.hpp"

namespace empbayes::spline {

inline constexpr double kLeastCutoff = 5;

// Every group's `Fit`, as flat arrays. A curve is 4 numbers a piece, padded to one size.
struct Fits {
  std::span<const std::int64_t> pieces;
  std::span<const std::int64_t> first_node;  // where each group's sums start, and their total
  std::span<const double> low;
  std::span<const double> high;
  std::span<double> mean;
  std::span<double> log_variance;
  std::span<double> error;  // the variance of m at each knot, padded likewise
  std::span<double> cutoff;
  std::span<bool> settled;  // such a group is left alone

  std::size_t groups() const { return pieces.size(); }
  Fit operator[](std::size_t group) const;
};

// Row g of `largest` (groups × depth) becomes group g's largest values, padded with −infinity.
void find_largest(std::span<const double> values, std::span<const std::int64_t> offsets,
                  std::span<double> largest);

struct PassResult {
  std::span<NodeSums> nodes;    // zeros on entry
  std::span<double> extremes;   // groups × 2 × depth: `Tally::above` and `below`
  std::span<double> precision;  // per row and zeros on entry, or empty
  std::span<double> residual;
};

void sum_rows(const Fits& fits, const Rows& rows, std::span<const std::int64_t> offsets,
              const PassResult& result, int threads);

// Adds rows × width `columns` to nodes × width `sums`. `offsets` starts at group `first`.
void sum_columns(const Fits& fits, std::size_t first, std::span<const std::int64_t> offsets,
                 std::span<const double> x, std::span<const double> columns,
                 std::span<double> sums);

enum class ScaleFit : std::uint8_t { none, constant, spline };

// Every group's `Covariates`, one after another.
struct Regressions {
  std::span<const double> node_sums;
  std::span<const double> inverse;
  std::span<const double> rank;
  std::span<double> step;
  std::span<double> variance;
};

// Changes `fits` in place. `ordinary` is each group's largest standardised residual that cannot be
// an outlier.
void update(const Fits& fits, std::span<const NodeSums> nodes, std::span<const double> ordinary,
            const Regressions& regressions, ScaleFit scale, int threads);

}  // namespace empbayes::spline
