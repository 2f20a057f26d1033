#include "npmle/kernel_matrix.hpp"

#include <bit>
#include <numbers>

#include "kernels/solver.hpp"

namespace empbayes::solver {
namespace {

constexpr auto kPadding = static_cast<Eigen::Index>(kernels::kMostLanes);

double location_of(const Candidates& candidates, double position) {
  return candidates.whole_line() ? position
                                 : candidates.location[static_cast<std::size_t>(position)];
}

// At most log(x), and within log 2 of it.
double rough_log(double x) {
  return static_cast<double>((std::bit_cast<std::int64_t>(x) >> 52) - 1023) * std::numbers::ln2;
}

}  // namespace

std::vector<Strip> make_strips(const Domain& domain, const Atoms& atoms, const Points& points,
                               const Likelihoods& likelihoods, double depth) {
  constexpr double kWidest = 8.0;  // in nu
  const Candidates& candidates = domain.candidates;
  const auto atoms_below = [&](double limit) -> std::size_t {
    return std::partition_point(atoms.position.begin(), atoms.position.end(),
                                [&](double at) { return location_of(candidates, at) <= limit; }) -
           atoms.position.begin();
  };
  std::vector<Strip> strips;
  strips.reserve(points.size() / 4);
  for (std::size_t begin = 0, end = 0; begin < points.size(); begin = end) {
    const std::size_t limit = std::min(begin + kernels::kTileRows, points.size());
    double low = points.z[begin];
    double high = low;
    double nu = 0.0;
    double exponent = 0.0;
    for (end = begin; end < limit; ++end) {
      if (std::abs(points.z[end] - points.z[begin]) > kWidest * points.nu[begin]) break;
      low = std::min(low, points.z[end]);
      high = std::max(high, points.z[end]);
      nu = std::max(nu, points.nu[end]);
      exponent = std::max(exponent, likelihoods.shift[end] - rough_log(likelihoods.f[end]));
    }
    const double reach =
        candidates.scale.empty() ? nu * std::sqrt(2.0 * (exponent + depth)) * (1 + 1e-9) : HUGE_VAL;
    strips.push_back({begin, end - begin, atoms_below(low - reach), atoms_below(high + reach)});
  }
  return strips;
}

void KernelMatrix::fill(const Atoms& atoms, std::size_t first_atom, std::size_t end_atom,
                        std::span<const Strip> strips) {
  const auto& kernels = kernels::solver_kernels();
  const Candidates& candidates = domain_.candidates;
  atoms_ = static_cast<Eigen::Index>(end_atom - first_atom);
  location_.clear();
  scale_.clear();
  // Tiles may overhang the last atom, and what they compute there is dropped.
  for (std::size_t j = first_atom; j < end_atom + kPadding; ++j) {
    const double position = atoms.position[std::min(j, end_atom - 1)];
    location_.push_back(location_of(candidates, position));
    if (!candidates.scale.empty()) {
      scale_.push_back(candidates.scale[static_cast<std::size_t>(position)]);
    }
  }

  rows_.clear();
  tiles_.clear();
  std::size_t entry = 0;
  for (const Strip& strip : strips) {
    const std::size_t first = std::clamp(strip.first_atom, first_atom, end_atom);
    const std::size_t count = std::clamp(strip.end_atom, first, end_atom) - first;
    const std::size_t width = (count + kernels.lanes - 1) & ~(kernels.lanes - 1);
    tiles_.push_back({rows_.size(), strip.points, first - first_atom, width, entry});
    entry += strip.points * width;
    for (std::size_t k = 0; k < strip.points; ++k) rows_.push_back(strip.first_point + k);
  }
  if (entries_.size() < entry) entries_.resize(entry);
  for (const Tile& tile : tiles_) {
    const std::size_t point = rows_[tile.first_row];
    const double* scale = scale_.empty() ? nullptr : &scale_[tile.first_column];
    kernels.fill_tile(&points_.z[point], &points_.nu[point], &likelihoods_.shift[point], tile.rows,
                      {&location_[tile.first_column], scale, tile.width},
                      entries_.data() + tile.entry);
  }
}

Eigen::ArrayXd KernelMatrix::times(const Eigen::VectorXd& p) const {
  const auto& kernels = kernels::solver_kernels();
  Eigen::VectorXd padded = Eigen::VectorXd::Zero(atoms_ + kPadding);
  padded.head(atoms_) = p;
  Eigen::ArrayXd product(rows_.size());
  for (const Tile& tile : tiles_) {
    kernels.tile_times(entries_.data() + tile.entry, tile.rows, tile.width,
                       padded.data() + tile.first_column, product.data() + tile.first_row);
  }
  return product;
}

Eigen::VectorXd KernelMatrix::transposed_times(const Eigen::ArrayXd& c) const {
  const auto& kernels = kernels::solver_kernels();
  Eigen::VectorXd padded = Eigen::VectorXd::Zero(atoms_ + kPadding);
  for (const Tile& tile : tiles_) {
    kernels.add_tile_transposed_times(entries_.data() + tile.entry, tile.rows, tile.width,
                                      c.data() + tile.first_row, padded.data() + tile.first_column);
  }
  return padded.head(atoms_);
}

Eigen::MatrixXd KernelMatrix::gram(const Eigen::ArrayXd& c) const {
  const auto& kernels = kernels::solver_kernels();
  const Eigen::Index stride = atoms_ + kPadding;
  Eigen::MatrixXd lower = Eigen::MatrixXd::Zero(stride, stride);
  for (const Tile& tile : tiles_) {
    kernels.add_tile_gram(entries_.data() + tile.entry, tile.rows, tile.width,
                          c.data() + tile.first_row,
                          lower.data() + tile.first_column * (stride + 1), stride);
  }
  return lower.topLeftCorner(atoms_, atoms_).selfadjointView<Eigen::Lower>();
}

}  // namespace empbayes::solver
