#include "fit/problem.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "fit/beliefs.hpp"
#include "fit/errors.hpp"
#include "kernels/student.hpp"
#include "likelihood/beyond.hpp"

namespace empbayes::fitting {
namespace {

// In standard units. They keep every product in the kernel finite.
constexpr double kLargestY = 1e60, kLeastNoise = 1e-60, kMostNoise = 1e120;

constexpr double kSignalsHidingBias = 0.2;  // zeros alone give a share of 0.07
constexpr double kLeastSdOfLogSe = 0.1;
constexpr double kRowsForBias = 200, kRowsForBends = 1500;  // fewer could not show them

// More rows support more waves.
std::size_t waves_for(double rows) { return rows < 40 ? 1 : rows < 400 ? 2 : 4; }

// Of zeros among the reported rows. A strict threshold is chosen to keep them out, so their odds
// fall as about the root of their chance of passing it.
double chance_past(const Beyond& reported, double chance) {
  return with_odds_times(chance, std::exp(-std::max(reported.z * reported.z - 4, 0.0) / 4));
}

}  // namespace

Problem::Problem(const Points& points, const Freedom& allowed)
    : freedom(allowed), beliefs(beliefs_about(allowed.likelihood)) {
  std::vector<Observation> observations;
  for (const Point& point : points) {
    observations.push_back({point.weight, point.y + point.moved_y, std::exp(2 * point.log_se)});
    rows += point.weight;
  }
  Bulk found = with_bounded_noise(freedom.likelihood, bulk_of(observations));
  if (leaves_out_rows(freedom.reported)) found = reported_bulk(points, found);
  beliefs.zeros_chance = chance_past(freedom.reported, beliefs.zeros_chance);
  origin = found.centre;
  unit = std::sqrt(found.variance + found.noise);
  marginal = bulk = {0.0, found.variance / unit / unit, found.noise / unit / unit, found.rows};
  axis = axis_of(points, relevance_of(points, found), std::round(rows));

  const std::size_t padded = points.size() + (-points.size() % kernels::kWidestLanes);
  for (Vector* values : {&y, &blur, &null_z, &weight}) values->assign(padded, 0.0);
  for (Vector* values : {&noise, &per_se, &faint}) values->assign(padded, 1.0);
  for (std::size_t i = 0; i < points.size(); ++i) {
    y[i] = std::clamp((observations[i].y - origin) / unit, -kLargestY, kLargestY);
    noise[i] = std::clamp(observations[i].noise / unit / unit, kLeastNoise, kMostNoise);
    blur[i] = std::min(points[i].blur / unit / unit, kMostNoise);
    null_z[i] = points[i].null_z;
    per_se[i] = points[i].null_factor / std::sqrt(noise[i]);
    // An se far beyond all that inform theta is often a code for a missing value.
    const double beyond = freedom.input_is_log_se ? std::max(points[i].x - axis.high, 0.0) : 0.0;
    weight[i] = points[i].weight * std::max(std::exp(-std::min(beyond * beyond, 200.0)),
                                            telling(y[i] * y[i] / noise[i]));
    faint[i] = 0.25 / (std::sqrt(1 + noise[i]) + std::abs(y[i]));  // even in log distance
    places.push_back(axis.place(points[i].x + points[i].moved_x));
  }
  rows = std::accumulate(weight.begin(), weight.end(), 0.0);
  double signals = 3.0;  // so that a few on one side say little
  for (std::size_t i = 0; i < points.size(); ++i) {
    signals += weight[i] * away_from_zero(null_z[i]);
    signal_z += weight[i] * away_from_zero(null_z[i]) * std::clamp(null_z[i], -5.0, 5.0);
  }
  signal_z /= signals;
  signal_share = signals / (rows + 3);
  add_errors(points);
  add_columns(points);
  if (freedom.likelihood != Likelihood::kNormal) counts.emplace(*this, points);
}

void Problem::add_errors(const Points& points) {
  if (std::ranges::any_of(points, [](const Point& point) { return point.per_df > 0; })) {
    df.assign(size(), kernels::kNormalDf);
    for (std::size_t i = 0; i < points.size(); ++i) df[i] = std::min(1 / points[i].per_df, df[i]);
  }
  if (!leaves_out_rows(freedom.reported)) return;
  zero.assign(size(), 0.0);
  edge.assign(size(), 1.0);
  for (std::size_t i = 0; i < points.size(); ++i) {
    zero[i] = (points[i].moved_y - points[i].mean_index) / unit;
    edge[i] = points[i].edge;
  }
}

void Problem::add_columns(const Points& points) {
  const double count = std::round(rows);
  const auto add = [&](Predictor which, Column::Kind kind, const Curve& curve, double scale) {
    Vector values(size());
    for (std::size_t i = 0; i < places.size(); ++i) {
      const bool own = which == kBias;  // the z-scores did not move
      values[i] = curve.at(own ? axis.place(points[i].x) : places[i]);
    }
    columns[which].push_back({kind, curve, scale, std::move(values)});
  };
  const auto add_index = [&](Predictor which, double Point::* index, double per, double scale) {
    Vector values(size());
    for (std::size_t i = 0; i < points.size(); ++i) {
      values[i] = std::clamp(points[i].*index / per, -kLargestY, kLargestY);
    }
    if (scale > 0.0) columns[which].push_back({Column::kIndex, {}, scale, std::move(values)});
  };
  add(kZeroOdds, Column::kLevel, Curve::constant(1.0), 1.0);
  const bool biased = freedom.bias && count >= kRowsForBias;
  if (biased) add(kBias, Column::kLevel, Curve::constant(1.0), 1.0);
  if (axis.sd > (freedom.input_is_log_se ? 1e-6 : 0.0)) {
    Vector precision(places.size());
    for (std::size_t i = 0; i < places.size(); ++i) precision[i] = weight[i] / (1 + noise[i]);
    const Basis basis =
        basis_of(axis, places, precision, freedom.input_is_log_se ? kLeastSdOfLogSe : 0.0);
    const auto add_waves = [&](Predictor which, std::size_t waves) {
      for (std::size_t wave = 0; wave < std::min(waves, basis.waves.size()); ++wave) {
        add(which, wave == 0 ? Column::kSlope : Column::kBend, basis.waves[wave],
            wave == 0 ? 1.0 : 1.0 / wave);
      }
    };
    const double growth = freedom.input_is_log_se ? kBeliefs.bend_growth / axis.sd : 0.0;
    const auto add_bends = [&](Predictor which, double side) {
      for (std::size_t piece = 0; piece < axis.pieces; ++piece) {
        const double along = axis.at_node(2 * piece + 1) - axis.mean,
                     most = kBeliefs.largest_growth;
        add(which, Column::kBend, basis.bends[piece],
            std::exp(std::clamp(side * growth * along, -most, most)));
        if (freedom.input_is_log_se)
          columns[which].back().se = std::exp(std::clamp(along, -20.0, 20.0));
      }
    };
    if (freedom.mean_trend) {
      add_waves(kMean, 1);
      add_bends(kMean, 1.0);  // a mean turns most at large se, where it may be in proportion to se
    }
    const bool moved = has_two_arms(freedom.likelihood) && freedom.input_is_log_se;
    const bool bending = count >= kRowsForBends && !moved;
    if (freedom.scale_trend) add_waves(kLogScale, moved ? 1 : bending ? 2 : waves_for(count));
    for (std::size_t piece = 0; freedom.scale_trend && bending && piece < axis.pieces; piece += 2) {
      Curve both = basis.bends[piece];
      if (piece + 1 < axis.pieces) both.add(1.0, basis.bends[piece + 1]);
      add(kLogScale, Column::kBend, both, 1.0);
    }
    const std::size_t zero_waves = freedom.zero_trend ? waves_for(count) / 2 : 0;
    add_waves(kZeroOdds, moved ? std::min<std::size_t>(zero_waves, 1) : zero_waves);
    if (moved && zero_waves > 0) add(kZeroOdds, Column::kBend, half_parabola_on(axis), 1.0);
    if (biased) add_waves(kBias, 1);
    if (biased && bending && signal_share < kSignalsHidingBias) add_bends(kBias, -1.0);
  }
  add_index(kMean, &Point::mean_index, unit, freedom.mean_index);
  add_index(kLogScale, &Point::mean_index, 1.0, freedom.scale_index);
  add_index(kZeroOdds, &Point::zero_index, 1.0, freedom.zero_index);
}

kernels::FitPoints Problem::view() const {
  return {size(),        y.data(),      noise.data(),  blur.data(),
          null_z.data(), per_se.data(), weight.data(), faint.data()};
}

}  // namespace empbayes::fitting
