// What a mixture of normals cannot be trusted with: stray cells, and cells that are missing by
// design.
#pragma once

#include "joint/sample.hpp"

namespace empbayes::joint {

// The greatest of these distances but for strays: the few that lie beyond a wide gap.
double ordinary_reach(Vector distances);

// How far the rows that lack column j lie from those that have it, beyond chance: the greatest
// squared difference of their means in another column, over that column's variance.
double selection(const Sample& sample, std::size_t j);

}  // namespace empbayes::joint
