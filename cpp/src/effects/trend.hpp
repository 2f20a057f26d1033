// A curve in log se: a level, a line, bends and a part in proportion to se, which may be absent.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "fit/cholesky.hpp"

namespace empbayes::effects {

using fitting::Vector;

inline constexpr std::size_t kColumns = 11;
using Basis = std::array<double, kColumns>;

// x is in sd of log se. The others rise with se: the first levels off, and the second does not.
Basis basis_at(double x, double proportional, double scaling);

struct Observed {  // a bin's mean of something
  Basis basis;
  double value, precision;
};

// The posterior of the basis's coefficients: a normal under each of five priors.
class Trend {
 public:
  // The level is free. `scale` is the unit of the trend's size, and `odds` multiplies the odds that
  // there is one.
  Trend(std::span<const Observed> bins, double scale, double odds);

  struct Value {
    double mean, variance;
  };
  Value at(const Basis& basis) const;
  // From (kColumns, count) normals in opposite pairs. Each prior gets its share of the pairs.
  std::vector<Basis> draws(const double* normals, std::size_t count) const;

 private:
  struct Part {
    double chance;
    Basis mean;
    std::array<Basis, kColumns> root;  // the covariance is the sum of these rows' outer products
  };
  std::vector<Part> parts_;
};

}  // namespace empbayes::effects
