// Fewer normals with nearly the same law.
#pragma once

#include <cstddef>
#include <vector>

namespace empbayes::fitting {

struct Normal {
  double weight, mean, variance;
};

// Joins the closest pair, keeping its mean and variance, while that loses under `tolerance` of log
// density per draw or more than `most` are left. Differences far below `noise`
// do not count.
void compact(std::vector<Normal>& mixture, double noise, double tolerance, std::size_t most);

}  // namespace empbayes::fitting
