// Several effects per unit, shrunk together, as docs/reference/joint.md describes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "empbayes/fit.hpp"
#include "empbayes/model.hpp"

namespace empbayes {

inline constexpr std::size_t kMostJointColumns = 100;

// A view of the caller's matrices, each row by row. A cell whose estimate or se is NaN is missing,
// and gets a prediction. A row that lacks a covariate or its group gets NaN.
struct JointRows {
  std::size_t columns = 0;
  std::span<const double> estimate{};  // (rows, columns)
  std::span<const double> se{};        // (rows, columns); empty with error_cov
  std::span<const double>
      error_correlation{};               // (columns, columns); in scoring, empty for the fit's
  std::span<const double> error_cov{};   // (rows, columns, columns), in place of those two
  std::span<const double> covariates{};  // as in Rows
  std::span<const std::int32_t> group{};
};

// Each is empty, and then not computed, or has one place per cell.
struct JointOutputs {
  std::span<double> mean{};
  std::span<double> sd{};
  std::span<double> lower{};  // of the equal-tailed interval
  std::span<double> upper{};
  std::span<double> prob_positive{};
  std::span<double> lfsr{};
  std::span<double> lfdr{};
  std::span<double> cov{};  // (rows, columns, columns)
};

struct JointOptions {
  // One for each column. Empty for y0, y1, ...
  std::vector<std::string> names{};
  // In place of the rows' error_correlation or error_cov, one of which is otherwise required.
  bool estimate_error_correlation = false;
  // As in FitOptions.
  std::vector<FitCovariate> covariates{};
  std::vector<std::string> group_labels{};
  int threads = 0;
};

// A mixture of multivariate normals. A covariance may be singular.
struct JointPrior {
  std::vector<double> weights;
  std::vector<double> means;        // (components, columns)
  std::vector<double> covariances;  // (components, columns, columns)
};

namespace joint {
struct Definition;
}

// Immutable and cheap to copy. It throws as Model does.
class JointModel {
 public:
  // theta is drawn from `prior`.
  explicit JointModel(const JointPrior& prior, std::vector<std::string> names = {});

  static JointModel load(const std::filesystem::path& path);
  static JointModel from_json(std::string_view text);
  void save(const std::filesystem::path& path) const;
  std::string to_json() const;

  const std::vector<std::string>& names() const noexcept;
  // A model that does not shrink, and has this one's covariates and groups, with their codes.
  const Model& layout() const noexcept;
  // Of the true effects, (columns, columns).
  std::vector<double> correlation(std::size_t group = 0) const;
  // As given or estimated. Empty if each row had its own.
  const std::vector<double>& error_correlation(std::size_t group = 0) const;

  // The first bad row is an error.
  void score(const JointRows& rows, const JointOutputs& outputs,
             const ScoreOptions& options = {}) const;

  // For the library and its bindings.
  explicit JointModel(joint::Definition definition);
  const joint::Definition& definition() const noexcept { return *definition_; }

 private:
  std::shared_ptr<const joint::Definition> definition_;
};

// Each group is fitted on its own. Throws std::invalid_argument for a bad row, unequal lengths,
// errors whose covariance is not positive definite, or a column with no usable cell.
JointModel fit_joint(const JointRows& rows, const JointOptions& options = {});

}  // namespace empbayes
