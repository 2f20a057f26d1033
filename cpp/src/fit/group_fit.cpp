#include "fit/group_fit.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "fit/empirical_null.hpp"
#include "fit/noisy_rows.hpp"
#include "likelihood/beyond.hpp"

namespace empbayes::fitting {
namespace {

constexpr double kExactRows = 400;  // up to here, cells would save nothing
constexpr double kWidestLogSeCell = 0.25;
constexpr double kRoughCells = 24;     // over the range of x, before any fit
constexpr double kRoughestCell = 0.6;  // in sd of x
constexpr int kMostZooms = 2;
constexpr double kMixedRows = 50'000;  // from here, cells without the index first look for zeros
constexpr double kFewZeros = 0.1;
constexpr int kMostRegressions = 6;
constexpr double kLopsided = 20;  // the estimates reach so much further on one side of the best
constexpr double kWideSdOfLogSe = 0.9;
constexpr double kRowsForLink = 3, kNegligibleWeight = 1e-6;
constexpr double kUnshrunk = 1e4;  // a flat prior's sd over the rows' size

AveragePrior flat_prior(const Points& points, bool symmetric) {
  const double centre = symmetric ? 0.0 : points[0].y;
  double size = 0.0;
  for (const Point& point : points) {
    size = std::max(size, std::hypot(std::exp(point.log_se), point.y - centre));
  }
  AveragePrior prior;
  prior.mean = Curve::constant(centre);
  prior.log_scale = Curve::constant(std::log(kUnshrunk * size));
  prior.shape = {{1.0, 0.0, 1.0}};
  return prior;
}

// Whether they come near the best candidate without them, beyond what the cells' grain could give.
bool may_have_zeros(const Findings& findings, double rows) {
  constexpr double kNear = 3.0, kGrainPerRow = 2e-5;  // in log evidence
  double with = -HUGE_VAL, without = -HUGE_VAL;
  for (const Fitted& each : findings.candidates) {
    double& best = each.candidate.has_zeros ? with : without;
    best = std::max(best, each.laplace.log_evidence);
  }
  return with + kNear > without + kGrainPerRow * rows;
}

bool is_finite(const AveragePrior& prior) {
  double sum =
      prior.zero_share + prior.near_scale + prior.shortfall + prior.mean_index + prior.zero_index;
  for (const Normal& part : prior.shape) sum += part.weight + part.mean + part.variance;
  for (const Curve* curve : {&prior.mean, &prior.log_scale, &prior.extra, &prior.zero_odds,
                             &prior.bias, &prior.noisy_log_scale}) {
    sum = std::accumulate(curve->values.begin(), curve->values.end(), sum);
  }
  return std::isfinite(sum);
}

}  // namespace

GroupFit::GroupFit(const Settings& settings) : settings_(&settings) {
  pass_.likelihood = settings.likelihood;
  source_known_ = settings.se_from_estimate == false || !settings.trends || counted();
  pass_.input = source_known_ ? settings.input : kLogSe;
  pass_.design = Design(settings.levels);
  if (settings.has_df) pass_.kind = Pass::Kind::kVariances;
}

// The threshold ties the estimates to se, so no link could be told from it.
void GroupFit::restrict_to(const Threshold& threshold) {
  const Beyond& reported = threshold.reported;
  if (!leaves_out_rows(reported)) return;
  reported_ = {reported.z, settings_->symmetric ? 2 : reported.sides};
  pass_.cut = {std::abs(reported.z), threshold.tail};
  source_known_ = true;
  pass_.input = settings_->input;
}

void GroupFit::absorb_variances(const VarianceSums& sums) {
  settings_->pooled ? pass_.variances.pool(sums) : pass_.variances.absorb(sums);
  if (!pass_.variances.done()) return;
  pass_.kind = settings_->variances_only ? Pass::Kind::kNone : Pass::Kind::kSurvey;
  if (source_known_ || done()) return;
  suspicion_ = pass_.variances.suspicion();
  pass_.variances = {};  // the link is that of se as given, and the prior of what it leaves
  if (sums.rows >= kRowsForLink) pass_.weight_without_df = kNegligibleWeight;
}

void GroupFit::absorb(const Sums& sums) {
  if (pass_.kind == Pass::Kind::kVariances) return absorb_variances(sums.variances);
  if (pass_.kind == Pass::Kind::kSurvey) return start(sums.survey);
  if (pass_.kind == Pass::Kind::kCells) return absorb_points(points_of(sums));
  if (pass_.kind == Pass::Kind::kProducts) absorb_products(sums.products);
}

GroupResult GroupFit::finish() {
  slopes_.scale = std::move(pass_.scale_effects);  // those that the prior was fitted with
  return {std::move(prior_),  source_,
          std::move(slopes_), std::move(pass_.design),
          pass_.pool,         pass_.variances.prior(),
          reported_,          null_,
          shortfall_};
}

void GroupFit::start(const Survey& survey) {
  pass_.kind = Pass::Kind::kNone;
  if (survey.rows == 0) return;
  // A row of weight w > 1 is still one row, so uneven weights count as fewer rows.
  pass_.weight_factor *= std::min(survey.weight / survey.squared_weight, 1.0);
  rows_ = survey.weight;
  const double piled = std::max(survey.highest.weight, survey.negated_lowest.weight);
  if (!settings_->pooled)
    pile_ = shortfall_of_pile(pass_.weight_factor * piled, pass_.weight_factor * rows_);
  pass_.design = Design(settings_->levels);
  pass_.design.adapt(survey.covariates, survey.weight);
  Grid& grid = pass_.grid = {};
  grid.exact = aimed_ = survey.rows <= kExactRows;
  zooms_ = 0;
  grid.zeros = settings_->zeros && pass_.design.empty();  // or once their effects have settled
  grid.t_errors = settings_->has_df && !settings_->pooled;
  grid.edge = std::abs(reported_.z);
  grid.plain = survey.zero_at_zero;
  grid.axis = {survey.low_x, survey.high_x};
  const double lowest = -survey.negated_lowest.value, highest = survey.highest.value;
  const double below = survey.best_y - lowest, above = highest - survey.best_y;
  lopsided_ = !source_known_ && std::max(below, above) > kLopsided * std::min(below, above);
  const bool from_zero = lopsided_ && std::max(lowest, -highest) >= 0 &&
                         std::abs(survey.best_y) * kLopsided < std::max(below, above);
  grid.mean = Curve::constant(from_zero ? 0.0 : survey.best_y);
  grid.x_origin = survey.low_x;
  grid.x_width = (survey.high_x - survey.low_x) / (kRoughCells - 0.5) + 1e-300;
  grid.log_se_origin = survey.least_log_se;
  if (survey.same_noise) {
    grid.x_width = std::clamp(grid.x_width, 1e-6, 2 * kWidestLogSeCell);
  } else {
    grid.log_se_width = 2 * kWidestLogSeCell;
  }
  if (counted()) start_counts(survey);
  pass_.kind = Pass::Kind::kCells;
}

void GroupFit::start_counts(const Survey& survey) {
  pile_ = 0.0;
  pass_.grid.mean = Curve::constant(survey.counts.level(pass_.likelihood));
  if (!has_two_arms(pass_.likelihood)) return;
  pass_.pool = survey.counts.pooled_rates(survey.weight);
  rates_tell_ = pass_.input != kLogSe || survey.counts.rates_vary_alike(survey.weight);
}

Points GroupFit::points_of(const Sums& sums) const {
  const Grid& grid = pass_.grid;
  Points points = counted() && !grid.exact ? sums.count_cells.points(pass_.likelihood, grid)
                                           : sums.cells.points(grid);
  if (counted()) drop_silent(points);
  if (mirrored()) add_mirror_images(points);
  if (counted()) add_rough_estimates(pass_.likelihood, grid, points);
  return points;
}

Freedom GroupFit::freedom() const {
  // What is left of log se is then unrelated to the estimate, unless as a misfit of the link.
  const bool linked = source_.whole && pass_.input == kLogSe;
  const bool misfit = linked && !source_.leaves_precision;
  const bool trends = settings_->trends && rates_tell_ && !misfit;
  const bool complete = !leaves_out_rows(reported_);
  const bool whole = settings_->trends && rates_tell_ && !mirrored();
  const bool indexed =
      counted() || !complete || pass_.grid.exact || pass_.grid.mean_index_width > 0;
  const bool indexes = !counted() || has_two_arms(pass_.likelihood);
  const double mean_index = complete || slopes_.mean.empty() ? slopes_.mean_reliability : 1.0;
  return {.likelihood = pass_.likelihood,
          .mean_trend = whole && !linked,
          .scale_trend = trends && settings_->scale_trend,
          .shape = !settings_->pooled,
          .zeros = settings_->zeros,
          .zero_trend = trends && complete,
          .bias = whole && complete && !counted(),
          .input_is_log_se = pass_.input == kLogSe,
          .input_is_misfit = misfit,
          .mean_index = indexes && indexed ? mean_index : 0.0,
          .zero_index = indexes && complete ? slopes_.zero_reliability : 0.0,
          .scale_index = indexes || !settings_->scale_trend ? 0.0 : slopes_.mean_reliability,
          .reported = reported_};
}

void GroupFit::absorb_points(Points points) {
  if (rows_ < 1.5) {
    prior_ = counted() ? AveragePrior{} : flat_prior(points, settings_->symmetric);
    pass_.kind = Pass::Kind::kNone;
    return;
  }
  Problem problem(points, freedom());
  if (!aimed_ && zoom(problem.axis)) return;
  Fitted pilot = fit_pilot(problem);
  const bool was_aimed = std::exchange(aimed_, true);
  aim(problem, pilot);
  // Cells about a curve lose the small ones of levels over orders of magnitude; rough cells do not.
  if (!was_aimed && !(lopsided_ && problem.axis.sd > kWideSdOfLogSe)) return;
  if (!source_known_) {
    source_known_ = true;
    source_ = find_se_source(points, problem, pilot, settings_->se_from_estimate, suspicion_);
    if (source_.link.active() || settings_->has_df || pass_.input != settings_->input) {
      pass_.link = source_.link;
      pass_.input = settings_->input;
      pass_.weight_factor = pass_.weight_without_df = 1.0;
      pass_.kind = settings_->has_df ? Pass::Kind::kVariances : Pass::Kind::kSurvey;
      return;
    }
    if (!was_aimed) return;
    if (mirrored()) {
      add_mirror_images(points);
      return absorb_points(std::move(points));
    }
  }
  if (!pass_.design.empty() && !slopes_.settled) {
    pass_.kind = Pass::Kind::kProducts;
    return;
  }
  if (settings_->empirical_null) {
    null_ = fit_null(points, freedom());
    problem = Problem(corrected(points, null_), freedom());
    pilot = fit_pilot(problem);
  }
  Findings findings = search(problem, pilot);
  if (!pass_.design.numbers.empty()) {
    const double explained = std::pow(slopes_.mean_index_sd / problem.unit, 2) / problem.bulk.noise;
    findings.shortfall.overall = shortfall_with_covariates(findings.shortfall.overall, explained);
  }
  findings.shortfall.overall = shortfall_ = std::max(findings.shortfall.overall, pile_);
  // Rows that zeros explain need no allowance, which would turn the zeros into effects.
  if (!may_have_zeros(findings, rows_)) {
    findings.shortfall.allow_for_bound(source_.on_bound / problem.rows);
  }
  prior_ = average(problem, findings, settings_->symmetric);
  // With a link, the noisiest rows are those that it fits worst.
  if (problem.proportional_slope() > 0 && !findings.density.empty() && !source_.link.active())
    allow_for_noisy_rows(points, problem, findings, prior_);
  if (settings_->trends && !rates_tell_) allow_for_unknown_trend(pass_.pool.mean, prior_);
  // A few rows that differ by a hundred orders of magnitude can defeat the arithmetic.
  if (!is_finite(prior_))
    prior_ = counted() ? AveragePrior{} : flat_prior(points, settings_->symmetric);
  pass_.kind = Pass::Kind::kNone;
  // Cells that tell the mean index apart are many times more, and only a prior with zeros reads
  // them.
  const bool may_scale =
      settings_->scale_trend && !settings_->empirical_null && !leaves_out_rows(reported_);
  if (pass_.grid.mixed && may_have_zeros(findings, rows_)) {
    pass_.grid.mixed = false;
    pass_.grid.mean_index_width = slopes_.mean_index_sd;
    pass_.kind = Pass::Kind::kCells;
  } else if (may_scale && prior_.zero_share < kFewZeros && !slopes_.scale.empty()) {
    // With many zeros, the levels' spreads would show their shares of those and not their s.
    pass_.scale_effects = std::exchange(slopes_.scale, {});
    pass_.kind = Pass::Kind::kCells;
  }
}

void GroupFit::absorb_products(const Products& products) {
  const auto gains = slopes_.update(pass_.design, products, control_variance_, settings_->zeros,
                                    ++regressions_ == kMostRegressions);
  for (std::size_t j = 0; j < kControls; ++j) pass_.grid.mean.add(gains[j], pass_.controls[j]);
  pass_.grid.plain = false;
  pass_.mean_effects = slopes_.mean;
  pass_.zero_effects = slopes_.zero;
  pass_.zero_index_sd = slopes_.zero_index_sd;
  pass_.grid.zeros = settings_->zeros && slopes_.settled;
  if (pass_.grid.zeros && !pass_.grid.exact && slopes_.mean_index_sd > 0) {
    pass_.grid.mixed = counted() || (rows_ > kMixedRows && !leaves_out_rows(reported_));
    pass_.grid.mean_index_width = pass_.grid.mixed ? 0.0 : slopes_.mean_index_sd;
  }
  pass_.kind = Pass::Kind::kCells;
}

// A stray x stretches the rough cells until a few columns hold all the other rows, and a trend
// could thread their points. They are then counted again, in narrower ones.
bool GroupFit::zoom(const Axis& axis) {
  Grid& grid = pass_.grid;
  if (axis.sd == 0 || grid.x_width <= kRoughestCell * axis.sd || zooms_ == kMostZooms) return false;
  ++zooms_;
  grid.x_origin = axis.mean;
  grid.x_width = std::max(kRoughestCell * axis.sd / 2, grid.x_width / kRoughCells);
  return true;
}

void GroupFit::aim(const Problem& problem, const Fitted& pilot) {
  Grid& grid = pass_.grid;
  const double unit = problem.unit;
  const Curve mean = trend_of(problem, pilot.candidate, pilot.laplace.mean, kMean);
  const Curve log_scale = trend_of(problem, pilot.candidate, pilot.laplace.mean, kLogScale);
  const Component part = pilot.candidate.component(0);
  grid.rough = false;
  grid.axis = problem.axis;
  for (std::size_t node = 0; node < grid.axis.nodes(); ++node) {
    const double scale = unit * std::exp(std::clamp(log_scale.values[node], -50.0, 50.0));
    grid.mean.values[node] = problem.origin + unit * mean.values[node] + scale * part.location;
    grid.variance.values[node] = scale * scale * std::exp(2 * part.log_scale);
  }
  // Covariates multiply the cells, which are then coarser in x.
  const double per_sd =
      std::clamp(std::pow(problem.rows, 0.2), 4.0, pass_.design.empty() ? 8.0 : 4.0);
  grid.x_origin = grid.axis.mean;
  if (grid.log_se_width > 0) {
    grid.log_se_width = kWidestLogSeCell;
    grid.x_width = 2 * grid.axis.sd / per_sd + 1e-300;
  } else {
    grid.x_width = std::clamp(grid.axis.sd / per_sd, 1e-6, kWidestLogSeCell);
  }
  pass_.controls = {Curve::constant(1.0)};
  const std::vector<Column>& waves = problem.columns[kLogScale];
  for (std::size_t j = 0; j < std::min(waves.size(), kControls - 1); ++j) {
    pass_.controls[j + 1] = waves[j].curve;
  }
  control_variance_ = unit * unit;
}

}  // namespace empbayes::fitting
