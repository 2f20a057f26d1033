// A few rows as points, by column, so that loops over them are vectorised and their steps overlap.
#pragma once

#include <algorithm>
#include <cstddef>

#include "fit/curve.hpp"
#include "fit/points.hpp"

namespace empbayes::fitting {

inline constexpr std::size_t kBlockPoints = 256;
using BlockColumn = double[kBlockPoints];

// As std::clamp, but by value, which compilers vectorise.
inline double held(double value, double low, double high) {
  value = value > low ? value : low;
  return value < high ? value : high;
}

// The columns are Point's fields.
struct PointBlock {
  // The optional columns start with a Point's defaults.
  explicit PointBlock(std::size_t most_rows) {
    for (double* column : {log_se, null_z, mean_index, zero_index, per_df, edge, events, trials,
                           offset, null_offset}) {
      std::fill_n(column, most_rows, 0.0);
    }
    std::fill_n(null_factor, most_rows, 1.0);
  }

  Point::Count count(std::size_t i) const {
    return {events[i], trials[i], offset[i], null_offset[i]};
  }

  void append_to(Points& points) const {
    for (std::size_t i = 0; i < size; ++i) {
      points.push_back({weight[i], y[i], log_se[i], 0.0, null_z[i], x[i], mean_index[i],
                        zero_index[i], per_df[i], edge[i], 0.0, 0.0, null_factor[i], count(i)});
    }
  }

  std::size_t size = 0;
  bool has_indexes = false;
  BlockColumn weight, y, log_se, null_z, x, mean_index, zero_index, per_df, edge, null_factor;
  BlockColumn events, trials, offset, null_offset;
  BlockColumn se;                   // of the noise
  Axis::Place place[kBlockPoints];  // of x, on the grid's axis
};

}  // namespace empbayes::fitting
