// The likelihood of counts under a mixture of gammas or betas.
//
// A component has a location, the log or logit of its mean, and a concentration C, which is about
// one over its variance on that scale. With P(a, k) = lgamma(a + k) - lgamma(a):
//
//   Poisson    Gamma(a = C, b = C / mean)             P(a, k) - a log(1 + n / b) - k log(b + n)
//   binomial   Beta(a = C / (1 - mean), b = C / mean) P(a, k) + P(b, n - k) - P(a + b, n)
//
// The last column is the log marginal of k events in n, less a term in k and n alone.
#pragma once

#include <cstddef>

#include "kernels/likelihood.hpp"

namespace empbayes::kernels {

// As FitPoints. A component's location is offset + unit (M + e^L a), and its sd unit e^(L + l).
struct CountPoints {
  std::size_t size;
  const double* events;
  const double* trials;
  const double* offset;
  const double* log_factor;  // makes the marginal about a density of y
  const double* null;        // that density if theta is 0
  const double* weight;
  const double* faint;
  double unit, least_concentration;
};

inline constexpr std::size_t kMostCountComponents = 64;

// A few rows side by side. In each pair of names, the first goes in and the second comes out.
struct CountLanes {
  using Row = double[kWidestLanes];

  std::size_t components;
  double least_concentration;
  Row events, trials;
  Row null_weight;                       // prior; posterior
  Row log_marginal;                      // if theta is 0; over the whole prior
  Row weight[kMostCountComponents];      // prior; posterior
  Row location_a[kMostCountComponents];  // the location; the posterior's a
  Row variance_b[kMostCountComponents];  // the variance; the posterior's b
};

struct CountFamily {
  double (*value)(const CountPoints& points, const FitCandidate& candidate, double* density);
  double (*derivatives)(const CountPoints& points, const FitCandidate& candidate, double* gradient,
                        double* hessian, double* room);
  // Works on at least the first `rows` lanes.
  void (*posterior)(CountLanes& lanes, std::size_t rows);
};

struct CountKernels {
  CountFamily poisson, binomial;
};
EMPBAYES_DECLARE_KERNELS(CountKernels, counts)

}  // namespace empbayes::kernels
