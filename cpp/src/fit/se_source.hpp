// Does theta predict se, or was se computed from the estimate? Both are models of the pair
// (estimate, log se), and their likelihoods decide.
#pragma once

#include <optional>

#include "fit/search.hpp"
#include "likelihood/se_link.hpp"

namespace empbayes::fitting {

struct SeSource {
  SeLink link;              // its powers are scaled by the chance
  double chance = 0.0;      // that se comes from the estimate
  double left_share = 1.0;  // of the sd of log se, once the link is taken out
};

// The points' x must be log se, and `pilot` their fit with trends in it.
SeSource find_se_source(const Points& points, const Problem& problem, const Fitted& pilot,
                        std::optional<bool> known);

}  // namespace empbayes::fitting
