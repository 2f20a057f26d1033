// A fitted model, or a known prior, that scores rows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "empbayes/posterior.hpp"
#include "empbayes/prior.hpp"
#include "empbayes/rows.hpp"

namespace empbayes {

struct Definition;
struct Description;

// Immutable and cheap to copy; any number of threads may use one at a time. Bad arguments and bad
// files throw std::invalid_argument, and failures to read or write throw std::system_error.
//
// A group or a category is named by its label or by its code. A label is always text here: "north",
// "17", "2.5", "true". A code is the label's position in group_labels() or category_labels().
class Model {
 public:
  static constexpr double kKnownSe = std::numeric_limits<double>::infinity();  // as a df

  // The flat prior, which does not shrink.
  Model();
  // theta is drawn from `prior`.
  explicit Model(const Prior& prior);

  static Model load(const std::filesystem::path& path);
  static Model from_json(std::string_view text);
  // Replaces the file in one step: a failure leaves the old one whole.
  void save(const std::filesystem::path& path) const;
  std::string to_json() const;

  const std::string& method() const noexcept;
  // Any but kNormal scores Rows::counts.
  Likelihood likelihood() const noexcept;
  // Whether estimates go in as arcsin sqrt(p) and results come out for p.
  bool is_for_proportions() const noexcept;
  // If so, estimate and se are of the logarithm, results are ratios, and signs are about 1.
  bool is_for_ratios() const noexcept;
  const std::vector<std::string>& covariate_names() const noexcept;
  const std::vector<std::string>& group_labels() const noexcept;  // empty without groups
  // Empty for a numeric covariate.
  const std::vector<std::string>& category_labels(std::string_view covariate) const;
  // kUnseenGroup for a label that the model lacks, which score() reports as a bad row.
  std::int32_t group_code(std::string_view label) const noexcept;
  // The value to pass for this covariate; for an unseen label, one that makes a bad row.
  double category_code(std::string_view covariate, std::string_view label) const;

  // One row. Neither this nor its mean and sd allocates.
  RowPosterior posterior(double estimate, double se, std::span<const double> covariates = {}) const;
  RowPosterior posterior(double estimate, double se, std::span<const double> covariates,
                         std::string_view group, double df = kKnownSe) const;
  RowPosterior posterior(double estimate, double se, std::span<const double> covariates,
                         std::int32_t group, double df = kKnownSe) const;

  // One row's counts, as Likelihood lists them.
  RowPosterior posterior_of_counts(std::span<const double> counts,
                                   std::span<const double> covariates = {},
                                   std::string_view group = {}) const;

  // Many rows, laid out as in Rows. The first bad row is an error.
  Posterior posterior(std::span<const double> estimate, std::span<const double> se,
                      std::span<const double> covariates = {},
                      std::span<const std::int32_t> group = {}) const;
  Posterior posterior(std::span<const double> estimate, std::span<const double> se,
                      std::span<const double> covariates, std::span<const std::string> group) const;
  Posterior posterior(const Rows& rows, int threads = 0) const;

  // Many rows, into the caller's memory. A bad row gets NaN and a status, and the batch goes on.
  // Returns how many rows were missing or bad.
  std::size_t score(const Rows& rows, const Outputs& outputs,
                    const ScoreOptions& options = {}) const;

  // For the library and its bindings: these types are not in the public headers.
  explicit Model(Definition definition);
  const Description& description() const noexcept;
  const RowPreparer& preparer() const noexcept;

 private:
  struct State;

  std::shared_ptr<const State> state_;
};

}  // namespace empbayes
