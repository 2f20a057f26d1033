#include "fit/se_source.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "fit/entropy.hpp"
#include "fit/link_forms.hpp"

namespace empbayes::fitting {
namespace {

// The link must gain kMargin + kRootMargin sqrt(n) + kRowMargin n in log-likelihood, since neither
// model is exact. Where missing it would do harm, it may lose kHarmMargin + kRowError n, which is
// the entropies' error.
constexpr double kMargin = 5.0, kRootMargin = 0.15, kRowMargin = 0.0008;
constexpr double kHarmMargin = 2.0, kRowError = 0.007;
// It may lose sqrt(n) + kSteepMargin n if theta would have to move over kSteep sd of the estimates
// per unit of log se, or for what look like counts of very different sizes.
constexpr double kSteepMargin = 0.01, kSteep = 2.0;
constexpr double kLinkParameters = 3;
constexpr double kFewestRows = kLinkParameters + 1.5;  // some link fits any fewer
constexpr double kDecisive = 2.0;                      // the gain that multiplies the odds by e
constexpr double kSure = 0.06;                         // a chance this near 0 or 1 is taken for it
constexpr double kSteepH = 0.38;  // the change in h over one se; it is 0.5 for a single event
constexpr double kNarrow = 0.1, kWide = 0.45;  // the estimates' sd, over their way to a bound
constexpr double kSomeWidth = 0.15, kPowerError = 0.14;
constexpr double kStrays = 0.002;   // the share of rows within their se of a bound that refutes it
constexpr double kHarmless = 0.25;  // the share of the variance of theta that a link may hide
constexpr double kUsualSkew = 2.0;  // of raw values
constexpr double kRefutingLoss = 0.025;  // in log-likelihood per row

// -log p(log se) - log p(estimate | se), per row.
double cost_of_dependence(const SePairs& rows, const Problem& problem, const Fitted& pilot) {
  const Curve mean = trend_of(problem, pilot.candidate, pilot.laplace.mean, kMean);
  const Curve log_scale = trend_of(problem, pilot.candidate, pilot.laplace.mean, kLogScale);
  const Component part = pilot.candidate.component(0);
  Vector z(rows.y.size());
  double total = 0.0, log_sd = 0.0;
  for (std::size_t i = 0; i < z.size(); ++i) {
    const double scale = std::exp(std::clamp(log_scale.at(problem.places[i]), -50.0, 50.0));
    const double sd = std::sqrt(scale * scale * problem.bulk.variance + problem.noise[i]);
    z[i] = (problem.y[i] - mean.at(problem.places[i]) - scale * part.location) / sd;
    total += rows.weight[i];
    log_sd += rows.weight[i] * std::log(sd * problem.unit);
  }
  return joint_cost(rows.log_se, std::move(z), rows.weight) + log_sd / total;
}

// From 0 to 1: whether the estimates keep an se away from the bound, as those of counts must.
double keeps_clear(const SePairs& rows, double bound, double side) {
  double total = 0.0, near = 0.0;
  for (std::size_t i = 0; i < rows.y.size(); ++i) {
    const double distance = side * (rows.y[i] - bound) * std::exp(-rows.log_se[i]);
    total += rows.weight[i];
    near += rows.weight[i] * smooth_step((0.9 - distance) / 0.4);
  }
  return smooth_step(1 - near / total / kStrays);
}

// The slope of m in log se, and its error.
std::pair<double, double> slope_of_mean(const Problem& problem, const Fitted& pilot) {
  if (pilot.candidate.first[kLogScale] == 0) return {0.0, 0.0};
  return {std::abs(pilot.laplace.mean[0]) / problem.axis.sd,
          std::sqrt(std::abs(pilot.laplace.covariance[0][0])) / problem.axis.sd};
}

// The mean square of m's trend, in each row's own sd.
double share_explained(const Problem& problem, const Fitted& pilot) {
  const Curve mean = trend_of(problem, pilot.candidate, pilot.laplace.mean, kMean);
  double sum = 0.0;
  for (std::size_t i = 0; i < problem.places.size(); ++i) {
    const double square = std::pow(mean.at(problem.places[i]), 2);
    sum += problem.weight[i] * square / (square + problem.bulk.variance + problem.noise[i]);
  }
  return sum / problem.rows;
}

// From 0 to 1. If this share of the noise leaked into m, the variance of theta would lose twice as
// much. That matters unless theta has far more.
double harm_of(double leak, const Problem& problem) {
  return smooth_step(2 * leak * problem.bulk.noise / problem.bulk.generous_variance() / kHarmless -
                     1);
}

// Estimates whose se shrinks towards 0, or from below towards 1 or 100, are nearly always counts,
// shares or levels, with se as the root of the distance or up to the distance itself.
Suspicion suspicion_of_counts(const SePairs& rows, const SeLink& link, const Problem& problem,
                              const Fitted& pilot) {
  const double slope = link.slope(link.centre), side = slope > 0 ? 1.0 : -1.0;
  const double slope_of_m = slope_of_mean(problem, pilot).first * problem.unit;
  for (const double bound : {0.0, 1.0, 100.0}) {
    if (bound > 0 && (side > 0 || link.low < 0)) continue;
    // A share's other bound bends its se the other way, and halfway between them it is level.
    const double near = side * (link.centre - bound);
    const double whole = bound > 0 ? bound : link.low > 0 && link.high < 1 ? 1.0 : HUGE_VAL;
    const double distance = 1 / (1 / near - 1 / (whole - near)), power = std::abs(slope) * distance;
    if (!(near > 0 && near < whole / 2)) continue;
    const double width = problem.unit / distance;
    const double wide = smooth_step((width - kNarrow) / (kWide - kNarrow));
    // Among wide counts the leak makes the extremes of se too sure, however much theta varies.
    const double counts =
        smooth_step(width / kSomeWidth - 1) * smooth_step(2 - std::abs(power - 0.5) / kPowerError);
    const double harm =
        std::max(harm_of(slope_of_m * std::min(power, 1.0) / distance, problem), counts);
    if (const double clear = harm + wide > 0 ? keeps_clear(rows, bound, side) : 0.0; clear > 0) {
      return {clear * harm, std::min(0.5 / power, 1.0), clear * wide};
    }
  }
  return {};
}

// The share of the suspicion from df that stands. Theta may predict the true sd instead, which
// shows if the values would need an unusual skew and the likelihood is against it too.
double plausibility_of_skew(const Points& points, const SeLink& link, double gain_per_row,
                            const Problem& problem) {
  double per_df = 0.0;
  for (const Point& point : points) per_df += point.weight * std::min(point.per_df, 1.0);
  const double sd = problem.unit * std::sqrt(problem.marginal.noise * problem.rows / per_df);
  const double skew = 2 * std::abs(link.slope(link.centre)) * sd;
  const double refuted =
      smooth_step(skew - kUsualSkew) * smooth_step(-gain_per_row / kRefutingLoss - 1);
  return 1 - refuted;
}

// Rows of one event: se is then as large as the estimate, and far from that at theta.
double weight_on_bound(const SePairs& rows, const SeLink& link) {
  double total = 0.0;
  for (std::size_t i = 0; i < rows.y.size(); ++i) {
    const double slope = link.slope(rows.y[i]);
    total +=
        rows.weight[i] * smooth_step((std::abs(slope) * std::exp(rows.log_se[i]) - kSteepH) / 0.1);
  }
  return total;
}

// The rows that can bear out a link. Copies, as a join makes them, fit whatever their first does.
double telling_rows(const Points& points, double rows) {
  std::vector<std::pair<double, double>> pairs;
  for (const Point& point : points) pairs.emplace_back(point.y, point.log_se);
  std::ranges::sort(pairs);
  const auto distinct = static_cast<double>(pairs.size() - std::ranges::unique(pairs).size());
  return distinct < kFewestRows ? 0.0 : rows * distinct / static_cast<double>(pairs.size());
}

double chance_of_link(double gain_per_row, double rows, double harm, const Suspicion& suspicion,
                      const Problem& problem, const Fitted& pilot) {
  if (rows < kFewestRows) return 0.0;
  const auto [slope, error] = slope_of_mean(problem, pilot);
  const double steep = std::max(
      smooth_step(slope - 2 * error - kSteep + 0.5) * (1 - suspicion.chance), suspicion.leniency);
  const double root = std::sqrt(rows);
  const double usual = std::lerp(kMargin + kRootMargin * root + kRowMargin * rows,
                                 -kHarmMargin - kRowError * rows, harm);
  const double margin = std::lerp(usual, -root - kSteepMargin * rows, steep);
  const double chance =
      1 / (1 + std::exp((margin - (rows - kLinkParameters) * gain_per_row) / kDecisive));
  return std::isnan(chance) ? 0.0 : std::clamp((chance - kSure) / (1 - 2 * kSure), 0.0, 1.0);
}

}  // namespace

SeSource find_se_source(const Points& points, const Problem& problem, const Fitted& pilot,
                        std::optional<bool> known, std::optional<Suspicion> of_skew) {
  if (known == false || problem.axis.sd < kLeastSdOfR) return {};
  if (!known && problem.rows < kFewestRows) return {};
  const SePairs rows(points, problem);
  double harm = harm_of(share_explained(problem, pilot), problem);
  const std::optional<FittedLink> best = best_link(rows, problem, harm > 0);
  if (!best) return {};
  const double gain = cost_of_dependence(rows, problem, pilot) - best->cost;
  Suspicion suspicion = suspicion_of_counts(rows, best->link, problem, pilot);
  if (of_skew) {
    suspicion.chance = of_skew->chance * plausibility_of_skew(points, best->link, gain, problem);
    suspicion.share = of_skew->share;
  } else {
    harm *= 1 - suspicion.chance;  // the counts' part is taken out anyway
  }
  const double telling = telling_rows(points, problem.rows);
  const double chance =
      known ? 1.0 : chance_of_link(gain, telling, harm, suspicion, problem, pilot);
  const double share = std::lerp(suspicion.chance * suspicion.share, 1.0, chance);
  if (share == 0.0) return {};
  const double misfit = std::max(kMisfitShare * spread_of(rows.log_se, rows.weight).sd, kMisfit);
  SeSource source{best->link, std::max(chance, suspicion.chance / 2), share == 1.0,
                  best->sd_of_r > misfit};
  source.link.lower_power *= share;
  source.link.upper_power *= share;
  source.on_bound = weight_on_bound(rows, source.link);
  return source;
}

}  // namespace empbayes::fitting
