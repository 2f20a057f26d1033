// One row's posterior: gammas or betas in a variable u, perhaps with a point mass at the null.
#pragma once

#include <cstddef>
#include <vector>

#include "counts/component.hpp"
#include "empbayes/posterior.hpp"
#include "kernels/counts.hpp"

namespace empbayes::counts {

// The result is scale (x - origin), where x is e^u or, for a share, expit(u).
struct Units {
  bool share = false;
  double scale = 1.0, origin = 0.0;

  double result(double u) const;
  double u_of(double result) const;    // infinite beyond the range
  double log_stretch(double u) const;  // of the derivative of the result
};

// As the kernel leaves it. The point mass is where the result is 0.
struct Mixture {
  struct Part {
    double weight, a, b;
  };

  bool beta;
  Units units;
  double null_weight;
  std::size_t size;
  Part parts[kernels::kMostCountComponents];

  double mean_of(const Part& part) const;  // of x
  void moments(double& mean, double& sd) const;
  // The uniform picks the component, and the bits of both numbers seed the draw from it.
  double draw(double uniform, double normal) const;
};

class RowLaw {
 public:
  // Components of less weight than `negligible` are left out.
  RowLaw(const Mixture& mixture, double negligible);

  double tail(double t, Side side) const {
    return tail_at(units_.u_of(t), side) + null_past(t, side);
  }
  double pdf(double t) const;
  double quantile(double q) const;
  // E max(t - result, 0) below, and E max(result - t, 0) above.
  double partial_mean(double t, Side side) const;

  // The rest is about the part that has a density, in u.
  double tail_at(double u, Side side) const;
  Component::Local at(double u) const;
  double solve(double mass, Side side) const;  // the u with this tail

  const Units& units() const { return units_; }
  double null_weight() const { return null_weight_; }
  std::size_t size() const { return size_; }
  const Component& component(std::size_t k) const { return parts_[k].law; }

 private:
  struct Part {
    Mixture::Part given;
    Component law;
  };

  double null_past(double t, Side side) const;
  double first_guess(double mass, Side side) const;

  const Mixture& mixture_;
  Units units_;
  double null_weight_, weight_ = 0.0;
  std::size_t size_ = 0;
  Part parts_[kernels::kMostCountComponents];
};

}  // namespace empbayes::counts
