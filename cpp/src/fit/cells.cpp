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
// Of a wide cell's squared width. Less would leave a comb of cells, but past a threshold more would
// change the chance of being reported.
constexpr double kBlur = 0.25, kEdgeBlur = 0.1;
constexpr double kFinest = 0.04;   // the least grain^2, over the variance of theta
constexpr double kNearZero = 5.0;  // z-scores up to this have cells of their own
constexpr double kPerDfWidth = 0.04;
// Past a threshold, cells are narrow in z this far out, and need no blur. It would change the
// chance of being reported.
constexpr double kEdgeWidth = 0.3, kEdgeReach = 127 * kEdgeWidth;
constexpr double kCutWidth = 0.2;  // of the rows' own edges, which differ with df
constexpr double kZWidth = 1.25;
constexpr double kZeroIndexWidth = 1.0;
constexpr double kSlightIndex = 0.05;  // its mean square, over the noise

// The floor of `value`, held within `bits` bits about 0.
std::uint64_t field(double value, unsigned bits) {
  const double half = 1U << (bits - 1);
  return static_cast<std::int32_t>(held(value + half, 0.0, 2 * half - 1));
}

// A float's exponent and leading bits are a piecewise linear logarithm.
std::uint64_t distance_field(double grains) {
  const auto bits = std::bit_cast<std::uint64_t>(1 + std::abs(grains) / kEvenReach);
  return ((bits >> (52 - kBitsPerOctave)) & 0x1fff) << 1U |
         std::bit_cast<std::uint64_t>(grains + 0.0) >> 63U;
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
  const double blurred = grid.edge > 0 ? kEdgeBlur : kBlur;
  const double blur =
      narrow ? 0.0
             : std::min(blurred * std::max(width * width - 2 * noise, 0.0), 4 * variance * total);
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
    points.push_back({share * cell.weight, y, own_log_se, blur,
                      same ? y * std::exp(-own_log_se) : own_z, own_x,
                      cell.mean_index / cell.weight, cell.zero_index / cell.weight,
                      cell.per_df / cell.weight, cell.edge / cell.weight});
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

// Where each row of a block falls.
struct Placement {
  Placement(const Grid& grid, const PointBlock& rows) : size(rows.size) {
    BlockColumn residual, spread;
    for (std::size_t i = 0; i < size; ++i) {
      residual[i] = rows.y[i] - grid.mean.at(rows.place[i]);
      spread[i] = variance_near(grid, rows.place[i]);
    }
    // Outside the axis only the noise still changes.
    const double per_beyond = grid.log_se_width > 0 ? 0.0 : 4.0;
    for (std::size_t i = 0; i < size; ++i) {
      const double held_x = held(rows.x[i], grid.axis.low, grid.axis.high) - grid.x_origin;
      const double beyond = (rows.x[i] - grid.x_origin - held_x) * per_beyond;
      key[i] = column[i] = field(held_x / grid.x_width + beyond, 12);
    }
    for (std::size_t i = 0; i < size; ++i) {
      const double noise = rows.se[i] * rows.se[i];
      key[i] = key[i] << 14U | distance_field(residual[i] / std::sqrt(noise + kFinest * spread[i]));
      standardised[i] = residual[i] / std::sqrt(noise + spread[i]);
      held_z[i] = held(rows.null_z[i], -100.0, 100.0);
    }
    if (grid.zeros) {
      add_field(4, [&](auto i) { return held(rows.null_z[i] / kZWidth, -kNearZero, kNearZero); });
    }
    if (grid.log_se_width > 0) {
      add_field(12,
                [&](auto i) { return (rows.log_se[i] - grid.log_se_origin) / grid.log_se_width; });
    }
    if (grid.mean_index_width > 0) {
      add_field(3, [&](auto i) { return rows.mean_index[i] / grid.mean_index_width; });
    }
    for (std::size_t i = 0; grid.indexed() && i < size; ++i) {
      key[i] = key[i] << 2U | zero_index_field(grid, rows.zero_index[i]);
    }
    if (grid.t_errors) add_field(4, [&](auto i) { return rows.per_df[i] / kPerDfWidth - 8; });
    if (grid.edge > 0) {
      add_field(
          7, [&](auto i) { return (std::abs(rows.null_z[i]) - rows.edge[i]) / kEdgeWidth - 64; });
      add_field(6, [&](auto i) { return (rows.edge[i] - grid.edge) / kCutWidth + 0.5; });
    }
  }

  void add_field(unsigned bits, const auto& value_of) {
    for (std::size_t i = 0; i < size; ++i) key[i] = key[i] << bits | field(value_of(i), bits);
  }

  std::size_t size;
  std::uint64_t key[kBlockPoints], column[kBlockPoints];
  BlockColumn standardised, held_z;
};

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
  edge += other.edge;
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

CellCounter::CellCounter(const Grid& grid) : grid_(grid), slots_(1) {}

inline std::uint32_t& CellCounter::slot_of(std::uint64_t key) {
  for (std::size_t at = ((key ^ key >> 15U) * 0x9e3779b97f4a7c15U) >> 36U;; ++at) {
    std::uint32_t& slot = slots_[at & (slots_.size() - 1)];
    if (slot == 0 || keys_[slot - 1] == key) return slot;
  }
}

Cell& CellCounter::open(std::uint64_t key) {
  if (8 * (keys_.size() + 1) > slots_.size()) {
    slots_.assign(std::max<std::size_t>(4 * slots_.size(), 4096), 0);
    for (std::size_t i = 0; i < keys_.size(); ++i) slot_of(keys_[i]) = i + 1;
  }
  keys_.push_back(key);
  slot_of(key) = keys_.size();
  cells_.cells.emplace_back().key = key;
  return cells_.cells.back();
}

void CellCounter::add(const PointBlock& rows) {
  if (grid_.exact) return rows.append_to(cells_.rows);
  const Placement placed(grid_, rows);
  std::uint32_t slots[kBlockPoints];
  for (std::size_t i = 0; i < rows.size; ++i) {
    slots[i] = slot_of(placed.key[i]);
    if (slots[i] != 0) continue;
    Cell& cell = open(placed.key[i]);
    cell.column = placed.column[i];
    cell.first_e = placed.standardised[i];
    cell.first_z = placed.held_z[i];
    slots[i] = keys_.size();
  }
  const double x_origin = grid_.x_origin;
  for (std::size_t i = 0; i < rows.size; ++i) {
    Cell& cell = cells_.cells[slots[i] - 1];
    const double w = rows.weight[i], x = rows.x[i] - x_origin, log_se = rows.log_se[i];
    const double e = placed.standardised[i] - cell.first_e, z = placed.held_z[i] - cell.first_z;
    const double per_df = rows.per_df[i];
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
    cell.log_se += w * log_se;
    cell.per_df += w * per_df;
    cell.edge += w * rows.edge[i];
  }
  for (std::size_t i = 0; rows.has_indexes && i < rows.size; ++i) {
    Cell& cell = cells_.cells[slots[i] - 1];
    const double w = rows.weight[i], e = placed.standardised[i] - cell.first_e;
    cell.mean_index += w * rows.mean_index[i];
    cell.zero_index += w * rows.zero_index[i];
    if (!grid_.indexed()) continue;
    const double u = held(rows.y[i] / rows.se[i], -100.0, 100.0), gap = placed.held_z[i] - u;
    cell.e_index += w * e * rows.mean_index[i];
    cell.null_factor += w * rows.null_factor[i];
    cell.uu += w * u * u;
    cell.gap_squares += w * gap * gap;
  }
}

Cells CellCounter::finish() {
  std::ranges::sort(cells_.cells, {}, &Cell::key);
  return std::move(cells_);
}

}  // namespace empbayes::fitting
