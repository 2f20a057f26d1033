// All that makes a joint model. In each group, theta = m + s * N(mean_k, U_k) + N(0, diag x), cell
// by cell, or else is drawn from the sparse block.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "empbayes/joint.hpp"
#include "joint/scale.hpp"
#include "model/description.hpp"

namespace empbayes::joint {

using Vector = std::vector<double>;

struct Mixture {
  std::size_t d = 0;
  Vector weights{};      // of the normals, then of any sparse parts
  Vector means{};        // (size, d)
  Vector covariances{};  // (size, d, d)
  Vector slabs{};        // (kSlabs, d), in the caller's units; empty without the sparse block

  std::size_t size() const { return means.size() / d; }
  double* covariance(std::size_t k) { return &covariances[k * d * d]; }
  const double* covariance(std::size_t k) const { return &covariances[k * d * d]; }
};

// How one column's m, s and x follow from the prior that it would have alone.
struct Frame {
  double centre = 0, variance = 1, extra = 0;  // m, s^2 and x, pooled over the rows
  double floor = 1;                            // the least s^2
  // A cell without an se has the mean of the typical se plus `shift`, whose error has variance
  // `doubt`, and the rows' mean s^2.
  double typical_se = 1, shift = 0, doubt = 0, mean_variance = 1;
  // For a power of se, its log se is this plus a slope times the mean of its row's others. Each is
  // measured from the typical one.
  double se_level = 0, se_slope = 0;
  double se_reach = 3;  // how far ordinary cells' log se lie below the typical one
  // The column's own prior is summed up as seen through a normal window about `centre`, of this sd,
  // so that a stray does not set the units of the rest.
  double window = 1e100;
  // The farthest that ordinary cells lie from their mean, over the root of `variance` + se^2.
  double reach = 1e100;
  // Added to the variance of a missing cell, where rows that lack it differ from those that have
  // it.
  double unseen = 0;
  // The variance, over s^2, of effects too small to tell from the sparse block's zeros.
  double near_zero = 0;
  // Added to x, over the cell's se^2, where the estimates vary less than their se allow.
  double echo = 0;
  double origin = 0;  // where the line of the estimates on their se meets se = 0
};

struct GroupPrior {
  std::vector<Model> columns;  // each fitted alone; none for a known prior
  std::vector<Frame> frames;
  double trend = 0;  // from 0, for the pooled m, s and x, to 1, for each cell's own
  // If set, s^2 goes with this power of se in every column, and not with the column's own fit.
  std::optional<double> power;
  // If so, m is `trend` times the origin, x goes with that power too, and s is the same multiple of
  // every typical se.
  bool proportional = false;
  Mixture mixture;
  Vector alone;              // per column: the chance that a cell follows the column's own prior
  Vector error_correlation;  // empty if each row had its own
  Vector covariance;         // of the true effects
  // One for each column, or none. All the above but `covariance` is on these scales.
  std::vector<Scale> scales{};

  // Each column's s^2, at the typical se.
  Vector pooled_variances() const;
};

struct Definition {
  std::vector<std::string> names;
  Model layout;
  std::vector<GroupPrior> groups;
};

// The names, or y0, y1, ... Throws std::invalid_argument unless they and d are sound.
std::vector<std::string> column_names(std::vector<std::string> names, std::size_t d);
Model make_layout(Description description);
// Whether this text is the file of a joint model, sound or not.
bool is_joint_file(std::string_view text);
// JointModel validates the result.
Definition parse_model(std::string_view text);

}  // namespace empbayes::joint
