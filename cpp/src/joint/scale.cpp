#include "joint/scale.hpp"

#include <algorithm>
#include <cmath>

#include "joint/rows.hpp"

namespace empbayes::joint {
namespace {

constexpr int kPieces = 128;

}  // namespace

// The knots are even in the log of the ratio of the distances to the poles.
Scale::Scale(const SeLink& link) : link_(link) {
  if (!link.active()) return;
  const auto log_ratio = [&](double y) {
    return std::log(y - link.lower_pole) - std::log(link.upper_pole - y);
  };
  knots_.push_back({link.low, 0.0, std::exp(-link.h(link.low)), 0.0});
  for (int k = 1; k <= kPieces; ++k) {
    const double u = std::lerp(log_ratio(link.low), log_ratio(link.high), 1.0 * k / kPieces);
    const double part = (link.upper_pole - link.lower_pole) / (1 + std::exp(std::abs(u)));
    const double y = u < 0 ? link.lower_pole + part : link.upper_pole - part;
    Knot& last = knots_.back();
    if (!(y > last.y)) continue;
    const double slope = std::exp(-link.h(y));
    last.bend = (slope - last.slope) / (y - last.y);
    knots_.push_back({y, last.g + (y - last.y) * (slope + last.slope) / 2, slope, 0.0});
  }
  const double origin = g(0.0);
  for (Knot& knot : knots_) knot.g -= origin;
}

Scale::Knot Scale::last_before(double value, double Knot::* field) const {
  const auto next = std::ranges::upper_bound(knots_, value, {}, field);
  return next == knots_.begin() ? Knot{next->y, next->g, next->slope, 0.0} : next[-1];
}

double Scale::g(double y) const {
  const Knot knot = last_before(y, &Knot::y);
  return knot.g + (y - knot.y) * (knot.slope + knot.bend * (y - knot.y) / 2);
}

Scale::Value Scale::inverse(double value) const {
  const Knot knot = last_before(value, &Knot::g);
  const double rise = value - knot.g;
  const double slope = std::sqrt(std::max(knot.slope * knot.slope + 2 * knot.bend * rise, 1e-300));
  return {knot.y + 2 * rise / (knot.slope + slope), 1 / slope};
}

// An estimate on a pole, such as a count of 0, was given the se of one about that far from it.
Scale::Value Scale::stabilised(double estimate, double se) const {
  double at = estimate;
  if (estimate < link_.low) at = std::clamp(link_.lower_pole + se, link_.low, link_.centre);
  if (estimate > link_.high) at = std::clamp(link_.upper_pole - se, link_.centre, link_.high);
  // The shift is a quarter of an event. Where far less is expected, it is what is expected.
  const double full = se * std::clamp(link_.slope(at) * se, -1.0, 1.0) / 2;
  const double expected = full > 0 ? std::max(estimate, link_.centre) - link_.lower_pole
                                   : link_.upper_pole - std::min(estimate, link_.centre);
  const double shift = full / (1 + std::abs(full) / expected);
  return {std::clamp(g(estimate + shift), -kLargestValue, kLargestValue), std::exp(-link_.h(at))};
}

// By Gauss's rule of three points. The variance is that of the first two Hermite terms.
Normal Scale::natural(const Normal& term) const {
  if (!active() || (term.mean == 0 && term.variance == 0)) return term;
  const double step = std::sqrt(3 * term.variance);
  const Value low = inverse(term.mean - step), middle = inverse(term.mean),
              high = inverse(term.mean + step);
  const double slope = (low.slope + 4 * middle.slope + high.slope) / 6;
  const double lift = (low.estimate + high.estimate - 2 * middle.estimate) / 6;
  return {term.weight, middle.estimate + lift, slope * slope * term.variance + 2 * lift * lift};
}

StabilisedRows::StabilisedRows(const JointRows& given,
                               const std::function<std::span<const Scale>(std::size_t)>& scales_of)
    : rows(given), estimate_(given.estimate.begin(), given.estimate.end()) {
  const std::size_t d = given.columns;
  const bool own = !given.error_cov.empty();
  std::span<const double>& errors = own ? rows.error_cov : rows.se;
  errors_.assign(errors.begin(), errors.end());
  errors = errors_;
  rows.estimate = estimate_;
  for (std::size_t row = 0; row < row_count(given); ++row) {
    const std::int32_t group = given.group.empty() ? 0 : given.group[row];
    if (group < 0) continue;
    const std::span<const Scale> scales = scales_of(group);
    for (std::size_t j = 0; j < scales.size(); ++j) {
      const std::size_t cell = row * d + j;
      const double se = se_at(given, row, j);
      if (!scales[j].active() || !(se <= kLargestValue)) continue;
      // Without its estimate, an se cannot be put on the scale.
      const Scale::Value value = std::isnan(estimate_[cell])
                                     ? Scale::Value{estimate_[cell], std::nan("")}
                                     : scales[j].stabilised(estimate_[cell], se);
      estimate_[cell] = value.estimate;
      if (!own) errors_[cell] *= value.slope;
      for (std::size_t l = 0; own && l < d; ++l) {
        errors_[cell * d + l] *= value.slope;
        errors_[(row * d + l) * d + j] *= value.slope;
      }
    }
  }
}

}  // namespace empbayes::joint
