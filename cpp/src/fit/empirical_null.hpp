// The shift and the scale of the z-scores of rows with no effect (Efron, 2004).
#pragma once

#include "fit/problem.hpp"
#include "likelihood/noise.hpp"

namespace empbayes::fitting {

// Their means over candidates with zeros, each by its evidence.
EmpiricalNull fit_null(const Points& points, const Freedom& freedom);

// The points as they would be under the usual null.
Points corrected(Points points, const EmpiricalNull& null);

}  // namespace empbayes::fitting
