// The default method, as docs/internals/default.md describes it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "empbayes/model.hpp"
#include "empbayes/rows.hpp"

namespace empbayes {

struct FitCovariate {
  std::string name;
  std::vector<std::string> labels{};  // of a category, in the order of its codes; none for a number
};

// Only the rows whose z-score, estimate / se, is past z are at hand: on either side of 0, or with
// one side only on that of z. A z of 0 stands for all rows.
struct Beyond {
  double z = 0;
  int sides = 2;
};

struct FitOptions {
  // Any but kNormal reads Rows::counts.
  Likelihood likelihood = Likelihood::kNormal;
  // Of the rows' log-likelihoods; only their ratios matter. Empty for equal weights.
  std::span<const double> weights{};
  // One for each column of Rows::covariates. Empty for numbers called x0, x1, ...
  std::vector<FitCovariate> covariates{};
  // One for each code in Rows::group. Empty for the codes themselves.
  std::vector<std::string> group_labels{};
  // Whether each se was computed from its own estimate. Empty to decide from the data.
  std::optional<bool> se_from_estimate{};
  // Which rows were reported. Empty to decide from the data.
  std::optional<Beyond> reported{};
  // Whether to fit the shift and the scale of the z-scores of rows with no effect.
  bool empirical_null = false;
  // 0 for every core. The model does not depend on it.
  int threads = 0;
};

// Each group is fitted on its own. Rows with a missing value, an se of 0 or infinity, or weight 0
// are left out. Throws std::invalid_argument for a bad row, unequal lengths, no usable row, or
// options that conflict.
Model fit(const Rows& given, const FitOptions& options = {});

}  // namespace empbayes
