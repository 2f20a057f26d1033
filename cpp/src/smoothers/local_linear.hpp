// The mean and variance of theta given se, by local linear regression (Chen, SM3).
#pragma once

#include <cstdint>
#include <vector>

#include "smoothers/cells.hpp"
#include "smoothers/local_polynomial.hpp"

namespace empbayes::smoothers {

struct LocalLinearOptions {
  Kernel kernel = Kernel::epanechnikov;
  double mean_bandwidth = 0;  // in the units of x; 0 for the plug-in
  double variance_bandwidth = 0;
  bool centred = false;           // the mean is known to be 0
  std::size_t most_nodes = 4096;  // where a group's regression is evaluated
  int threads = 0;
};

// Curves to interpolate linearly: group g's nodes are [offsets[g], offsets[g + 1]).
struct Curves {
  std::vector<std::int64_t> offsets{0};
  std::vector<double> x;
  std::vector<double> value;
  std::vector<double> bandwidth;  // one per group
};

struct LocalLinearMoments {
  Curves mean;
  Curves variance;
};

// In the cells, x is the natural log of se and y the estimate. No group is empty.
LocalLinearMoments fit_local_linear(const CellsView& cells, const LocalLinearOptions& options);

}  // namespace empbayes::smoothers
