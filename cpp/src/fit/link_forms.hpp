// The forms of h that could have made se, each fitted and judged as a model of (estimate, log se).
#pragma once

#include <algorithm>
#include <optional>

#include "fit/problem.hpp"
#include "likelihood/se_link.hpp"

namespace empbayes::fitting {

inline constexpr double kLeastSdOfR = 1e-4;  // less is rounding
inline constexpr double kMisfit = 0.15;      // the sd of r that any link may leave by error
inline constexpr double kMisfitShare = 0.4;  // of the sd of log se, that a link may leave by error

inline double smooth_step(double x) {
  x = std::clamp(x, 0.0, 1.0);
  return x * x * (3 - 2 * x);
}

// The points' x must be log se.
struct SePairs {
  SePairs(const Points& points, const Problem& problem);

  Vector y, log_se, weight;
  bool rising = false;  // se, with the estimate
};

// -log p(x) - log p(z | x), per row. The spread of the standardised residuals z may follow x a
// little otherwise than the model says, but less spread than 1 is a misfit.
double joint_cost(const Vector& x, Vector z, const Vector& weight);

struct FittedLink {
  SeLink link;
  double cost;  // -log p(r) - log p(estimate | r), per row
  double sd_of_r;
};

// With `by_likelihood`, h may be larger than the correlation makes it.
std::optional<FittedLink> best_link(const SePairs& rows, const Problem& problem,
                                    bool by_likelihood);

}  // namespace empbayes::fitting
