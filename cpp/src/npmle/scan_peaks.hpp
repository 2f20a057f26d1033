// Reading D off a ScanGrid whose levels have been summed.
#pragma once

#include <vector>

#include "npmle/scan_grid.hpp"

namespace empbayes::solver {

struct Peak {
  double position;
  double value;
};

double scan_value(const ScanGrid& grid, const double* nodes, double location);

// Every local maximum of the interpolant above `threshold`, from left to right.
std::vector<Peak> scan_peaks(const ScanGrid& grid, const double* nodes, double threshold);

}  // namespace empbayes::solver
