// Kernels for the summaries that need a row's posterior term by term.
#pragma once

#include "kernels/isa.hpp"
#include "kernels/mixture.hpp"

namespace empbayes::kernels {

// One family given one row. With d = location - anchor, a component has log marginal density
// base + d * (slope - curvature * d), and posterior N(mean + stretch * d, sd^2).
struct FamilyUpdate {
  double base, anchor, slope, curvature, mean, stretch, sd;
};

// Normal terms, padded with zeros to whole vectors.
struct Terms {
  const double* weight;
  const double* mean;
  const double* sharpness;  // 1 / sd
  std::size_t common;       // every probe sums these first ones
  double reach;             // a term has no density beyond this many sd
};

// The mixture at one point.
struct Sample {
  double t;
  double density, slope, curvature;
  double roughness;  // bounds the terms' fifth derivatives, from t on away from their means
  double tail;
};

struct Probe {
  const Terms* terms;
  Window window;  // the terms to sum besides the common ones
  double side;    // 1 asks for the mass below t, and -1 for that above
  double beyond;  // the mass on that side of the terms outside the window
  Sample* sample;
};

struct PosteriorTermKernels {
  std::size_t lanes;
  // One update per row and family, row by row. A null mass is a last family, at 0.
  void (*update)(const Mixture& prior, const PriorRows& rows, FamilyUpdate* updates);
  // Replaces x by exp(x - top), or by 0 below top - depth; returns the sum. x is whole vectors.
  double (*exponentiate)(double* x, std::size_t count, double top, double depth);
  // Fill in each probe's sample at its t: all but the tail, and all.
  void (*shape)(Probe* probes, std::size_t count);
  void (*shape_and_tail)(Probe* probes, std::size_t count);
};

EMPBAYES_DECLARE_KERNELS(PosteriorTermKernels, posterior_terms)

}  // namespace empbayes::kernels
