#include <algorithm>
#include <cmath>

#include "bindings.hpp"
#include "effects/spread.hpp"
#include "support/require.hpp"

namespace empbayes::bindings {
namespace {

py::tuple spread_of_effects(const Doubles& estimate, const Doubles& se, const Doubles& log_se,
                            const std::optional<Doubles>& weights, bool skewed,
                            const Doubles& normals) {
  const effects::SpreadRows rows{view(estimate), view(se), view(log_se), view(weights), skewed};
  require(!rows.estimate.empty(), "estimate must not be empty");
  require_size("se", rows.se.size(), rows.estimate.size());
  require_size("log_se", rows.log_se.size(), rows.estimate.size());
  if (weights) require_size("weights", rows.weights.size(), rows.estimate.size());
  require(std::ranges::all_of(rows.log_se, [](double x) { return std::isfinite(x); }),
          "se must be positive and finite");
  require(normals.ndim() == 2 && normals.shape(0) >= py::ssize_t{effects::kNormalsUsed} &&
              normals.shape(1) >= 2,
          "the normals are too few");
  Array<std::uint8_t> codes(estimate.size());
  effects::Spread found;
  {
    const WithoutGil released;
    found = effects::spread_of(rows, normals.data(), normals.shape(1), writable(codes));
  }
  return py::make_tuple(found.mean, found.variance, to_array(found.mean_draws),
                        to_array(found.variance_draws), found.mean_error, to_array(found.gaps),
                        to_array(found.free), to_array(found.ratios), codes);
}

}  // namespace

void register_effects(py::module_ module) {
  module.attr("OF_T") = effects::kOfT;
  module.attr("NORMALS_USED") = effects::kNormalsUsed;
  module.def("spread_of", &spread_of_effects);
}

}  // namespace empbayes::bindings
