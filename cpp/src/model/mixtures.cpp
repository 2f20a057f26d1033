#include "model/mixtures.hpp"

#include <algorithm>

#include "support/require.hpp"

namespace empbayes {

Mixtures flatten(const std::vector<Prior>& priors) {
  Mixtures all;
  for (const Prior& prior : priors) {
    all.weights.insert(all.weights.end(), prior.weights.begin(), prior.weights.end());
    all.locations.insert(all.locations.end(), prior.locations.begin(), prior.locations.end());
    all.scales.insert(all.scales.end(), prior.scales.begin(), prior.scales.end());
    all.null_mass.push_back(prior.null_mass);
    all.offsets.push_back(static_cast<std::int64_t>(all.weights.size()));
  }
  return all;
}

std::vector<Prior> split(const Mixtures& mixtures) {
  const auto& offsets = mixtures.offsets;
  require_size("offsets", offsets.size(), mixtures.null_mass.size() + 1);
  require(offsets.front() == 0 && std::ranges::is_sorted(offsets), "offsets must rise from 0");
  require_size("weights", mixtures.weights.size(), offsets.back());
  require_size("locations", mixtures.locations.size(), offsets.back());
  require_size("scales", mixtures.scales.size(), offsets.back());
  std::vector<Prior> priors(mixtures.null_mass.size());
  for (std::size_t k = 0; k < priors.size(); ++k) {
    const auto part = [&](const std::vector<double>& all) {
      return std::vector<double>(all.begin() + offsets[k], all.begin() + offsets[k + 1]);
    };
    priors[k] = {part(mixtures.weights), part(mixtures.locations), part(mixtures.scales),
                 mixtures.null_mass[k]};
  }
  return priors;
}

}  // namespace empbayes
