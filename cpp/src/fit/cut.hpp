// What a row had to pass to be reported, where its se is estimated on df degrees of freedom.
#pragma once

#include <algorithm>
#include <cmath>

#include "support/distributions.hpp"

namespace empbayes::fitting {

struct Cut {
  double z = 0.0;     // the least |estimate / se|, or 0 if all rows were reported
  double tail = 0.5;  // the greatest p-value, on one side

  // The stricter of the two, as a t statistic and as a p-value.
  double t_at(double df) const { return std::max(z, -distributions::t_quantile(df, tail)); }
  double tail_at(double df) const { return std::min(tail, distributions::t_cdf(df, -z)); }

  // The mean of 1 - se^2 / its true value, among reported rows with no effect.
  double null_deficit(double df) const {
    const double kept =
        distributions::t_cdf(df + 2, -t_at(df) * std::sqrt(1 + 2 / df)) / tail_at(df);
    return 1 - std::fmax(kept, 1e-6);
  }
};

}  // namespace empbayes::fitting
