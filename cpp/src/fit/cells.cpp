#include "fit/cells.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <iterator>

namespace empbayes::fitting {
namespace {

constexpr double kEvenReach = 6.0;  // in grains: cells have one width this far out
constexpr int kBitsPerOctave = 3;
constexpr double kWidthPerDistance = 1.0 / (1U << kBitsPerOctave);
constexpr double kBlur = 0.1;      // of a wide cell's squared width
constexpr double kFinest = 0.04;   // the least grain^2, over the variance of theta
constexpr double kNearZero = 5.0;  // z-scores up to this have cells of their own
constexpr double kPerDfWidth = 0.04;
// Past a threshold, cells are narrow in z this far out, and need no blur. It would change the
// chance of being reported.
constexpr double kEdgeWidth = 0.3, kEdgeReach = 127 * kEdgeWidth;
constexpr double kZWidth = 1.25;
constexpr double kZeroIndexWidth = 1.0;
constexpr double kSlightIndex = 0.05;  // its mean square, over the noise

// The floor of `value`, held within `bits` bits about 0.
std::uint64_t field(double value, unsigned bits) {
  const double half = std::uint64_t{1} << (bits - 1);
  return static_cast<std::int64_t>(std::min(std::max(0.0, value + half), 2 * half - 1));
}

// A float's exponent and leading bits are a piecewise linear logarithm.
std::uint64_t distance_field(double grains) {
  const auto bits = std::bit_cast<std::uint64_t>(1 + std::abs(grains) / kEvenReach);
  return ((bits >> (52 - kBitsPerOctave)) & 0x1fff) << 1U | (grains < 0 ? 1 : 0);
}

// Mixed cells only part the rows that are likelier to be zero from the rest.
std::uint64_t zero_index_field(const Grid& grid, double index) {
  return grid.mixed ? field(index / kZeroIndexWidth + 0.5, 1) : field(index / kZeroIndexWidth, 2);
}

double variance_near(const Grid& grid, const Axis::Place& place) {
  return grid.variance.values[place.node + 1];
}

// For a point that lies `per_sd` variances of e from its cell's mean.
void allow_for_index(const Cell& cell, const Grid& grid, double per_sd, Point& point) {
  const double e = cell.e / cell.weight, z = cell.z / cell.weight, mean_z = cell.first_z + z;
  const double z_variance = cell.zz / cell.weight - z * z;
  point.mean_index += (cell.e_index - e * cell.mean_index) / cell.weight * per_sd;
  point.null_factor = cell.null_factor / cell.weight;
  if (cell.gap_squares < kSlightIndex * cell.weight && cell.uu > 0 && point.blur == 0) {
    // A narrow component then vies with zeros, and the rounding must favour neither.
    const double ratio = std::max(z_variance + mean_z * mean_z, 0.0) * cell.weight / cell.uu;
    point.null_z = point.y * std::exp(-point.log_se) * std::sqrt(ratio);
  } else if (grid.mixed) {
    // The zeros' density is averaged over the part of z that e leaves open. That is exact where
    // there are few zeros, and favours them where there are many.
    const double variance = cell.ee / cell.weight - e * e,
                 covariance = cell.ez / cell.weight - e * z;
    const double open = z_variance - (variance > 0 ? covariance * covariance / variance : 0.0);
    const double per_spread = 1 / std::sqrt(1 + std::clamp(open, 0.0, kZWidth * kZWidth / 8));
    point.null_z = (mean_z + covariance * per_sd) * per_spread;
    point.null_factor *= per_spread;
  }
}

// Two points with the cell's first three moments of e, and its slopes of x and z on e.
void add_points(const Cell& cell, const Grid& grid, Points& points) {
  const double e = cell.e / cell.weight, z = cell.z / cell.weight, x = cell.x / cell.weight;
  const double variance = std::max(cell.ee / cell.weight - e * e, 0.0);
  const double log_se = cell.log_se / cell.weight;
  const double spread = variance_near(grid, grid.axis.place(grid.x_origin + x));
  const double noise = std::exp(2 * log_se), total = noise + spread;
  const double width = kWidthPerDistance * (kEvenReach * std::sqrt(noise + kFinest * spread) +
                                            std::abs(cell.first_e + e) * std::sqrt(total));
  // Precise rows are blurred to a wide cell's width, or a narrow component could fit its points.
  const bool narrow = grid.edge > 0 && std::abs(cell.first_z) < grid.edge + kEdgeReach;
  const double blur =
      narrow ? 0.0
             : std::min(kBlur * std::max(width * width - 2 * noise, 0.0), 4 * variance * total);
  const auto add = [&](double share, double along) {  // in sd of e within the cell
    const double per_sd = variance > 0 ? along / std::sqrt(variance) : 0.0;
    const double x_move = (cell.ex / cell.weight - e * x) * per_sd;
    const double z_sd = std::sqrt(std::max(cell.zz / cell.weight - z * z, 0.0));
    const double own_x = grid.x_origin + x + x_move;
    const double own_log_se = log_se + (grid.log_se_width > 0 ? 0.0 : x_move);
    const double residual = (cell.first_e + e) * std::sqrt(std::exp(2 * own_log_se) + spread) +
                            along * std::sqrt(variance * total + blur);
    const double y = grid.mean.at(grid.axis.place(own_x)) + residual;
    const double own_z =
        cell.first_z + z + along * std::copysign(z_sd, cell.ez / cell.weight - e * z);
    // Zeros and the components must see the same points, or the rounding would favour one of them.
    const bool same = grid.plain && blur == 0;
    points.push_back(
        {share * cell.weight, y, own_log_se, blur, same ? y * std::exp(-own_log_se) : own_z, own_x,
         cell.mean_index / cell.weight, cell.zero_index / cell.weight, cell.per_df / cell.weight});
    if (grid.indexed()) allow_for_index(cell, grid, per_sd, points.back());
  };
  if (cell.rows < 2 || variance <= 1e-12 * cell.ee / cell.weight) return add(1.0, 0.0);
  const double third = cell.eee / cell.weight - e * (3 * variance + e * e);
  const double half_skew = std::clamp(third / std::pow(variance, 1.5) / 2, -50.0, 50.0);
  const double root = std::hypot(half_skew, 1.0);
  for (const double side : {-1.0, 1.0})
    add((1 - side * half_skew / root) / 2, half_skew + side * root);
}

// The points of one column have lost their rows' scatter in x. A steep trend could thread them one
// by one, so they all move to one x, along the grid's mean.
void share_x(std::span<Point> column, const Grid& grid) {
  double total = 0.0, sum = 0.0;
  for (const Point& point : column) {
    total += point.weight;
    sum += point.weight * (point.x - column[0].x);
  }
  const double x = column[0].x + sum / total, mean = grid.mean.at(grid.axis.place(x));
  for (Point& point : column) {
    point.moved_x = x - point.x;
    point.moved_y = mean - grid.mean.at(grid.axis.place(point.x));
  }
}

// Within its bin a cell's mean zero index follows the cell's z, and would seem to predict it.
void share_zero_index(std::span<Point> points, const Grid& grid) {
  const auto bin = [&](const Point& point) { return zero_index_field(grid, point.zero_index); };
  double totals[4] = {}, sums[4] = {};
  for (const Point& point : points) {
    totals[bin(point)] += point.weight;
    sums[bin(point)] += point.weight * point.zero_index;
  }
  for (Point& point : points) point.zero_index = sums[bin(point)] / totals[bin(point)];
}

}  // namespace

void Cell::merge(const Cell& other) {
  const double de = other.first_e - first_e, dz = other.first_z - first_z, w = other.weight;
  rows += other.rows;
  weight += w;
  e += other.e + w * de;
  ee += other.ee + de * (2 * other.e + w * de);
  eee += other.eee + de * (3 * other.ee + de * (3 * other.e + w * de));
  z += other.z + w * dz;
  zz += other.zz + dz * (2 * other.z + w * dz);
  ez += other.ez + de * other.z + dz * (other.e + w * de);
  x += other.x;
  ex += other.ex + de * other.x;
  log_se += other.log_se;
  mean_index += other.mean_index;
  zero_index += other.zero_index;
  per_df += other.per_df;
  e_index += other.e_index + de * other.mean_index;
  null_factor += other.null_factor;
  uu += other.uu;
  gap_squares += other.gap_squares;
}

void Cells::merge(const Cells& other) {
  rows.insert(rows.end(), other.rows.begin(), other.rows.end());
  std::vector<Cell> both;
  std::ranges::merge(cells, other.cells, std::back_inserter(both), {}, &Cell::key, &Cell::key);
  cells.clear();
  for (const Cell& cell : both) {
    if (!cells.empty() && cells.back().key == cell.key) {
      cells.back().merge(cell);
    } else {
      cells.push_back(cell);
    }
  }
}

Points Cells::points(const Grid& grid) const {
  Points points = rows;
  points.reserve(rows.size() + 2 * cells.size());
  for (auto cell = cells.begin(); cell != cells.end();) {
    const std::size_t first = points.size();
    for (const std::uint64_t column = cell->column; cell != cells.end() && cell->column == column;
         ++cell) {
      add_points(*cell, grid, points);
    }
    if (!grid.rough) share_x(std::span(points).subspan(first), grid);
  }
  share_zero_index(std::span(points).subspan(rows.size()), grid);
  return points;
}

CellCounter::CellCounter(const Grid& grid) : grid_(grid), slots_(grid.exact ? 0 : 4096) {}

Cell& CellCounter::find(std::uint64_t key) {
  std::vector<Cell>& cells = cells_.cells;
  const auto slot_of = [&](std::uint64_t wanted) -> std::uint32_t& {
    for (std::size_t at = (wanted * 0x9e3779b97f4a7c15U) >> 36U;; ++at) {
      std::uint32_t& slot = slots_[at & (slots_.size() - 1)];
      if (slot == 0 || cells[slot - 1].key == wanted) return slot;
    }
  };
  if (const std::uint32_t slot = slot_of(key); slot != 0) return cells[slot - 1];
  if (4 * cells.size() > slots_.size()) {
    slots_.assign(4 * slots_.size(), 0);
    for (std::size_t i = 0; i < cells.size(); ++i) slot_of(cells[i].key) = i + 1;
  }
  slot_of(key) = cells.size() + 1;
  cells.emplace_back().key = key;
  return cells.back();
}

void CellCounter::add(std::span<const Point> rows, const double* se) {
  if (grid_.exact) {
    cells_.rows.insert(cells_.rows.end(), rows.begin(), rows.end());
    return;
  }
  for (const Point& row : rows) {
    const Axis::Place place = grid_.axis.place(row.x);
    const double residual = row.y - grid_.mean.at(place), spread = variance_near(grid_, place);
    const double noise = *se * *se, x = row.x - grid_.x_origin;
    const double held_x = std::clamp(row.x, grid_.axis.low, grid_.axis.high) - grid_.x_origin;
    // Outside the axis only the noise still changes.
    const double beyond = grid_.log_se_width > 0 ? 0.0 : (x - held_x) / 0.25;
    const std::uint64_t column = field(held_x / grid_.x_width + beyond, 12);
    std::uint64_t key = column;
    key = key << 14U | distance_field(residual / std::sqrt(noise + kFinest * spread));
    if (grid_.zeros)
      key = key << 4U | field(std::clamp(row.null_z / kZWidth, -kNearZero, kNearZero), 4);
    if (grid_.log_se_width > 0) {
      key = key << 12U | field((row.log_se - grid_.log_se_origin) / grid_.log_se_width, 12);
    }
    if (grid_.mean_index_width > 0)
      key = key << 3U | field(row.mean_index / grid_.mean_index_width, 3);
    if (grid_.indexed()) {
      key = key << 2U | zero_index_field(grid_, row.zero_index);
    }
    if (grid_.t_errors) key = key << 4U | field(row.per_df / kPerDfWidth - 8, 4);
    if (grid_.edge > 0) {
      key = key << 7U | field((std::abs(row.null_z) - grid_.edge) / kEdgeWidth - 64, 7);
    }
    Cell& cell = find(key);
    const double standardised = residual / std::sqrt(noise + spread);
    const double held_z = std::clamp(row.null_z, -100.0, 100.0);
    if (cell.rows == 0) {
      cell.column = column;
      cell.first_e = standardised;
      cell.first_z = held_z;
    }
    const double w = row.weight, e = standardised - cell.first_e, z = held_z - cell.first_z;
    cell.rows += 1;
    cell.weight += w;
    cell.e += w * e;
    cell.ee += w * e * e;
    cell.eee += w * e * e * e;
    cell.z += w * z;
    cell.zz += w * z * z;
    cell.ez += w * e * z;
    cell.x += w * x;
    cell.ex += w * e * x;
    cell.log_se += w * row.log_se;
    cell.mean_index += w * row.mean_index;
    cell.zero_index += w * row.zero_index;
    cell.per_df += w * row.per_df;
    if (grid_.indexed()) {
      const double u = std::clamp(row.y / *se, -100.0, 100.0);
      cell.e_index += w * e * row.mean_index;
      cell.null_factor += w * row.null_factor;
      cell.uu += w * u * u;
      cell.gap_squares += w * (held_z - u) * (held_z - u);
    }
    ++se;
  }
}

Cells CellCounter::finish() {
  std::ranges::sort(cells_.cells, {}, &Cell::key);
  return std::move(cells_);
}

}  // namespace empbayes::fitting
