// The regression of one response on the covariates, in which every slope and level is shrunk.
#pragma once

#include <vector>

#include "fit/level_system.hpp"
#include "fit/pool.hpp"

namespace empbayes::fitting {

// What is known of a response before its fit.
struct Response {
  std::size_t column;       // among the dense ones
  double usual_dispersion;  // a few rows' worth of belief
  double least_dispersion;  // that the noise alone would give
  double control_variance;  // of the coefficients of the controls but the first
  bool far_ones =
      true;  // false where the errors are so skewed that one row could pass for an effect
};

// The model is response = controls + numbers + levels + error, with a pool for the numbers and one
// for each category. The constructor fits it, from the pools' variances in `start` if it has any.
class MixedModel {
 public:
  // Numbers whose `sd` is 0 are left out.
  MixedModel(const Products& products, LevelSystem& system, const Vector& sd,
             const Response& response, const Vector& start);

  Vector dense;                         // the coefficients of the controls and the numbers
  Vector levels;                        // the levels' posterior means
  Square covariance;                    // of `dense`
  Vector level_variances;               // of `levels`
  Vector shares;                        // each level's, in the variance of a row's fitted value
  std::vector<Member> slopes, members;  // the standardised numbers, and the levels
  std::vector<Pool> pools;              // the categories', and last the numbers'
  double dispersion;
  double freedom = 0.0;  // that the slopes and the levels take

 private:
  void open_pools();
  void solve_dense();
  void solve_levels();
  bool improve();
  void finish_shares();
  double product(std::size_t a, std::size_t b) const { return products_.upper[a * width_ + b]; }

  const Products& products_;
  LevelSystem& system_;
  const Vector& sd_;
  Response response_;
  std::size_t width_;
  std::size_t numbers_;   // that are not left out
  Vector penalty_;        // of each level
  Vector absorbed_;       // a table: each dense column's own regression on the levels
  double squares_ = 0.0;  // of the residuals
};

}  // namespace empbayes::fitting
