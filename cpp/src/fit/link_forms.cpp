#include "fit/link_forms.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "fit/entropy.hpp"

namespace empbayes::fitting {
namespace {

constexpr double kClip = 3.0;        // on a standardised residual
constexpr double kShortReach = 7.0;  // of a line, in sd of the estimates; a log reaches further
constexpr double kLongReach = 50.0, kStrayZ = 300.0;
constexpr double kNearestGap = 0.08;  // from the data to a pole, in those sd
constexpr double kClear = 0.3;        // in se
constexpr double kRounding = 1e-9;
constexpr double kLargestH = 25.0;
constexpr double kBeyondSe = 1.0;  // h may pass the range of log se by so much
constexpr int kSteps = 3;
constexpr double kOddForm = 5.0, kOddFormPerRow = 0.015;  // in log-likelihood

// One form of h, whose size is fitted so that r is uncorrelated with the estimate's residual.
class Link {
 public:
  Link(const SePairs& rows, const SeLink& form) : rows_(&rows), link_(form) {
    const std::size_t size = rows.y.size();
    for (const double y : rows.y) {
      at_estimate_.push_back(form.h(y));
      if (has_two_poles()) midway_.push_back(form.h((y + form.centre) / 2));
    }
    // A few distinct estimates leave h free between them, and at the centre it is 0.
    const auto [least, most] = std::ranges::minmax(rows.log_se);
    const auto [lowest, highest] = std::ranges::minmax(at_estimate_);
    largest_size_ = std::min(most - least + kBeyondSe, kLargestH) / std::max(-lowest, highest);
    r_ = z_ = sd_ = Vector(size);
    for (int step = 0; step < kSteps; ++step) refit(step == 0);
    standardise();
  }

  SeLink link() const {
    SeLink sized = link_;
    sized.lower_power *= size_;
    sized.upper_power *= size_;
    return sized;
  }

  // With h larger by the error in its size.
  Link enlarged() const {
    Link larger = *this;
    larger.size_ = std::min(size_ + error_per_sd_ * sd_of_r(), largest_size_);
    larger.standardise();
    larger.standardise();
    return larger;
  }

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
  // The integral of exp(-h) from the centre: exact for one pole, and by Simpson's rule for two.
  double stabilised(std::size_t i) const {
    const double y = rows_->y[i], at_y = std::exp(-size_ * at_estimate_[i]);
    if (has_two_poles()) {
      return (y - link_.centre) * (1 + 4 * std::exp(-size_ * midway_[i]) + at_y) / 6;
    }
    const double pole = link_.lower_power != 0 ? link_.lower_pole : link_.upper_pole;
    const double held = std::clamp(y, link_.low, link_.high);
    const double within = std::abs(1 - size_) < 1e-6
                              ? (link_.centre - pole) * at_estimate_[i]
                              : ((held - pole) * at_y - (link_.centre - pole)) / (1 - size_);
    return within + (y - held) * at_y;
  }

  bool has_two_poles() const { return link_.lower_power != 0 && link_.upper_power != 0; }

  void standardise() {
    double total = 0.0, shift = 0.0, squares = 0.0, excess = 0.0;
    for (std::size_t i = 0; i < z_.size(); ++i) {
      r_[i] = rows_->log_se[i] - size_ * at_estimate_[i];
      const double noise = std::exp(2 * r_[i]);
      sd_[i] = std::sqrt(link_.variance + noise);
      z_[i] = (stabilised(i) - level_) / sd_[i];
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
           squares = 0.0;
    const bool even = has_two_poles();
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
      squares += weight * precision * own * own;
    }
    const double gain = with_t - instrument * t / total,
                 size = (with_u - instrument * u / total) / gain;
    error_per_sd_ = even ? 0.0 : std::sqrt(squares) / std::abs(gain);
    size_ = size > 0 ? std::min(size, largest_size_) : 0.0;  // the form sets the sign
  }

