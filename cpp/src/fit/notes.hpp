// What a model's summary should say of its fit.
#pragma once

#include <string>
#include <vector>

#include "model/description.hpp"

namespace empbayes::fitting {

std::vector<std::string> notes_on(const FitRecord& record);

}  // namespace empbayes::fitting
