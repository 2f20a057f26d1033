// One prior of the many that the default averages: some normals, and perhaps zeros, with trends.
#pragma once

#include <array>

#include "fit/problem.hpp"

namespace empbayes::fitting {

// Rows about 6 sd from every component go to the faint density, and steer nothing.
inline constexpr double kFaintWeight = 1e-7;

struct Component {
  double location, log_scale, log_mass;
};

struct Candidate {
  // With no component yet and every coefficient 0. Zeros alone have no trend but in their bias.
  Candidate(const Problem& problem, bool has_zeros, bool zeros_alone = false);

  std::size_t columns() const { return first[kPredictors]; }
  std::size_t components() const { return (theta.size() - columns()) / 3; }
  std::size_t place_of(std::size_t component) const { return columns() + 3 * component; }
  Component component(std::size_t k) const;
  void set(std::size_t k, const Component& component);
  void add(const Component& component);
  // The components' masses, and that of zeros on a typical row.
  double slab_mass() const;
  double zero_mass() const;
  double zero_share() const { return zero_mass() / (zero_mass() + slab_mass()); }
  // The mean and variance of the components, without those far beyond the bulk.
  Bulk slab(const Problem& problem) const;

  bool has_zeros;
  double kappa = 1.0;  // the true noise over se
  double faint_weight = kFaintWeight;
  std::array<std::size_t, kPredictors + 1> first{};  // of each predictor's coefficients
  Vector theta;                                      // as the kernel lays it out
  Vector trend_variance;  // a normal prior for each coefficient, which stands in while it is fitted
};

double log_likelihood(const Problem& problem, const Candidate& candidate,
                      double* density = nullptr);
double log_prior(const Problem& problem, const Candidate& candidate);

// A function of theta with its derivatives; the curvature is minus the Hessian.
struct Surface {
  explicit Surface(std::size_t size = 0) : gradient(size), curvature(size) {}
  double value = 0.0;
  double volume = 0.0;  // a part of the value
  Vector gradient;
  Square curvature;
};

// The normal approximation to the posterior of theta.
struct Laplace {
  double log_likelihood = 0.0;
  double log_evidence = 0.0;  // with the chance of this kind of candidate
  Vector mean;
  Square covariance;
  Vector precision;                // of each parameter if the others were known
  double level_precision = 0.0;    // of a shift of every component at once
  Surface likelihood = Surface();  // at the mode
};

// Moves theta uphill to a mode of its posterior, by Newton's method. Where only the prior has
// changed since the last climb, that climb's `likelihood` saves a pass over the points.
Laplace climb(const Problem& problem, Candidate& candidate, Surface known = Surface());

}  // namespace empbayes::fitting
