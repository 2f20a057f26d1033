// All that makes a model. `Model(Definition)` is how a fit, a file or Python gives one.
#pragma once

#include "model/description.hpp"
#include "model/parameters.hpp"

namespace empbayes {

struct Definition {
  Description description;
  Parameters parameters;

  // Sets the parameters' `levels` and `group_labels`, which follow from the description.
  void count_labels() {
    parameters.levels.clear();
    for (const Covariate& covariate : description.covariates) {
      parameters.levels.push_back(covariate.levels ? covariate.levels->size() : 0);
    }
    parameters.group_labels = description.groups ? description.groups->size() : 0;
  }
};

}  // namespace empbayes
