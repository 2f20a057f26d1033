// Smooth functions of the one input that the moments depend on.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

namespace empbayes::fitting {

inline constexpr std::size_t kMostPieces = 12;

// Equal pieces from `low` to `high`. Outside them every curve is constant.
struct Axis {
  double low = 0.0, high = 0.0;
  double mean = 0.0, sd = 0.0;  // over the informative rows
  std::size_t pieces = 1;

  struct Place {
    std::size_t node;  // the first of the piece's three
    double weight[3];
  };

  std::size_t nodes() const { return 2 * pieces + 1; }
  double at_node(std::size_t node) const { return low + (high - low) * node / (2.0 * pieces); }

  Place place(double x) const {
    const auto count = static_cast<int>(pieces);  // conversions of signed numbers are quicker
    const double share = std::min(std::max(0.0, (x - low) / (high - low)), 1.0);
    const double along = high > low ? share * count : 0.0;
    const int piece = std::min(static_cast<int>(along), count - 1);
    const double t = along - piece;
    return {static_cast<std::size_t>(2 * piece),
            {(2 * t - 1) * (t - 1), 4 * t * (1 - t), t * (2 * t - 1)}};
  }
};

// A quadratic on each piece, by its values at the pieces' ends and middles.
struct Curve {
  std::array<double, 2 * kMostPieces + 1> values{};

  double at(const Axis::Place& place) const {
    const double* value = values.data() + place.node;
    // In differences, so that a high level costs no digits.
    return value[1] + place.weight[0] * (value[0] - value[1]) +
           place.weight[2] * (value[2] - value[1]);
  }

  void add(double factor, const Curve& other) {
    for (std::size_t node = 0; node < values.size(); ++node) {
      values[node] += factor * other.values[node];
    }
  }

  static Curve constant(double value) {
    Curve curve;
    curve.values.fill(value);
    return curve;
  }
};

}  // namespace empbayes::fitting
