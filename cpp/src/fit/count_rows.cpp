#include "fit/count_rows.hpp"

#include <algorithm>
#include <cmath>

#include "fit/cholesky.hpp"

namespace empbayes::fitting {
namespace {

// Squared coefficients of variation of the pooled rates: the least, and what one row leaves open.
constexpr double kLeastPooledSpread = 0.002, kUnseenPooledSpread = 0.1;
constexpr double kWideRates = 0.04;    // a variance of their logits
constexpr double kAlike = 0.5;         // the variance by trials over that by rows
constexpr double kLargestScore = 5.0;  // of a row, in finding the bulk
constexpr double kRefuted = 100.0;     // as a z-score
constexpr double kUndecided = 2.8;     // the z-score of a row that may as well be 0 as not

Expected expected_of(Likelihood likelihood, const Point::Count& count, double mean) {
  return {likelihood, count.events, count.trials, mean + count.offset};
}

// The root of a bounded quasi-score with a prior variance of 1, and half an event to keep it
// finite. With none at all it is a whole one, and intervals then end near the rule of three.
double shift_to_bulk(Likelihood likelihood, const Points& points, const Vector& means) {
  double shift = 0.0, reach = 4.0, last = 0.0;
  for (int step = 0; step < 40; ++step) {
    double score = 0.0, information = 0.0, side = 0.0, seen = 0.0;
    for (std::size_t i = 0; i < points.size(); ++i) {
      const Expected row = expected_of(likelihood, points[i].count, means[i] + shift);
      const double share = points[i].weight / (1 + row.variance);
      score += std::clamp(share * row.excess(), -kLargestScore * points[i].weight,
                          kLargestScore * points[i].weight);
      information += share * row.variance;
      side += share * row.variance * row.sign;
      seen += row.seen;
    }
    const double move = (score + side / information * (seen > 0 ? 0.5 : 1.0)) / information;
    if (move * last < 0) reach /= 2;
    shift += last = std::clamp(move, -reach, reach);
    if (std::abs(last) < 0.05) break;
  }
  return shift;
}

// The mean of the rates, and their variance about it with tests weighted by their trials or alike.
struct RateSpread {
  double mean, by_trials, by_rows;
};

RateSpread spread_of(const CountTotals& all, double rows) {
  const double mean = (all.events + 0.5) / (all.trials + 1);
  const double excess =
      all.events_by_rate - all.events * all.events / all.trials - (rows - 1) * (mean * (1 - mean));
  return {mean, excess / std::max(all.trials - all.squared_trials / all.trials, 1.0),
          (all.squared_rates - 2 * mean * all.rates) / rows + mean * mean};
}

}  // namespace

void CountTotals::add(Likelihood likelihood, const double* counts, double weight) {
  const bool two = has_two_arms(likelihood);
  const double k = counts[0] + (two ? counts[2] : 0.0), n = counts[1] + (two ? counts[3] : 0.0);
  merge({weight * k, weight * n, weight * n * n, weight * k * k / n, weight * k / n,
         weight * k * (k - 1) / (n * std::max(n - 1, 1.0)), weight / (n * n)});
}

void CountTotals::merge(const CountTotals& other) {
  events += other.events;
  trials += other.trials;
  squared_trials += other.squared_trials;
  events_by_rate += other.events_by_rate;
  rates += other.rates;
  squared_rates += other.squared_rates;
  per_squared_trials += other.per_squared_trials;
}

double CountTotals::level(Likelihood likelihood) const {
  if (has_two_arms(likelihood)) return 0.0;
  return std::log((events + 0.5) /
                  (likelihood == Likelihood::kPoisson ? trials : trials - events + 0.5));
}

PooledRates CountTotals::pooled_rates(double rows) const {
  const auto [mean, by_trials, by_rows] = spread_of(*this, rows);
  const double binomial = mean * (1 - mean), spread = std::max({by_trials, by_rows, 0.0});
  const double fewer = std::min(mean, 1 - mean);
  const double unseen = kUnseenPooledSpread * squared_trials / std::max(trials * trials, 1.0);
  const double error = std::sqrt(2 * rows) / (fewer * (trials + 1));
  const double doubt = fewer * fewer * (kLeastPooledSpread + unseen + error);
  return {mean, std::max(binomial / (spread + doubt) - 1, 1.0)};
}

bool CountTotals::rates_vary_alike(double rows) const {
  const auto [mean, by_trials, by_rows] = spread_of(*this, rows);
  const double binomial = mean * (1 - mean);
  const double error = binomial * std::sqrt(2 * per_squared_trials) / rows;  // of by_rows
  return by_trials > std::max(kWideRates * binomial * binomial, kAlike * (by_rows - 2 * error));
}

double null_z_of(Likelihood likelihood, const Point::Count& count) {
  if (!has_two_arms(likelihood)) return count.events > 0 ? kRefuted : 0.0;
  const Expected row(likelihood, count.events, count.trials, count.null_offset);
  return row.excess() / std::sqrt(row.variance + 0.25);
}

void drop_silent(Points& points) {
  double telling = 0.0;
  for (const Point& point : points) telling += point.count.trials > 0 ? point.weight : 0.0;
  if (telling > 1.5)
    std::erase_if(points, [](const Point& point) { return point.count.trials == 0; });
}

void add_rough_estimates(Likelihood likelihood, const Grid& grid, Points& points) {
  Vector means;
  for (const Point& point : points) means.push_back(grid.mean.at(grid.axis.place(point.x)));
  const double shift = has_two_arms(likelihood) ? 0.0 : shift_to_bulk(likelihood, points, means);
  for (std::size_t i = 0; i < points.size(); ++i) {
    Point& point = points[i];
    const Expected row = expected_of(likelihood, point.count, means[i] + shift);
    point.y = means[i] + shift + row.rough_distance();
    point.log_se = -std::log(std::max(row.variance, 1e-12)) / 2;
    point.null_z = null_z_of(likelihood, point.count);
    if (!has_two_arms(likelihood) && point.count.events == 0) {
      point.null_z = kUndecided * std::exp(-row.expected / 4);
    }
  }
}

}  // namespace empbayes::fitting
