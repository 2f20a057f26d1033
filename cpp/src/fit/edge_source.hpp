// Why |z| has an edge: a threshold left rows out, or se is a bounded share of the estimate.
#pragma once

#include <cmath>

namespace empbayes::fitting {

// Sums over rows, with u = log |z| and v = log |estimate|.
struct SizeSums {
  double rows = 0, z = 0, zz = 0, u = 0, uu = 0, v = 0, vv = 0, uv = 0;
  double least = HUGE_VAL, most = 0;  // of |z|

  void add(double estimate, double se);
  void merge(const SizeSums& other);
};

// The log evidence that |z| has no end at the top. It has one if it holds no noise.
double open_ended(const SizeSums& sums);

// The log odds of a threshold over a bounded share. `density` is the rows per unit of z at the
// edge.
double log_odds_of_threshold(const SizeSums& sums, double edge, double density, bool both_signs);

}  // namespace empbayes::fitting
