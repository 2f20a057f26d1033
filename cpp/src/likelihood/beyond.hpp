// The z-scores that a threshold lets through.
#pragma once

#include <cmath>

#include "empbayes/fit.hpp"
#include "support/require.hpp"

namespace empbayes {

inline constexpr double kLargestThreshold = 15;

inline bool leaves_out_rows(const Beyond& reported) { return reported.z != 0; }

// A row is reported unless its z-score lies between these.
inline double lower_edge(const Beyond& reported) {
  return reported.sides == 2 || reported.z < 0 ? -std::abs(reported.z) : -HUGE_VAL;
}
inline double upper_edge(const Beyond& reported) { return reported.z >= 0 ? reported.z : HUGE_VAL; }

inline void validate(const Beyond& reported) {
  require(reported.sides == 1 || reported.sides == 2,
          "a threshold's sides must be 1 or 2; got " + std::to_string(reported.sides));
  require_within("a threshold's z", {&reported.z, 1},
                 reported.sides == 1 ? -kLargestThreshold : 0.0, kLargestThreshold);
}

}  // namespace empbayes