  const SePairs* rows_;
  SeLink link_;
  Vector at_estimate_, midway_, r_, z_, sd_;
  double size_ = 0.0, level_ = 0.0, typical_ = 1.0;
  double largest_size_ = 0.0, error_per_sd_ = 0.0;
};

// The least squares coefficients of log se on the logs of the distances to both poles.
SeLink with_both_powers(const SePairs& rows, SeLink form) {
  form.lower_power = form.upper_power = 0.0;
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

// The form for the negated estimates.
SeLink mirrored(const SeLink& form) {
  return {-form.high,       -form.low,        -form.upper_pole, -form.lower_pole,
          form.upper_power, form.lower_power, -form.centre,     form.variance};
}

// The forms to try, for rows whose se rises with the estimate.
class Forms {
 public:
  Forms(SePairs rows, double origin, const Problem& problem)
      : rows_(std::move(rows)),
        lowest_(std::ranges::min(rows_.y)),
        highest_(std::ranges::max(rows_.y)),
        centre_(std::clamp(origin, lowest_, highest_)),
        sd_(std::max(problem.unit, spread_of(rows_.y, rows_.weight).sd)),  // noisy rows too
        variance_(problem.marginal.variance * problem.unit * problem.unit) {}

  // Powers of the distance to a pole near the data, or so far off that h is a line.
  void add_one_pole(std::vector<SeLink>& forms) const {
    const double reach = long_reach();
    for (const double gap : {kNearestGap, 0.2, 0.5}) forms.push_back(reaching(reach, gap));
    forms.push_back(reaching(kShortReach, 100.0));
  }

  // Levels over orders of magnitude may have a floor of noise, and so a pole just beyond the least.
  void add_close_pole(std::vector<SeLink>& forms) const {
    for (const double share : {0.1, 1.0, 4.0}) {
      const double gap = share * (centre_ - lowest_);
      if (gap < kNearestGap * sd_)
        forms.push_back(form(lowest_, highest_, lowest_ - gap, highest_ + gap));
    }
  }

  // Estimates at or near 0 count as the least that stands clear of it.
  void add_pole_at_zero(std::vector<SeLink>& forms) const {
    double least = HUGE_VAL;
    for (std::size_t i = 0; i < rows_.y.size(); ++i) {
      if (rows_.y[i] > kClear * std::exp(rows_.log_se[i])) least = std::min(least, rows_.y[i]);
    }
    if (lowest_ > -kRounding * sd_ && least < centre_)
      forms.push_back(form(least, highest_, 0.0, 2 * highest_));
  }

  // As for proportions and correlations, or with negative powers for standardised differences.
  void add_two_poles(std::vector<SeLink>& forms) const {
    for (const double gap : {0.02, 0.25, 3.0}) {
      const SeLink both = with_both_powers(rows_, reaching(kShortReach, gap));
      if (both.active()) forms.push_back(both);
    }
  }

 private:
  SeLink form(double low, double high, double lower_pole, double upper_pole) const {
    return {low, high, lower_pole, upper_pole, 1.0, 0.0, centre_, variance_};
  }

  SeLink reaching(double reach, double gap) const {
    const double low = std::max(lowest_, centre_ - kShortReach * sd_);
    const double high = std::min(highest_, centre_ + reach * sd_);
    return form(low, high, low - gap * (centre_ - low + sd_), high + gap * (high - centre_ + sd_));
  }

  // Or to the last row whose se has grown with it, unlike a stray's.
  double long_reach() const {
    double reach = kLongReach;
    for (std::size_t i = 0; i < rows_.y.size(); ++i) {
      const double distance = rows_.y[i] - centre_;
      if (distance < kStrayZ * std::exp(rows_.log_se[i])) reach = std::max(reach, distance / sd_);
    }
    return reach;
  }

  SePairs rows_;
  double lowest_, highest_, centre_, sd_, variance_;
};

std::vector<SeLink> forms_of_h(const SePairs& rows, const Problem& problem) {
  const double side = rows.rising ? 1.0 : -1.0;
  SePairs rising = rows;
  for (double& y : rising.y) y *= side;
  const Forms source(std::move(rising), side * problem.origin, problem);
  std::vector<SeLink> forms;
  source.add_one_pole(forms);
  source.add_close_pole(forms);
  source.add_pole_at_zero(forms);
  source.add_two_poles(forms);
  const auto unsound = [](const SeLink& each) {  // as where rounding puts a pole on the data
    return !(each.lower_pole < each.low && each.high < each.upper_pole);
  };
  std::erase_if(forms, unsound);
  if (!rows.rising) std::ranges::transform(forms, forms.begin(), mirrored);
  return forms;
}

// Per row. A straighter h with some spread in theta fits about as well as the true one with none.
// Errors seldom grow faster than the distance from their bound, so such a form must show more.
double handicap_of(const SeLink& link, double rows) {
  return smooth_step((link.lower_power + link.upper_power - 1.2) / 0.3) *
         (kOddForm + kOddFormPerRow * rows) / rows;
}

}  // namespace

SePairs::SePairs(const Points& points, const Problem& problem) {
  double association = 0.0;
  for (std::size_t i = 0; i < points.size(); ++i) {
    y.push_back(points[i].y);
    log_se.push_back(points[i].log_se);
    const double x = std::clamp(points[i].x, problem.axis.low, problem.axis.high);
    // A stray se says nothing of how the others were made.
    weight.push_back(points[i].weight * std::exp(-std::min(std::pow(points[i].x - x, 2), 200.0)));
    association +=
        points[i].weight * (x - problem.axis.mean) * std::clamp(problem.y[i], -kClip, kClip);
  }
  rising = association > 0;
  // Nor does a stray estimate on the quiet side, such as a code of -999 among prices.
  const double side = rising ? -1.0 : 1.0;
  const auto is_stray = [&](std::size_t i) {
    return side * problem.y[i] > kShortReach * std::sqrt(1 + problem.noise[i]);
  };
  for (std::size_t i = 0; i < y.size(); ++i) {
    if (is_stray(i)) y[i] = problem.origin, weight[i] = 0.0;
  }
}

double joint_cost(const Vector& x, Vector z, const Vector& weight) {
  Spread spread = spread_of(x, weight);
  spread.sd = std::max(spread.sd, kLeastSdOfR);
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

std::optional<FittedLink> best_link(const SePairs& rows, const Problem& problem,
                                    bool by_likelihood) {
  const double sd_of_log_se = spread_of(rows.log_se, rows.weight).sd;
  std::optional<Link> best;
  double least = HUGE_VAL, best_cost = 0.0;
  for (const SeLink& form : forms_of_h(rows, problem)) {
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
  if (!best) return {};
  // Where se has an edge, the likelihood knows the size of h far better than the correlation does.
  for (int step = 0; by_likelihood && step < kSteps; ++step) {
    Link larger = best->enlarged();
    const double cost = larger.cost();
    if (!(cost < best_cost - 1 / problem.rows)) break;
    best_cost = cost;
    best = std::move(larger);
  }
  if (!best->link().active()) return {};
  return FittedLink{best->link(), best_cost, best->sd_of_r()};
}

}  // namespace empbayes::fitting
