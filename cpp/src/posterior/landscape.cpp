#include "posterior/landscape.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace empbayes::posterior {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kTiny = 1e-300;
constexpr double kFlat = 1e-10;  // a cell whose bounds are relatively closer hides nothing
constexpr int kMostSteps = 400;
constexpr int kTrustedSteps = 6;  // after these, every other step bisects

double middle_of(const Sample& a, const Sample& z) { return a.t + 0.5 * (z.t - a.t); }

double fifth_power(double x) { return (x * x) * (x * x) * std::abs(x); }

double threshold_of(double log) { return std::max(std::exp(log), 2.0 * kTiny); }

}  // namespace

void Landscape::Crossing::take_logs() {
  const double density = std::max(at.density, kTiny);
  const double per_density = 1.0 / density;
  log_density = std::log(density);
  log_slope = at.slope * per_density;
  log_curvature = at.curvature * per_density - log_slope * log_slope;
}

// The slope is within `error` of its cubic Hermite interpolant, which lies among its Bernstein
// coefficients b; the density lies likewise among those of the cubic's integral, c.
void Landscape::bound(Knot& left, const Knot& right) {
  const Sample &a = left.at, &z = right.at;
  const double h = z.t - a.t;
  const double error = (h * h) * (h * h) * (a.roughness + z.roughness) * (1.0 / 384);
  const double b0 = a.slope, b1 = a.slope + h * a.curvature * (1.0 / 3);
  const double b3 = z.slope, b2 = z.slope - h * z.curvature * (1.0 / 3);
  left.least = kInfinity;
  left.most = -kInfinity;
  left.crossing = -1;
  if (std::min({b0, b1, b2, b3}) > error || std::max({b0, b1, b2, b3}) < -error) return;

  const double c1 = a.density + 0.25 * h * b0, c2 = c1 + 0.25 * h * b1, c3 = c2 + 0.25 * h * b2;
  const double least = std::min({a.density, c1, c2, c3, z.density}) - h * error;
  // No term peaks further than its sd from a knot, so none rises by more than exp(1/2).
  const double most = std::min(std::max({a.density, c1, c2, c3, z.density}) + h * error,
                               1.65 * (a.density + z.density));
  const double middle = middle_of(a, z);
  if (most - least <= kFlat * most || !(middle > a.t && middle < z.t)) return;
  left.least = least;
  left.most = most;
}

// Knots at the terms' means, thinned to leave each within its sd of one. Beyond the outermost means
// the density falls steadily, to nothing at a last knot.
void Landscape::place_knots() {
  const auto before = [](const Term& a, const Term& b) { return a.mean < b.mean; };
  const std::vector<Term>* terms = &post_->terms;
  if (!std::is_sorted(terms->begin(), terms->end(), before)) {
    by_mean_ = *terms;
    std::sort(by_mean_.begin(), by_mean_.end(), before);
    terms = &by_mean_;
  }
  knots_.clear();
  knots_.emplace_back();
  double last = -kInfinity, widest = 0.0;
  for (const Term& term : *terms) {
    if (term.mean - last > 0.75 * term.sd) knots_.emplace_back().at.t = last = term.mean;
    widest = std::max(widest, term.sd);
  }
  if (terms->back().mean > last) knots_.emplace_back().at.t = terms->back().mean;
  knots_.front().at.t = terms->front().mean - 40.0 * widest;
  knots_.emplace_back().at.t = terms->back().mean + 40.0 * widest;
}

Landscape::Landscape() {
  // A quadrature makes thousands of these, and growing from nothing would be a fifth of its time.
  knots_.reserve(12);
  probes_.reserve(8);
  crossings_.reserve(4);
  searches_.reserve(4);
  ends_.reserve(4);
  middles_.reserve(4);
}

void Landscape::survey(const Expansion& post) {
  post_ = &post;
  crossings_.clear();
  place_knots();
  const std::size_t last = knots_.size() - 1;
  probes_.clear();
  for (std::size_t k = 1; k < last; ++k) aim(knots_[k].at, knots_[k].at.t, 1.0);
  kernels::posterior_terms().shape(probes_.data(), probes_.size());
  for (std::size_t k = 1; k + 1 < last; ++k) bound(knots_[k], knots_[k + 1]);
}

// Halves cells until none could cross the threshold more than once.
void Landscape::isolate(double threshold) {
  const auto unclear = [&](const Knot& knot) {
    return knot.least <= threshold && threshold < knot.most;
  };
  while (std::size_t added = std::count_if(knots_.begin(), knots_.end(), unclear)) {
    probes_.clear();
    middles_.clear();
    std::size_t from = knots_.size();
    knots_.resize(from + added);
    while (added > 0) {  // from the right, so that each knot moves once
      const Knot& left = knots_[--from];
      if (unclear(left)) {
        const std::size_t middle = middles_.emplace_back(from + added--);
        aim(knots_[middle].at, middle_of(left.at, knots_[middle + 1].at), 1.0);
      }
      knots_[from + added] = left;
    }
    kernels::posterior_terms().shape(probes_.data(), probes_.size());
    for (const std::size_t middle : middles_) {
      bound(knots_[middle - 1], knots_[middle]);
      bound(knots_[middle], knots_[middle + 1]);
    }
  }
}

