// The regression on the covariates: of the estimates, and of how far they are from 0.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "fit/cholesky.hpp"
#include "fit/points.hpp"

namespace empbayes::fitting {

// A column for each number, and for each level of a category but the first.
struct Design {
  std::vector<std::size_t> levels;  // per covariate; 0 for a number
  Vector centre;                    // per column: its mean
  // The regression leaves out the levels that the group lacks, so that they cost nothing.
  std::vector<std::size_t> held;   // the other columns, in order
  std::vector<std::size_t> place;  // per column: its position in `held`; 0 if it is not there

  std::size_t width() const;
  // Sets `centre`, `held` and `place`, from the sums of `add_to_totals` and the total weight.
  void settle(const Vector& totals, double weight);
  // The row's columns, less their means, times the slopes.
  double predict(const double* row, const Vector& slopes, double at_centre) const;
  // What `predict` needs for the categories' means.
  double at_centre(const Vector& slopes) const;
  // The variance of that prediction's error, from `Slopes::variances`.
  double variance(const double* row, const Vector& variances) const;
  void add_to_totals(const double* row, double weight, Vector& totals) const;
  void fields(const auto& visit) { visit(levels, centre, held, place); }
};

// The columns that the slopes are adjusted for: 1, and the first waves in x.
inline constexpr std::size_t kControls = 3;

// Weighted products of a row's controls, held columns, residual, and distance from zero.
struct Products {
  Vector upper;  // a square, of which the upper triangle is filled
  double squared_weights = 0.0;

  void add(const Design& design, const double* row, std::span<const double, kControls> controls,
           double residual, double distance, double weight, Vector& room);
  void merge(const Products& other);
  void fields(const auto& visit) { visit(upper, squared_weights); }
};

struct Slopes {
  Vector mean;  // of the estimates; 0 for a column that was dropped
  Vector zero;  // of an index of sd 1, which rises with the distance from zero
  double mean_index_sd = 0.0;
  double mean_reliability = 0.0, zero_reliability = 0.0;  // the indexes' shares that are not noise
  double step = 0.0;  // the squared length, in se, of the last change in `mean`
  std::vector<bool> kept;
  // Each covariate's share of the variance of m, as if it were the only one: for a category one for
  // each level, and for a number the root and the factor of a parabola. The shares add up to the
  // right average over rows however the covariates are correlated, which the slopes' own would not.
  Vector variances;
  double row_precision = 0.0;  // of a typical row
  Vector errors;               // of `mean`; empty until it has settled

  // One step of weighted least squares. The controls' coefficients have prior variance `variance`.
  void update(const Design& design, const Products& products, double variance, bool last_step);
  std::size_t rank() const;
};

}  // namespace empbayes::fitting
