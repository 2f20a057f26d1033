// The scale on which a model is fitted, and the map from theta to the caller's results.
#pragma once

#include <string_view>

namespace empbayes {

// Each kind has one instance. The functions keep NaN.
struct Transform {
  std::string_view name;          // in a model file
  double null;                    // the result where theta is 0
  double lowest, highest;         // of the results
  double (*to_result)(double);    // never decreasing
  double (*to_theta)(double);     // a result beyond its range goes to the nearer end
  double (*theta_slope)(double);  // the derivative of to_theta, inside the range
};

extern const Transform kIdentity;
extern const Transform kArcsine;  // theta is arcsin sqrt(p), held within [0, pi/2]
extern const Transform kLog;      // theta is the log of a ratio
extern const Transform kRoot;     // theta is the square root of a rate
extern const Transform kLogLift;  // theta is log(1 + lift)

// Throws std::invalid_argument for an unknown name.
const Transform& transform_named(std::string_view name);

}  // namespace empbayes
