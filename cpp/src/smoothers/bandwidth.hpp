// The bandwidth of a local linear regression.
#pragma once

#include "smoothers/local_polynomial.hpp"

namespace empbayes::smoothers {

// Calonico, Cattaneo and Farrell's direct plug-in for the least integrated squared error, or a rule
// of thumb where the points are too few for it. It is 0 for a single point.
double plug_in_bandwidth(Points points, Kernel kernel);

}  // namespace empbayes::smoothers
