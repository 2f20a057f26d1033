// What the posterior kernels read: a prior arranged for speed, and rows. Plain data only.
#pragma once

#include <cstddef>

namespace empbayes::kernels {

inline constexpr double kLogRootTwoPi = 0.91893853320467274178;
inline constexpr double kRootTwoPi = 2.50662827463100050242;

// The components of a prior that share one scale, by increasing location. Where there are several,
// the arrays go on for a vector more, with weight 0.
struct Family {
  double variance;
  const double* location;
  const double* log_weight;  // includes the factor 1 - null_mass
  std::size_t count;
  double top_log_weight;
  bool near_null = false;  // it stands at theta = 0 whatever m is, and takes no extra variance
};

// A family up to this size is summed whole. In a larger one a row visits only the atoms near it.
inline constexpr std::size_t kSmallFamily = 64;

struct Window {
  std::size_t first, end;
};

// Location a has log-likelihood d * (slope - curvature * d), with d = a - anchor. Outside the
// window an atom's log posterior weight is more than `depth` below that of the nearest atom.
Window window(const Family& family, double anchor, double slope, double curvature, double depth);

struct Mixture {
  const Family* families;  // by increasing variance
  std::size_t count;
  bool has_null;
  double log_null;
  double zero_share;  // the null mass and the family near it
};

// Rows that share a prior; the fields are those of Block.
struct PriorRows {
  std::size_t size;
  const double* estimate;
  const double* se;
  const double* m;
  const double* s;
  const double* extra;
  const double* zero_odds = nullptr;
  const double* df = nullptr;  // null, or finite in every row
};

}  // namespace empbayes::kernels
