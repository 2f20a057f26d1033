#include "fit/se_source.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "fit/entropy.hpp"

namespace empbayes::fitting {
namespace {

constexpr double kClip = 3.0;        // on a standardised residual
constexpr double kShortReach = 7.0;  // of a line, in sd of the estimates; a log reaches further
constexpr double kLongReach = 50.0;
constexpr double kLeastSd = 1e-4;  // of r; less is rounding
constexpr double kLargestH = 12.0;
constexpr int kSteps = 3;
// The link must gain kMargin + kRootMargin sqrt(n) + kRowMargin n in log-likelihood, since neither
// model is exact. Where missing it would do harm, it has the benefit of the entropies' error.
constexpr double kMargin = 5.0, kRootMargin = 0.15, kRowMargin = 0.0008, kRowError = 0.007;
// It may lose sqrt(n) + kSteepMargin n if theta would have to move over kSteep sd of the estimates
// per unit of log se, or for what look like counts of very different sizes.
constexpr double kSteepMargin = 0.01;
constexpr double kLinkParameters = 3;
constexpr double kSteep = 2.0;
constexpr double kDecisive = 2.0;                     // the gain that multiplies the odds by e
constexpr double kMisfit = 0.15, kMisfitShare = 0.4;  // the most that a link may leave by error
constexpr double kSteepH = 0.38;  // the change in h over one se; it is 0.5 for a single event
constexpr double kSure = 0.06;    // a chance this near 0 or 1 is taken for it
constexpr double kNarrow = 0.1, kWide = 0.45;  // the estimates' sd, over their way to a bound
constexpr double kOddForm = 0.015;
constexpr double kStrays = 0.002;   // the share of rows within their se of a bound that refutes it
constexpr double kHarmless = 0.25;  // the share of the variance of theta that a link may hide

struct Columns {
  Vector y, log_se, weight;
};

// -log p(x) - log p(z | x), per row. The spread of the standardised residuals z may follow x a
// little otherwise than the model says, but less spread than 1 is a misfit.
double joint_cost(const Vector& x, Vector z, const Vector& weight) {
  Spread spread = spread_of(x, weight);
  spread.sd = std::max(spread.sd, kLeastSd);
  const auto along = [&](std::size_t i) {
    return std::clamp((x[i] - spread.mean) / spread.sd, -kClip, kClip);
  };
  const auto square = [&](std::size_t i) { return std::min(z[i] * z[i], kClip * kClip); };
  double total = 0.0, squares = 1e-300, middle = 0.0, tilt = 0.0;
  for (std::size_t i = 0; i < z.size(); ++i) {
    total += weight[i];
    squares += weight[i] * square(i);
    middle += weight[i] * along(i);
    tilt += weight[i] * along(i) * square(i);
  }
  tilt = (tilt / squares - middle / total) / 2;
  tilt *= std::max(1 - 1 / (total * tilt * tilt + 1e-300), 0.0);  // less what noise would give
  squares = 0.0;
  for (std::size_t i = 0; i < z.size(); ++i) {
    z[i] *= std::exp(-tilt * (along(i) - middle / total));
    squares += weight[i] * square(i);
  }
  const double variance = std::clamp(squares / total, 1e-8, 1.0);
  return standard_entropy(x, weight, spread) + std::log(spread.sd) +
         standard_entropy(z, weight, {0.0, std::sqrt(variance)}) + (variance - 1) / 2;
}

// -log p(log se) - log p(estimate | se), per row.
double cost_of_dependence(const Columns& rows, const Problem& problem, const Fitted& pilot) {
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

// One form of h, whose size is fitted so that r is uncorrelated with the estimate's residual.
class Link {
 public:
  Link(const Columns& rows, const SeLink& form) : rows_(&rows), link_(form) {
    const std::size_t size = rows.y.size();
    for (const double y : rows.y) {
      at_estimate_.push_back(form.h(y));
      midway_.push_back(form.h((y + form.centre) / 2));
    }
    r_ = z_ = sd_ = Vector(size);
    for (int step = 0; step < kSteps; ++step) refit(step == 0);
    standardise();
    link_.lower_power *= size_;
    link_.upper_power *= size_;
  }

  const SeLink& link() const { return link_; }
  double sd_of_r() const { return spread_of(r_, rows_->weight).sd; }

  // -log p(r) - log p(estimate | r), per row.
  double cost() const {
    double total = 0.0, log_sd = 0.0;
    for (std::size_t i = 0; i < z_.size(); ++i) {
      total += rows_->weight[i];
      log_sd += rows_->weight[i] * (std::log(sd_[i]) + size_ * at_estimate_[i]);
    }
    return joint_cost(r_, z_, rows_->weight) + log_sd / total;
  }

 private:
  void standardise() {
    double total = 0.0, shift = 0.0, squares = 0.0, excess = 0.0;
    for (std::size_t i = 0; i < z_.size(); ++i) {
      r_[i] = rows_->log_se[i] - size_ * at_estimate_[i];
      const double noise = std::exp(2 * r_[i]);
      sd_[i] = std::sqrt(link_.variance + noise);
      // The variance-stabilised distance from the centre, the integral of exp(-h), by Simpson's
      // rule.
      const double stretch =
          (1 + 4 * std::exp(-size_ * midway_[i]) + std::exp(-size_ * at_estimate_[i])) / 6;
      z_[i] = ((rows_->y[i] - link_.centre) * stretch - level_) / sd_[i];
      const double clipped = std::clamp(z_[i], -kClip, kClip) * sd_[i];
      const double precision = 1 / (1 + (link_.variance + noise) / typical_);
      total += rows_->weight[i] * precision;
      shift += rows_->weight[i] * precision * clipped;
      squares += rows_->weight[i] * precision * precision;
      excess += rows_->weight[i] * precision * precision * (clipped * clipped - noise);
    }
    level_ += shift / total;
    link_.variance = std::max(excess / squares - shift * shift / total / total, 0.0);
  }

  void refit(bool first) {
    if (first) {
      typical_ = link_.variance + std::exp(2 * spread_of(rows_->log_se, rows_->weight).mean - 2);
    }
    standardise();
    double total = 0.0, instrument = 0.0, u = 0.0, t = 0.0, with_u = 0.0, with_t = 0.0,
           largest = 0.0;
    const bool even = link_.lower_power != 0 && link_.upper_power != 0;
    const double base = rows_->log_se[0];
    for (std::size_t i = 0; i < z_.size(); ++i) {
      const double precision = 1 / (1 + sd_[i] * sd_[i] / typical_);
      const double weight = rows_->weight[i] * (even ? 1.0 : precision);
      const double own = even ? at_estimate_[i] : std::clamp(z_[i], -kClip, kClip) * sd_[i];
      total += weight;
      instrument += weight * own;
      u += weight * (rows_->log_se[i] - base);
      t += weight * at_estimate_[i];
      with_u += weight * own * (rows_->log_se[i] - base);
      with_t += weight * own * at_estimate_[i];
      largest = std::max(largest, std::abs(at_estimate_[i]));
    }
    const double size = (with_u - instrument * u / total) / (with_t - instrument * t / total);
    size_ = size > 0 ? std::min(size, kLargestH / largest) : 0.0;  // the form sets the sign
  }

  const Columns* rows_;
  SeLink link_;
  Vector at_estimate_, midway_, r_, z_, sd_;
  double size_ = 0.0, level_ = 0.0, typical_ = 1.0;
};

// The least squares coefficients of log se on the logs of the distances to both poles.
SeLink with_both_powers(const Columns& rows, SeLink form) {
  SeLink lower = form, upper = form;
  lower.lower_power = upper.upper_power = 1.0;
  Square products(3);
  Vector targets(3);
  for (std::size_t i = 0; i < rows.y.size(); ++i) {
    const double row[] = {1.0, lower.h(rows.y[i]), upper.h(rows.y[i])};
    for (std::size_t a = 0; a < 3; ++a) {
      targets[a] += rows.weight[i] * row[a] * rows.log_se[i];
      for (std::size_t b = a; b < 3; ++b) products[a][b] += rows.weight[i] * row[a] * row[b];
    }
  }
  const Vector powers = Cholesky(products).solve(targets);
  if (powers[1] * powers[2] > 0) {
    form.lower_power = powers[1];
    form.upper_power = powers[2];
  }
  return form;
}

// Powers of the distance to a pole: at 0, near the data, or so far off that h is a line; and with a
// pole on each side, as for proportions and correlations, or with negative powers for
// standardised differences.
std::vector<SeLink> forms_of_h(const Columns& rows, const Problem& problem, bool rising) {
  const auto [lowest, highest] = std::ranges::minmax(rows.y);
  const double centre = std::clamp(problem.origin, lowest, highest);
  const double sd = std::max(problem.unit, spread_of(rows.y, rows.weight).sd);  // noisy rows too
  const auto form = [&](double reach_below, double reach_above, double gap) {
    const double low = std::max(lowest, centre - reach_below * sd);
    const double high = std::min(highest, centre + reach_above * sd);
    return SeLink{low,
                  high,
                  low - gap * (centre - low + sd),
                  high + gap * (high - centre + sd),
                  0.0,
                  0.0,
                  centre,
                  problem.marginal.variance * problem.unit * problem.unit};
  };
  std::vector<SeLink> forms;
  for (const double gap : {0.08, 0.2, 0.5, 100.0}) {
    const double reach = gap < 100 ? kLongReach : kShortReach;
    forms.push_back(rising ? form(kShortReach, reach, gap) : form(reach, kShortReach, gap));
    (rising ? forms.back().lower_power : forms.back().upper_power) = 1.0;
  }
  if (rising && lowest > 0) {
    forms.push_back({lowest, highest, 0.0, 2 * highest, 1.0, 0.0, centre, forms[0].variance});
  }
  if (!rising && highest < 0) {
    forms.push_back({lowest, highest, 2 * lowest, 0.0, 0.0, 1.0, centre, forms[0].variance});
  }
  for (const double gap : {0.02, 0.25, 3.0}) {
    const SeLink both = with_both_powers(rows, form(kShortReach, kShortReach, gap));
    if (both.active()) forms.push_back(both);
  }
  const auto unsound = [](const SeLink& each) {  // as where rounding puts a pole on the data
    return !(each.lower_pole < each.low && each.high < each.upper_pole);
  };
  std::erase_if(forms, unsound);
  return forms;
}

double smooth_step(double x) {
  x = std::clamp(x, 0.0, 1.0);
  return x * x * (3 - 2 * x);
}

// From 0 to 1: whether the estimates keep an se away from the bound, as those of counts must.
double keeps_clear(const Columns& rows, double bound, double side) {
  double total = 0.0, near = 0.0;
  for (std::size_t i = 0; i < rows.y.size(); ++i) {
    const double distance = side * (rows.y[i] - bound) * std::exp(-rows.log_se[i]);
    total += rows.weight[i];
    near += rows.weight[i] * smooth_step((0.9 - distance) / 0.4);
  }
  return smooth_step(1 - near / total / kStrays);
}

// Per row. A straighter h with some spread in theta fits about as well as the true one with none.
// Errors seldom grow faster than the distance from their bound, so such a form must show more.
double handicap_of(const SeLink& link, double rows) {
  return smooth_step((link.lower_power + link.upper_power - 1.2) / 0.3) *
         (kMargin / rows + kOddForm);
}

// The slope of m in log se, and its error.
std::pair<double, double> slope_of_mean(const Problem& problem, const Fitted& pilot) {
  if (pilot.candidate.first[kLogScale] == 0) return {0.0, 0.0};
  return {std::abs(pilot.laplace.mean[0]) / problem.axis.sd,
          std::sqrt(std::abs(pilot.laplace.covariance[0][0])) / problem.axis.sd};
}

// From 0 to 1. If a link of this slope were left in, m would take from the variance of theta 2 m'
// h' times the noise. That matters unless theta has far more.
double harm_of(double link_slope, const Problem& problem, const Fitted& pilot) {
  const double taken = 2 * slope_of_mean(problem, pilot).first * std::abs(link_slope) *
                       problem.unit * problem.bulk.noise;
  return smooth_step(taken / problem.bulk.generous_variance() / kHarmless - 1);
}

// Estimates whose se shrinks towards 0, or from below towards 1 or 100, are nearly always counts,
// shares or levels, with se as the root of the distance or up to the distance itself.
Suspicion suspicion_of_counts(const Columns& rows, const SeLink& link, const Problem& problem,
                              const Fitted& pilot) {
  const double slope = link.slope(link.centre), side = slope > 0 ? 1.0 : -1.0;
  for (const double bound : {0.0, 1.0, 100.0}) {
    const double distance = side * (link.centre - bound), power = std::abs(slope) * distance;
    if (!(distance > 0) || (bound > 0 && (side > 0 || link.low < 0))) continue;
    const double harm = harm_of(std::min(power, 1.0) / distance, problem, pilot);
    const double wide = smooth_step((problem.unit / distance - kNarrow) / (kWide - kNarrow));
    if (const double clear = harm + wide > 0 ? keeps_clear(rows, bound, side) : 0.0; clear > 0) {
      return {clear * harm, std::min(0.5 / power, 1.0), clear * wide};
    }
  }
  return {};
}

// Rows of one event: se is then as large as the estimate, and far from that at theta.
double weight_on_bound(const Columns& rows, const SeLink& link) {
  double total = 0.0;
  for (std::size_t i = 0; i < rows.y.size(); ++i) {
    const double slope = link.slope(rows.y[i]);
    total +=
        rows.weight[i] * smooth_step((std::abs(slope) * std::exp(rows.log_se[i]) - kSteepH) / 0.1);
  }
  return total;
}

double chance_of_link(double gain_per_row, const SeLink& link, const Suspicion& suspicion,
                      const Problem& problem, const Fitted& pilot) {
  const auto [slope, error] = slope_of_mean(problem, pilot);
  const double steep = std::max(
      smooth_step(slope - 2 * error - kSteep + 0.5) * (1 - suspicion.chance), suspicion.leniency);
  const double rows = problem.rows, root = std::sqrt(rows);
  // Among the noisiest rows m is steeper than its slope says.
  const double harm = harm_of(3 * link.slope(link.centre), problem, pilot);
  const double usual =
      kMargin + kRootMargin * root + std::lerp(kRowMargin, -kRowError, harm) * rows;
  const double margin = std::lerp(usual, -root - kSteepMargin * rows, steep);
  const double chance =
      1 / (1 + std::exp((margin - (rows - kLinkParameters) * gain_per_row) / kDecisive));
  return std::isnan(chance) ? 0.0 : std::clamp((chance - kSure) / (1 - 2 * kSure), 0.0, 1.0);
}

}  // namespace

SeSource find_se_source(const Points& points, const Problem& problem, const Fitted& pilot,
                        std::optional<bool> known, std::optional<Suspicion> suspicion) {
  if (known == false || problem.axis.sd < kLeastSd) return {};
  if (!known && problem.rows < kLinkParameters + 1.5) return {};  // some link fits any so few
  Columns rows;
  double association = 0.0;
  for (std::size_t i = 0; i < points.size(); ++i) {
    rows.y.push_back(points[i].y);
    rows.log_se.push_back(points[i].log_se);
    const double x = std::clamp(points[i].x, problem.axis.low, problem.axis.high);
    // A stray se says nothing of how the others were made.
    rows.weight.push_back(points[i].weight *
                          std::exp(-std::min(std::pow(points[i].x - x, 2), 200.0)));
    association +=
        points[i].weight * (x - problem.axis.mean) * std::clamp(problem.y[i], -kClip, kClip);
  }
  const double sd_of_log_se = spread_of(rows.log_se, rows.weight).sd;
  std::optional<Link> best;
  double least = HUGE_VAL, best_cost = 0.0;
  for (const SeLink& form : forms_of_h(rows, problem, association > 0)) {
    Link link(rows, form);
    // Noisy rows lie far out on both sides anyway, so a convex h must explain nearly all of se.
    if (form.lower_power < 0 && link.sd_of_r() > kMisfitShare * sd_of_log_se) continue;
    const double cost = link.cost(), handicap = handicap_of(link.link(), problem.rows);
    if (cost + handicap < least) {
      least = cost + handicap;
      best_cost = cost;
      best = std::move(link);
    }
  }
  if (!best || !best->link().active()) return {};
  double chance = known ? 1.0 : 0.0;
  if (!suspicion) {
    suspicion = suspicion_of_counts(rows, best->link(), problem, pilot);
    const double gain = cost_of_dependence(rows, problem, pilot) - best_cost;
    if (!known) chance = chance_of_link(gain, best->link(), *suspicion, problem, pilot);
  }
  const double share = std::lerp(suspicion->chance * suspicion->share, 1.0, chance);
  if (share == 0.0) return {};
  const double misfit = std::max(kMisfitShare * sd_of_log_se, kMisfit);
  SeSource source{best->link(), std::max(chance, suspicion->chance / 2), share == 1.0,
                  best->sd_of_r() > misfit};
  source.link.lower_power *= share;
  source.link.upper_power *= share;
  source.on_bound = weight_on_bound(rows, source.link);
  return source;
}

}  // namespace empbayes::fitting
