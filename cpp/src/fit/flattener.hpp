// A skewed covariate enters twice: as itself, and as nearly its logarithm. A line alone would be
// set by the few rows far out, and be wrong for them and useless for the rest.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace empbayes::fitting {

// log2 u with u = 1 + (x - origin) / unit, in straight pieces between the powers of 2, and held
// outside them. The unit is negative where the long tail is the lower one.
struct Flattener {
  double origin, unit;
  std::size_t pieces;

  // None unless one side of the mean is far longer than the other.
  static std::optional<Flattener> of(double least, double mean, double most) {
    constexpr double kSkewed = 4.0, kUnitsToMean = 32.0, kMostPieces = 60.0;
    const bool upper = most - mean > mean - least;
    const double origin = upper ? least : most,
                 reach = ((upper ? most : least) - origin) / (mean - origin);
    if (!(reach > 1 + kSkewed && std::isfinite(reach))) return std::nullopt;
    const double pieces = std::min(std::ceil(std::log2(1 + kUnitsToMean * reach)), kMostPieces);
    return Flattener{origin, (mean - origin) / kUnitsToMean, static_cast<std::size_t>(pieces)};
  }

  // The x at which it is this whole number.
  double knot(std::size_t value) const { return origin + unit * (power(value) - 1); }

  // A float's bits are just such a logarithm.
  double at(double x) const {
    const double u = std::min(std::max(1.0, 1 + (x - origin) / unit), power(pieces));
    return (std::bit_cast<std::int64_t>(u) - std::bit_cast<std::int64_t>(1.0)) * 0x1p-52;
  }

  static double power(std::size_t exponent) { return std::int64_t{1} << exponent; }
};

}  // namespace empbayes::fitting
