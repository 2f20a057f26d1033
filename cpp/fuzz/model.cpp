// Any bytes are either refused with std::invalid_argument, or give a model that scores rows and
// survives a round trip.
#include <cmath>
#include <cstdlib>
#include <empbayes/empbayes.hpp>
#include <optional>
#include <stdexcept>

namespace {

std::optional<empbayes::Model> read(std::string_view text) {
  try {
    return empbayes::Model::from_json(text);
  } catch (const std::invalid_argument&) {
    return std::nullopt;
  }
}

void score_some_rows(const empbayes::Model& model) {
  const std::vector<double> covariates(model.covariate_names().size(), 0.0);
  const auto last_group = std::max(static_cast<std::int32_t>(model.group_labels().size()) - 1, 0);
  for (const double se : {0.0, 0.5, HUGE_VAL}) {
    model.posterior(1.0, se, covariates, 0).interval();
    model.posterior(-3.0, se, covariates, last_group, 4.0).lfsr();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto model = read({reinterpret_cast<const char*>(data), size});
  if (!model) return 0;
  score_some_rows(*model);
  const std::string text = model->to_json();
  if (empbayes::Model::from_json(text).to_json() != text) std::abort();
  return 0;
}
