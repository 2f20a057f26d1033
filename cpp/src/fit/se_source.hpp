// Does theta predict se, or was se computed from the estimate? Both are models of the pair
// (estimate, log se), and their likelihoods decide.
#pragma once

#include <optional>

#include "fit/search.hpp"
#include "fit/variances.hpp"
#include "likelihood/se_link.hpp"

namespace empbayes::fitting {

struct SeSource {
  SeLink link;                   // as much of it as is taken out
  double chance = 0.0;           // that se comes from the estimate
  bool whole = false;            // all is, so what it leaves is unrelated to the estimate
  bool leaves_precision = true;  // what the link leaves of log se is more than its own misfit
  double on_bound = 0.0;         // the weight of the rows that lie within their se of a bound
};

// The points' x must be log se, and `pilot` their fit with trends in it. `suspicion` is what df
// show, if the rows have any.
SeSource find_se_source(const Points& points, const Problem& problem, const Fitted& pilot,
                        std::optional<bool> known, std::optional<Suspicion> of_skew);

}  // namespace empbayes::fitting
