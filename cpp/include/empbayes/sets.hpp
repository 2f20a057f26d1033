#pragma once

#include <cstdint>
#include <vector>

namespace empbayes {

// One union of disjoint closed intervals per row. Row i has pieces offsets[i] to offsets[i + 1] -
// 1, in increasing order. A point is a piece of zero length; a missing row has one piece of NaN.
struct Sets {
  std::vector<std::int64_t> offsets{0};
  std::vector<double> lower;
  std::vector<double> upper;
};

}  // namespace empbayes
