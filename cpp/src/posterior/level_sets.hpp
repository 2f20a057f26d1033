// The loop over rows that both kinds of level set share.
#pragma once

#include <cmath>

#include "posterior/expander.hpp"
#include "posterior/pieces.hpp"

namespace empbayes::posterior {

// How far down in log weight a term can still move a level set.
inline double level_set_depth(double level) { return 25.0 - std::log1p(-level); }

// quickly(prior's index, group, ends) runs a lockstep kernel, and otherwise(row, posterior) sets
// the pieces of each row that it skipped.
template <class Quickly, class Otherwise>
void find_sets(const std::vector<ArrangedPrior>& priors, const Block& rows, double level,
               Pieces& pieces, const Quickly& quickly, const Otherwise& otherwise) {
  const double depth = level_set_depth(level);
  Expander expander;
  Expansion post;
  for_each_group(rows, [&](std::size_t prior, const Group& group) {
    kernels::Ends ends[kBlockRows];
    quickly(prior, group, ends);
    expander.start(priors[prior], group.rows());
    for (std::size_t index = 0; index < group.size(); ++index) {
      if (pieces.set(group.position(index), ends[index])) continue;
      expander.expand(index, depth, post);
      otherwise(group.position(index), post);
    }
  });
}

}  // namespace empbayes::posterior
