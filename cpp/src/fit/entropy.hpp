// Weighted summaries of one value per point.
#pragma once

#include <span>

namespace empbayes::fitting {

struct Spread {
  double mean, sd;
};

// Of the values held within 4 sd of their mean.
Spread spread_of(std::span<const double> values, std::span<const double> weights);

// Minus the mean log of a kernel estimate of the density, in units of `spread`.
double standard_entropy(std::span<const double> values, std::span<const double> weights,
                        const Spread& spread);

}  // namespace empbayes::fitting
