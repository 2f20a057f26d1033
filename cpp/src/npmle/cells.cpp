#include "npmle/cells.hpp"

#include <bit>

#include "npmle/blocks.hpp"

namespace empbayes::solver {
namespace {

// std::floor is a library call on plain x86-64.
std::int64_t floor_of(double x) {
  const auto truncated = static_cast<std::int64_t>(x);
  return truncated - static_cast<std::int64_t>(static_cast<double>(truncated) > x);
}

}  // namespace

CellShape CellShape::for_rows(double rows, double smoothing) {
  if (rows < 7e3) return {4, 1.0, smoothing};
  if (rows < 3e4) return {6, 1.0, smoothing};
  if (rows < 1e6) return {8, 0.7, smoothing};
  return {16, 0.35, smoothing};
}

CellShape CellShape::standing_in_for(double rows, double smoothing) {
  return rows < 3e4 ? CellShape{4, 0.5, smoothing} : CellShape{8, 0.25, smoothing};
}

// Bands split each power of two evenly, so they come from the bits of nu.
double Cells::least_nu(std::int64_t band) const {
  const double within = static_cast<double>(band % shape_.bands) / shape_.bands;
  return std::bit_cast<double>((band / shape_.bands) << 52) * (1.0 + within);
}

void Cells::add(const Observations& rows) {
  const double band_size = 1.0 / shape_.bands;
  const double columns_per_nu = 1.0 / shape_.width;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Row row{rows.z[i], effective_nu(rows.z[i], rows.nu[i], shape_.smoothing),
                  rows.weight.empty() ? 1.0 : rows.weight[i]};
    const auto bits = std::bit_cast<std::int64_t>(row.nu);
    const std::int64_t exponent = bits >> 52;
    const std::int64_t band = ((bits >> 32) * shape_.bands) >> 20;
    const double within = static_cast<double>(band - exponent * shape_.bands) * band_size;
    const double least = std::bit_cast<double>(exponent << 52) * (1.0 + within);
    const double across = row.z / least * columns_per_nu;
    const Key key{band, floor_of(across)};

    Cell& cell = find(key);
    if (cell.count < cell.first.size()) cell.first[cell.count] = row;
    ++cell.count;
    const double u = across - static_cast<double>(key.column);
    const double ratio = least / row.nu;
    const double p = row.weight * ratio * ratio;
    cell.weight += row.weight;
    cell.place += row.weight * u;
    cell.moment[0] += p;
    cell.moment[1] += p * u;
    cell.moment[2] += p * u * u;
    cell.moment[3] += p * u * u * u;
  }
}

void Cells::merge(const Cells& other) {
  for (const Cell& theirs : other.cells_) {
    Cell& cell = find(theirs.key);
    for (std::size_t k = cell.count; k < cell.first.size(); ++k) {
      cell.first[k] = theirs.first[k - cell.count];
    }
    cell.count += theirs.count;
    cell.weight += theirs.weight;
    cell.place += theirs.place;
    for (std::size_t k = 0; k < 4; ++k) cell.moment[k] += theirs.moment[k];
  }
}

namespace {

std::size_t hash(std::int64_t band, std::int64_t column) {
  const auto mixed = static_cast<std::uint64_t>(column) * 0x9e3779b97f4a7c15U +
                     static_cast<std::uint64_t>(band) * 0xc2b2ae3d27d4eb4fU;
  return mixed >> 32;
}

}  // namespace

inline Cells::Cell& Cells::find(const Key& key) {
  if (4 * cells_.size() >= slots_.size()) grow();
  const std::size_t mask = slots_.size() - 1;
  std::size_t slot = hash(key.band, key.column) & mask;
  for (; slots_[slot] != 0; slot = (slot + 1) & mask) {
    Cell& cell = cells_[slots_[slot] - 1];
    if (cell.key == key) return cell;
  }
  cells_.push_back({key, 0, 0.0, 0.0, {}, {}});
  slots_[slot] = static_cast<std::uint32_t>(cells_.size());
  return cells_.back();
}

void Cells::grow() {
  slots_.assign(std::max<std::size_t>(128, 4 * slots_.size()), 0);
  const std::size_t mask = slots_.size() - 1;
  for (std::size_t index = 0; index < cells_.size(); ++index) {
    const Key& key = cells_[index].key;
    std::size_t slot = hash(key.band, key.column) & mask;
    while (slots_[slot] != 0) slot = (slot + 1) & mask;
    slots_[slot] = static_cast<std::uint32_t>(index + 1);
  }
}

// Gauss's two-point rule keeps the cell's first three precision-weighted moments of z. The points
// share the weight so as to keep the plain mean too; weight and precision then give each its nu.
std::array<Cells::Row, 2> Cells::quadrature(const Cell& cell) const {
  const double total = cell.moment[0];
  const double mean = cell.moment[1] / total;
  const double variance = cell.moment[2] / total - mean * mean;

  std::array<double, 2> offset{0.0, 0.0};
  double upper_share = 0.0;   // of the precision
  double upper_weight = 0.0;  // and of the weight
  if (variance > 1e-9) {
    const double third = cell.moment[3] / total - mean * (3.0 * variance + mean * mean);
    const double lean = 0.5 * third / variance;
    const double half_gap = std::sqrt(variance + lean * lean);
    offset = {lean - half_gap, lean + half_gap};
    upper_share = -offset[0] / (2.0 * half_gap);
    const double moved = (cell.place / cell.weight - mean) / (2.0 * half_gap);
    const double most = 0.5 * std::min(upper_share, 1.0 - upper_share);
    upper_weight = upper_share + std::clamp(moved, -most, most);
  }

  const double least = least_nu(cell.key.band);
  const double next_power = std::bit_cast<double>((cell.key.band / shape_.bands + 1) << 52);
  const auto point = [&](double from_mean, double share, double weight) {
    const double u = std::clamp(mean + from_mean, 0.0, 1.0);
    const double nu = share * total > 0.0 ? least * std::sqrt(weight / (share * total)) : least;
    return Row{(static_cast<double>(cell.key.column) + u) * shape_.width * least,
               std::clamp(nu, least, next_power * (1.0 - 1e-15)), weight};
  };
  return {point(offset[0], 1.0 - upper_share, (1.0 - upper_weight) * cell.weight),
          point(offset[1], upper_share, upper_weight * cell.weight)};
}

Points Cells::points() const {
  std::vector<const Cell*> ordered(cells_.size());
  for (std::size_t index = 0; index < cells_.size(); ++index) ordered[index] = &cells_[index];
  std::sort(ordered.begin(), ordered.end(),
            [](const Cell* left, const Cell* right) { return left->key < right->key; });

  Points points;
  for (auto* field : {&points.z, &points.nu, &points.weight}) field->reserve(2 * cells_.size());
  for (const Cell* cell : ordered) {
    auto kept = cell->first;
    const std::size_t count = cell->count <= kExactRows ? cell->count : 2;
    if (count < cell->count) std::ranges::copy(quadrature(*cell), kept.begin());
    for (const Row& row : std::span(kept).first(count)) {
      if (row.weight <= 0.0) continue;
      points.z.push_back(row.z);
      points.nu.push_back(row.nu);
      points.weight.push_back(row.weight);
    }
  }
  return points;
}

Cells compress(const Observations& rows, const CellShape& shape, int threads) {
  constexpr std::size_t kLeastBlock = 20000;  // a block's cells must be merged, at some cost
  return sum_blocks(rows, kLeastBlock, threads, [&](const Observations& block) {
    Cells cells(shape);
    cells.add(block);
    return cells;
  });
}

}  // namespace empbayes::solver
