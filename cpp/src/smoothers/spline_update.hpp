// One step for m, then one for s, under the working likelihood Y ~ N(m, s² + se²).
#pragma once

#include <span>

#include "smoothers/spline_smoother.hpp"
#include "smoothers/spline_sums.hpp"

namespace empbayes::spline {

// A node with less is empty: a row on the next node leaves it a share at the level of rounding.
inline constexpr double kNegligibleWeight = 1e-6;

// The covariates' part of the regression for m. All are empty without covariates.
struct Covariates {
  std::span<const double> node_sums;  // nodes × width: Σ w x / V
  std::span<const double> inverse;    // width × width: of their centred cross-products
  std::span<double> step;             // the coefficients' change: in if the spline stood still, out
  std::span<double> variance;         // out: of the coefficients
  double rank = 0;
};

struct MeanStep {
  AtNodes change{};       // in the fitted values of the rows near each node
  AtNodes variance{};     // of the fitted m, with the covariates at their means
  AtNodes leverage{};     // of a row near each node
  double freedom = 0;     // the rows' weight, less the unpenalised coefficients
  double dispersion = 1;  // the factor by which uneven weights add to the variance of a score
  double length = 0;      // the largest change, in a row's sd
};

MeanStep update_mean(Fit& fit, std::span<const NodeSums> sums, const Covariates& covariates);

struct ScaleStep {
  double residual_growth = 1;  // the factor by which standardised residuals typically grow
  double length = 0;           // the largest change in log(s² + se²)
};

ScaleStep update_scale(Fit& fit, std::span<const NodeSums> sums, const MeanStep& mean,
                       bool constant);

}  // namespace empbayes::spline
