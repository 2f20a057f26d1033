#include "effects/trend.hpp"

#include <algorithm>
#include <cmath>

namespace empbayes::effects {
namespace {

using fitting::dot;

constexpr double kKnots[kColumns - 4] = {-1.5, -0.75, 0.0, 0.6, 1.2, 1.8, 2.4};

// The sd of the slope and of each bend are in sd of the effects. The last belief is that the
// effects are about as large as their se, however large that is.
struct Belief {
  double chance, slope, bend, proportional, scaling = 0;
};
constexpr Belief kBeliefs[] = {{0.56, 0.0, 0.0, 0.0}, {0.14, 0.5, 0.0, 0.0},
                               {0.1, 0.5, 0.3, 0.0},  {0.12, 0.4, 0.3, 0.5},
                               {0.08, 0.8, 1.2, 0.5}, {0.01, 0.0, 0.0, 0.0, 1.0}};
constexpr double kRidge = 1e-10;  // columns may be collinear, and dwarf their prior

}  // namespace

Basis basis_at(double x, double proportional, double scaling) {
  Basis basis{1, x};
  for (std::size_t k = 0; k < std::size(kKnots); ++k) {  // each bend points outwards
    basis[2 + k] = std::max(kKnots[k] < 0 ? kKnots[k] - x : x - kKnots[k], 0.0);
  }
  basis[kColumns - 2] = proportional;
  basis.back() = scaling;
  return basis;
}

Trend::Trend(std::span<const Observed> bins, double scale, double odds) {
  double precision = 0, level = 0;
  for (const Observed& bin : bins) precision += bin.precision;
  for (const Observed& bin : bins) level += bin.precision / precision * bin.value;
  fitting::Square products(kColumns);
  Basis pull{};
  for (const Observed& bin : bins) {
    for (std::size_t j = 0; j < kColumns; ++j) {
      const double weighted = bin.precision * bin.basis[j];
      pull[j] += weighted * (bin.value - level);
      for (std::size_t l = j; l < kColumns; ++l) products[j][l] += weighted * bin.basis[l];
    }
  }
  for (const Belief& belief : kBeliefs) {
    Basis sizes{1 / std::sqrt(precision), scale * belief.slope};
    std::fill(sizes.begin() + 2, sizes.end(), scale * belief.bend);
    sizes[kColumns - 2] = belief.proportional;
    sizes.back() = belief.scaling;
    fitting::Square system(kColumns);
    Vector right(kColumns);
    for (std::size_t j = 0; j < kColumns; ++j) {
      for (std::size_t l = j; l < kColumns; ++l)
        system[j][l] = products[j][l] * sizes[j] * sizes[l];
      system[j][j] = (system[j][j] + (j > 0 ? 1 : 0)) * (1 + kRidge);
      right[j] = sizes[j] * pull[j];
    }
    const fitting::Cholesky factor(std::move(system));
    const Vector solution = factor.solve(right);
    Part& part = parts_.emplace_back();
    part.chance = std::log(belief.chance) + (dot(right, solution) - factor.log_determinant()) / 2;
    for (std::size_t j = 0; j < kColumns; ++j) {
      part.mean[j] = sizes[j] * solution[j] + (j == 0 ? level : 0.0);
      part.root[j][j] = 1;
      factor.backward(part.root[j]);
      for (std::size_t l = 0; l <= j; ++l) part.root[j][l] *= sizes[l];
    }
  }
  parts_[0].chance -= std::log(odds);
  const double top = std::ranges::max(parts_, {}, &Part::chance).chance;
  double total = 0;
  for (Part& part : parts_) total += part.chance = std::exp(part.chance - top);
  for (Part& part : parts_) part.chance /= total;
}

Trend::Value Trend::at(const Basis& basis) const {
  Value value{0, 0};
  for (const Part& part : parts_) value.mean += part.chance * dot(part.mean, basis);
  for (const Part& part : parts_) {
    double variance = std::pow(dot(part.mean, basis) - value.mean, 2);
    for (const Basis& row : part.root) variance += std::pow(dot(row, basis), 2);
    value.variance += part.chance * variance;
  }
  return value;
}

std::vector<Basis> Trend::draws(const double* normals, std::size_t count) const {
  std::vector<Basis> all(count);
  const std::size_t pairs = count / 2;
  for (std::size_t i = 0; i < count; ++i) {
    double place = (i % pairs + 0.5) / pairs;
    const Part* part = parts_.data();
    while (part != &parts_.back() && (place -= part->chance) > 0) ++part;
    Basis draw = part->mean;
    for (std::size_t j = 0; j < kColumns; ++j) {
      for (std::size_t l = 0; l < kColumns; ++l)
        draw[l] += normals[j * count + i] * part->root[j][l];
    }
    all[i] = draw;
  }
  return all;
}

}  // namespace empbayes::effects
