// What a mixture of normals cannot be trusted with: stray cells, se that are computed from their
// estimates, and cells that are missing by design.
#pragma once

#include "joint/sample.hpp"

namespace empbayes::joint {

// The greatest of these distances but for strays: the few that lie beyond a wide gap.
double ordinary_reach(Vector distances);

// Whether the se of column j is a rising function of the size of its estimate, as a count's root
// is.
bool se_rises_with_estimate(const Sample& sample, std::size_t j);

// How far the rows that lack column j lie from those that have it, beyond chance: the greatest
// squared difference of their means in another column, over that column's variance.
double selection(const Sample& sample, std::size_t j);

}  // namespace empbayes::joint
