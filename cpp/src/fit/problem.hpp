// One group's points in standard units, with the columns of each predictor, as the kernel reads
// them.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "empbayes/fit.hpp"
#include "fit/basis.hpp"
#include "fit/cholesky.hpp"
#include "fit/count_problem.hpp"
#include "kernels/likelihood.hpp"

namespace empbayes::fitting {

using kernels::kBias;
using kernels::kLogScale;
using kernels::kMean;
using kernels::kPredictors;
using kernels::kZeroOdds;
using kernels::Predictor;

// What the prior may do.
struct Freedom {
  Likelihood likelihood = Likelihood::kNormal;
  bool mean_trend = true;
  bool scale_trend = true;
  bool shape = true;  // or the prior is one normal
  bool zeros = true;
  bool zero_trend = true;
  bool bias = true;
  bool input_is_log_se = true;
  bool input_is_misfit = false;  // of a link: ranges of it are ranges of the estimate itself
  // From 0 to 1: the share of each index of the covariates that is not noise.
  double mean_index = 0.0, zero_index = 0.0;
  double scale_index = 0.0;  // of the mean's, which for proportions and rates may move log s too
  Beyond reported{};
};

struct Column {
  enum Kind : unsigned char { kLevel, kSlope, kBend, kIndex };
  Kind kind;
  Curve curve;  // 0 for an index
  double size;  // of the coefficient, beside the others of its kind
  Vector values;
  double se = 1.0;  // where a bend lies, over the typical se
};

inline double with_odds_times(double chance, double factor) {
  return chance * (factor / (1 + (factor - 1) * chance));
}

// A point's chance of not being zero, roughly.
inline double away_from_zero(double z) {
  const double far = std::min(z * z, 1e4) / 5;
  return 1 - 1 / (1 + far * far * far);
}

class Problem {
 public:
  Problem(const Points& points, const Freedom& freedom);

  kernels::FitPoints view() const;
  std::size_t size() const { return y.size(); }
  // The first coefficient of log s where s is in proportion to se, or 0 if it cannot be.
  double proportional_slope() const {
    return freedom.input_is_log_se && !counts && !columns[kLogScale].empty() ? axis.sd : 0.0;
  }

  Freedom freedom;
  Beliefs beliefs;  // kBeliefs, but for counts
  double rows = 0.0;
  double origin, unit;        // y = (the point's y - origin) / unit
  Bulk marginal;              // in these units, before any trend
  Bulk bulk;                  // about the trend, once that is known
  double signal_z = 0.0;      // the mean z-score of the rows that are far from 0
  double signal_share = 0.0;  // of those rows
  Axis axis;
  std::array<std::vector<Column>, kPredictors> columns;  // an index comes last
  Vector y, noise, blur, null_z, per_se, weight, faint;
  Vector df;    // empty for normal errors
  Vector zero;  // the y at which theta is 0; empty unless rows are left out by a threshold
  Vector edge;  // as the points'; empty likewise
  std::vector<Axis::Place> places;
  std::optional<CountColumns> counts;

 private:
  void add_errors(const Points& points);
  void add_columns(const Points& points);
};

}  // namespace empbayes::fitting
