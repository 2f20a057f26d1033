// Many priors end to end, as files and NumPy hold them.
#pragma once

#include <cstdint>
#include <vector>

#include "empbayes/prior.hpp"

namespace empbayes {

// Number k has the components offsets[k] to offsets[k + 1] - 1.
struct Mixtures {
  std::vector<std::int64_t> offsets{0};
  std::vector<double> weights;
  std::vector<double> locations;
  std::vector<double> scales;
  std::vector<double> null_mass;  // one per mixture
};

Mixtures flatten(const std::vector<Prior>& priors);
// Throws std::invalid_argument unless the sizes agree.
std::vector<Prior> split(const Mixtures& mixtures);

}  // namespace empbayes
