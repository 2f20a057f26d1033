// The curves from which trends in the prior's mean, scale and zeros are built.
#pragma once

#include <span>
#include <vector>

#include "fit/curve.hpp"
#include "fit/points.hpp"

namespace empbayes::fitting {

// Each point's weight, which fades if it is too noisy to say anything about theta.
std::vector<double> relevance_of(const Points& points, const Bulk& bulk);

// The range of x over the points that count, without strays.
Axis axis_of(const Points& points, std::span<const double> weights, double rows);

// All are orthogonal to a constant under the points' precisions.
struct Basis {
  // A line, then curves that turn once, level off, and turn twice; all of about unit size.
  std::vector<Curve> waves;
  // Each bends on one piece and is orthogonal to the line. Independent coefficients of variance 1
  // make the slope, per sd of x, a random walk that moves by 1 over one sd.
  std::vector<Curve> bends;
};

// An sd of x far below `least_sd` is too small to matter, and the waves fade with it.
Basis basis_of(const Axis& axis, std::span<const Axis::Place> places,
               std::span<const double> precision, double least_sd);

// From 0 to 1: whether a row is far out, however noisy it is.
double telling(double squared_z);

}  // namespace empbayes::fitting
