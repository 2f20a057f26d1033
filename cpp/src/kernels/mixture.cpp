#include "kernels/mixture.hpp"

#include <algorithm>
#include <cmath>

namespace empbayes::kernels {

Window window(const Family& family, double anchor, double slope, double curvature, double depth) {
  const double* begin = family.location;
  const double* end = begin + family.count;
  const double* nearest = std::min(std::lower_bound(begin, end, anchor), end - 1);
  if (nearest > begin && anchor - nearest[-1] < *nearest - anchor) --nearest;

  const double d = *nearest - anchor;
  const double drop = depth + family.top_log_weight - family.log_weight[nearest - begin] +
                      std::abs(d * (slope - curvature * d));
  double reach = std::sqrt(drop / curvature);
  const bool beyond = slope < 0.0 ? anchor == *begin : anchor == end[-1];
  if (beyond) reach = std::min(reach, drop / std::abs(slope));
  return {static_cast<std::size_t>(std::lower_bound(begin, nearest, anchor - reach) - begin),
          static_cast<std::size_t>(std::upper_bound(nearest + 1, end, anchor + reach) - begin)};
}

}  // namespace empbayes::kernels
