#include "fit/count_cells.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "kernels/rows.hpp"
#include "posterior/engine.hpp"

namespace empbayes::fitting {
namespace {

using enum CountCell::Sum;

constexpr double kSmall = 30.0;         // counts below it have cells of their own
constexpr double kLogWidth = 0.35;      // in the log of the trials or the exposure
constexpr double kIndexWidth = 0.7;     // in the covariates' part of the location
constexpr double kGrainWidth = 0.75;    // of a cell near the mean; far out, cells widen
constexpr double kFinest = 0.04;        // the least grain^2, over the variance of theta
constexpr double kWidestSpread = 0.25;  // more comes from zeros or outliers, not from the bulk
constexpr double kCoarsest = 0.3;       // the greatest grain^2
constexpr double kEvenReach = 6.0;      // in grains
constexpr double kNearNull = 5.0;       // z-scores up to this have cells of their own
constexpr double kBlur = 0.1;           // of a wide cell's squared width
constexpr double kOnePoint = 0.004;  // a cell's variance over a row's, below which it is one point

// Cells seldom share a key, and two that do are merely pooled.
void add_field(std::uint64_t& key, double value) {
  const auto field = static_cast<std::uint64_t>(std::clamp(value + 0x1p30, 0.0, 0x1p31));
  key = (key ^ (key >> 29U) ^ field) * 0x9e3779b97f4a7c15U;
}

// Of the log or logit of the counts, with a half added to each.
double noise_of(bool poisson, double events, double trials) {
  return 1 / (events + 0.5) + (poisson ? 0.0 : 1 / (trials - events + 0.5));
}

double grain_of(const Grid& grid, double x, double noise) {
  const double spread = grid.variance.values[grid.axis.place(x).node + 1];
  return std::sqrt(std::min(noise + kFinest * std::min(spread, kWidestSpread), kCoarsest));
}

void add_sums(const CountCell& from, double weight, CountCell& to) {
  to.column = from.column;
  for (std::size_t j = 0; j < kSums; ++j) to.sums[j] += weight * from.sums[j];
}

// The cell's typical counts, at offsets that give its residuals' mean and variance.
void add_points(Likelihood likelihood, const Grid& grid, const CountCell& cell, double x,
                Points& points) {
  const bool poisson = likelihood == Likelihood::kPoisson;
  const auto mean = [&](CountCell::Sum which) { return cell.sums[which] / cell.sums[kWeight]; };
  const auto count = [](double log) { return log < -0.69 ? 0.0 : std::exp(log) - 0.5; };
  const auto variance_of = [&](CountCell::Sum first, CountCell::Sum second) {
    return std::max(mean(second) - mean(first) * mean(first), 0.0);
  };
  double events = count(mean(kLogEvents));
  double rest = poisson ? std::exp(mean(kLogRest)) : count(mean(kLogRest));
  const double noise = noise_of(poisson, events, events + rest);
  const double variance = variance_of(kResidual, kSquaredResidual);
  const double link = mean(kLogEvents) - mean(kLogRest);
  // Precise rows are thinned to a wide cell's width, or a narrow component could fit its points.
  const double width =
      kGrainWidth * (grain_of(grid, x, noise) + std::abs(mean(kResidual)) / kEvenReach);
  const double blur = std::max(
      std::min({kBlur * (width * width - 2 * noise), 4 * variance, 1 / kSmall - noise}), 0.0);
  events *= noise / (noise + blur);
  rest *= noise / (noise + blur);
  const double sd = std::sqrt(variance + blur);
  const double null_sd = std::sqrt(variance_of(kNull, kSquaredNull) + blur);
  const auto add = [&](double share, double along) {
    Point& point = points.emplace_back();
    point.weight = share * cell.sums[kWeight];
    point.x = x;
    point.mean_index = mean(kMeanIndex);
    point.zero_index = mean(kZeroIndex);
    point.count = {events, poisson ? rest : events + rest,
                   link - grid.mean.at(grid.axis.place(x)) - mean(kResidual) - along * sd,
                   link - mean(kNull) - along * null_sd};
  };
  if (variance < kOnePoint * std::min(noise, 1.0) && blur == 0) return add(1.0, 0.0);
  add(0.5, -1.0);
  add(0.5, 1.0);
}

}  // namespace

void CountCells::merge(const CountCells& other) {
  std::vector<CountCell> both;
  std::ranges::merge(cells, other.cells, std::back_inserter(both), {}, &CountCell::key,
                     &CountCell::key);
  cells.clear();
  for (const CountCell& cell : both) {
    if (cells.empty() || cells.back().key != cell.key) cells.push_back({cell.key, {}});
    add_sums(cell, 1.0, cells.back());
  }
}

Points CountCells::points(Likelihood likelihood, const Grid& grid) const {
  Points points;
  // A column's cells share one x. Their own would tell their counts, and a trend could fit that.
  std::unordered_map<std::uint64_t, CountCell> columns;
  for (const CountCell& cell : cells) add_sums(cell, 1.0, columns[cell.column]);
  for (const CountCell& cell : cells) {
    const double* sums = columns[cell.column].sums;
    add_points(likelihood, grid, cell, sums[kX] / sums[kWeight], points);
  }
  return points;
}

// In cells' widths. A few trials are kept exactly.
double CountCellCounter::size_of(const Point& row, const CountCell& own) const {
  if (likelihood_ == Likelihood::kPoisson) return own.sums[kLogRest] / kLogWidth;
  const double trials = row.count.trials;
  return trials < kSmall ? -0.5 - trials : std::log(trials) / kLogWidth;
}

std::uint64_t CountCellCounter::key_of(const Point& row, const CountCell& own) const {
  const bool poisson = likelihood_ == Likelihood::kPoisson, two = has_two_arms(likelihood_);
  const double events = row.count.events, rest = poisson ? HUGE_VAL : row.count.trials - events;
  const bool small = std::min(events, rest) < kSmall, offset = two || row.count.offset != 0;
  std::uint64_t key = own.column;
  if (by_x_) add_field(key, size_of(row, own));
  add_field(key, !small ? -0.5 : events <= rest ? events + 0.5 : -rest - 0.5);
  if (small && !offset) return key;
  const double noise = noise_of(poisson, events, row.count.trials);
  const double grains = own.sums[kResidual] / grain_of(grid_, row.x, noise);
  const double drawn_in = kEvenReach * std::log(1 + std::abs(grains) / kEvenReach);
  add_field(key, std::copysign(drawn_in, grains) / kGrainWidth);
  if (!two) {
    add_field(key, row.mean_index / kIndexWidth);
    return key;
  }
  add_field(key, std::clamp(own.sums[kNull] / std::sqrt(noise), -kNearNull, kNearNull));
  add_field(key, row.count.null_offset + 0.5);
  if (grid_.mean_index_width > 0) {
    add_field(key, std::clamp(row.mean_index / grid_.mean_index_width, -4.0, 3.0));
    add_field(key, std::clamp(row.zero_index, -2.0, 1.0));
  }
  return key;
}

void CountCellCounter::add(std::span<const Point> rows) {
  double events[kBlockRows] = {}, rest[kBlockRows] = {};
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Point::Count& count = rows[i].count;
    events[i] = count.events + 0.5;
    rest[i] =
        likelihood_ == Likelihood::kPoisson ? count.trials : count.trials - count.events + 0.5;
  }
  for (double* values : {events, rest}) kernels::row_kernels().log_se(values, rows.size(), values);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Point& row = rows[i];
    const double link = events[i] - rest[i], null = link - row.count.null_offset;
    const double residual = link - row.count.offset - grid_.mean.at(grid_.axis.place(row.x));
    CountCell own{0,
                  {1.0, events[i], rest[i], row.x, row.mean_index, row.zero_index, residual,
                   residual * residual, null, null * null}};
    add_field(own.column, by_x_ ? (row.x - grid_.x_origin) / grid_.x_width : size_of(row, own));
    add_sums(own, row.weight, cells_[key_of(row, own)]);
  }
}

CountCells CountCellCounter::finish() {
  CountCells all;
  for (auto& [key, cell] : cells_) {
    cell.key = key;
    all.cells.push_back(cell);
  }
  std::ranges::sort(all.cells, {}, &CountCell::key);
  return all;
}

}  // namespace empbayes::fitting