void Landscape::begin_searches(double threshold) {
  searches_.clear();
  bool inside = false;
  for (std::size_t k = 1; k < knots_.size(); ++k) {
    if ((knots_[k].at.density > threshold) == inside) continue;
    inside = !inside;
    Knot& left = knots_[k - 1];
    if (left.crossing < 0) {
      const Sample& high = inside ? knots_[k].at : left.at;
      const Sample& low = inside ? left.at : knots_[k].at;
      const bool low_is_nearer = high.density * low.density > threshold * threshold;
      left.crossing = static_cast<int>(crossings_.size());
      crossings_.emplace_back().at = low_is_nearer ? low : high;
      crossings_.back().take_logs();
    }
    const double a = left.at.t, z = knots_[k].at.t;
    searches_.emplace_back() = {left.crossing, inside ? 1.0 : -1.0, a, z, a, z, 0.0, false};
  }
}

// Steps to the crossing of the parabola that matches the log density, which is exact for a normal.
void Landscape::settle(double log_threshold, double threshold, double reach, bool with_tails) {
  const kernels::PosteriorTermKernels& kernel = kernels::posterior_terms();
  const double limit = 10.0 * fifth_power(reach);  // roughness / density is about 10 / sd^5
  for (int step = 0;; ++step) {
    probes_.clear();
    for (Search& search : searches_) {
      if (search.settled) continue;
      Crossing& from = crossings_[search.crossing];
      const double t = from.at.t;
      ((from.at.density > threshold) == (search.side > 0.0) ? search.high : search.low) = t;
      const double rise = log_threshold - from.log_density;
      const double square = from.log_slope * from.log_slope + 2.0 * from.log_curvature * rise;
      const double move =
          2.0 * rise / (from.log_slope + search.side * std::sqrt(std::max(square, 0.0)));
      const bool valid = t + move >= search.low && t + move <= search.high;
      const double middle = 0.5 * (search.low + search.high);
      if (from.has_tail || !with_tails) {
        // A spike narrower than the move may be unseen, but it can only stand at a knot.
        const double room = std::min(t + move - search.left, search.right - t - move);
        const bool clear = std::abs(move) < std::max(post_->narrowest, 0.1 * room);
        const bool close =
            valid && clear && fifth_power(move) * from.at.roughness < limit * from.at.density;
        const bool cornered = !(middle > search.low && middle < search.high) || step == kMostSteps;
        search.move = close ? move : 0.0;
        search.settled = close || cornered;
        if (search.settled) continue;
      }
      const bool trusted = valid && (step < kTrustedSteps || step % 2 == 1);
      aim(from.at, trusted ? t + move : middle, search.side);
      from.has_tail = with_tails;
    }
    if (probes_.empty()) return;
    (with_tails ? kernel.shape_and_tail : kernel.shape)(probes_.data(), probes_.size());

    for (const Search& search : searches_) {
      if (!search.settled) crossings_[search.crossing].take_logs();
    }
  }
}

void Landscape::find_ends(double log_threshold, double threshold, double reach, bool with_tails) {
  isolate(threshold);
  begin_searches(threshold);
  settle(log_threshold, threshold, reach, with_tails);
  ends_.clear();
  double last = -kInfinity;
  for (const Search& search : searches_) {
    ends_.push_back(last = std::max(crossings_[search.crossing].at.t + search.move, last));
  }
}

void Landscape::cross(double log_threshold) {
  find_ends(log_threshold, threshold_of(log_threshold), kFine, false);
}

Cut Landscape::cut(double log_threshold, double reach) {
  const double threshold = threshold_of(log_threshold);
  find_ends(log_threshold, threshold, reach, true);
  // A piece leaves out the tail below its lower end and that above its upper end.
  Cut cut;
  cut.outside = post_->mass * (1.0 - 0.5 * static_cast<double>(searches_.size()));
  for (const Search& search : searches_) {
    const Crossing& from = crossings_[search.crossing];
    const Sample& at = from.at;
    const double d = search.move;
    const double run = 1.0 / std::max(std::abs(from.log_slope + d * from.log_curvature), 1e-100);
    cut.outside += at.tail + search.side * d *
                                 (at.density + d * (0.5 * at.slope + d * at.curvature * (1.0 / 6)));
    cut.rate += threshold * run;
    cut.bend += threshold * run * (1.0 - from.log_curvature * run * run);
    cut.length -= search.side * (at.t + d);
  }
  return cut;
}

}  // namespace empbayes::posterior
