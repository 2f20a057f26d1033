// From every group's fit to a model's terms and its record.
#pragma once

#include <span>

#include "fit/group_fit.hpp"
#include "model/description.hpp"

namespace empbayes::fitting {

void assemble(const Settings& settings, std::span<const GroupResult> groups, Parameters& parameters,
              FitRecord& record);

}  // namespace empbayes::fitting
