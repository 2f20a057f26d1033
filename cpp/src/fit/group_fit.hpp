// The default's fit to one group, as a dialogue: while (!done()) absorb(pass().run(rows)).
#pragma once

#include <optional>
#include <string>

#include "fit/average.hpp"
#include "fit/edges.hpp"
#include "fit/pass.hpp"
#include "fit/se_source.hpp"
#include "fit/slopes.hpp"

namespace empbayes::fitting {

struct Settings {
  Likelihood likelihood = Likelihood::kNormal;
  std::vector<std::size_t> levels;  // of each covariate that gets slopes; 0 for a number
  std::vector<std::string> slope_names;
  int input = kLogSe;  // what the trends are in: log se, or a covariate's position
  bool trends = true;
  bool scale_trend = true;
  bool zeros = true;
  bool symmetric = false;
  std::optional<bool> se_from_estimate;
  bool has_df = false;
  bool pooled = false;  // the rows are means of df + 1 values, and their errors far from normal
  bool variances_only = false;  // the fit ends once it has the prior of the true variances
  std::optional<Beyond> reported = Beyond{};  // empty to decide from the data
  bool empirical_null = false;
};

// A group without rows has no components.
struct GroupResult {
  AveragePrior prior;
  SeSource source;
  Slopes slopes;
  Design design;
  PooledRates pool{};
  NoisePrior noise{};
  Beyond reported{};
  EmpiricalNull null{};
  double shortfall = 0.0;  // that the estimates show
};

class GroupFit {
 public:
  explicit GroupFit(const Settings& settings);

  bool done() const { return pass_.kind == Pass::Kind::kNone; }
  const Pass& pass() const { return pass_; }
  // Before the first absorb. The pass changes if the threshold leaves out any rows.
  void restrict_to(const Threshold& threshold);
  void absorb(const Sums& sums);
  GroupResult finish();

 private:
  void absorb_variances(const VarianceSums& sums);
  void start(const Survey& survey);
  void start_counts(const Survey& survey);
  Points points_of(const Sums& sums) const;
  bool counted() const { return pass_.likelihood != Likelihood::kNormal; }
  bool mirrored() const { return settings_->symmetric && source_known_; }  // a link is one-sided
  void absorb_points(Points points);
  void absorb_products(const Products& products);
  bool zoom(const Axis& axis);
  void aim(const Problem& problem, const Fitted& pilot);
  Freedom freedom() const;

  const Settings* settings_;
  Pass pass_;
  double rows_ = 1.0;
  double pile_ = 0.0;       // the shortfall that a pile on a bound shows
  double shortfall_ = 0.0;  // or that any test does
  bool rates_tell_ = true;  // unless the pooled rates of two arms would mislead the trends
  bool aimed_ = false;      // the cells follow a fit
  bool lopsided_ = false;   // as levels over orders of magnitude are
  bool source_known_ = false;
  int regressions_ = 0, zooms_ = 0;
  double control_variance_ = 1.0;
  Beyond reported_;
  EmpiricalNull null_;
  std::optional<Suspicion> suspicion_;  // what df show
  SeSource source_;
  Slopes slopes_;
  AveragePrior prior_;
};

}  // namespace empbayes::fitting
