#include "fit/design.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/products.hpp"

namespace empbayes::fitting {
namespace {

std::size_t padded(std::size_t rows) { return rows + (-rows % kernels::kProductRows); }

}  // namespace

Design::Design(std::span<const std::size_t> all_levels) {
  for (std::size_t position = 0; position < all_levels.size(); ++position) {
    (all_levels[position] == 0 ? numbers : categories).push_back(position);
    if (all_levels[position] > 0) levels.push_back(all_levels[position]);
  }
  centre.resize(numbers.size());
}

void Extents::add(const double* covariates, std::size_t columns, double weight) {
  if (total.size() != columns)
    *this = {Vector(columns), Vector(columns, HUGE_VAL), Vector(columns, -HUGE_VAL)};
  for (std::size_t j = 0; j < columns; ++j) {
    total[j] += weight * covariates[j];
    least[j] = std::min(least[j], covariates[j]);
    most[j] = std::max(most[j], covariates[j]);
  }
}

void Extents::merge(const Extents& other) {
  if (other.total.empty()) return;
  add(other.least.data(), other.total.size(), 0.0);
  add(other.most.data(), other.total.size(), 0.0);
  for (std::size_t j = 0; j < total.size(); ++j) total[j] += other.total[j];
}

void Design::adapt(const Extents& extents, double weight) {
  for (std::size_t j = 0, count = numbers.size(); j < count; ++j) {
    const std::size_t position = numbers[j];
    const double least = extents.least[position], most = extents.most[position];
    centre[j] = std::clamp(extents.total[position] / weight, least, most);
    if (const auto flattener = Flattener::of(least, centre[j], most)) {
      numbers.push_back(position);
      centre.push_back(flattener->at(centre[j]));
      flatteners.push_back(*flattener);
    }
  }
}

void Products::merge(const Products& other) {
  if (other.upper.empty()) return;
  if (upper.empty()) {
    *this = other;
    return;
  }
  for (std::size_t j = 0; j < upper.size(); ++j) upper[j] += other.upper[j];
  for (std::size_t k = 0; k < levels.size(); ++k) levels[k].merge(other.levels[k]);
  for (std::size_t k = 0; k < pairs.size(); ++k) pairs[k].merge(other.pairs[k]);
  rows += other.rows;
  noise += other.noise;
  spread_gain += other.spread_gain;
}

CovariateBlock::CovariateBlock(const Design& design, std::size_t most_rows)
    : design_(design),
      length_(design.empty() ? 0 : padded(most_rows)),
      columns_(design.width() * length_),
      precision_(length_),
      room_(2 * length_),
      keys_(length_),
      places_(length_) {}

void CovariateBlock::load(const double* covariates, std::size_t stride, std::size_t rows) {
  covariates_ = covariates;
  stride_ = stride;
  rows_ = rows;
  // A few rows at a time, so that both sides of the transposition stay in the nearest cache.
  constexpr std::size_t kTile = 16;
  for (std::size_t first = 0; first < rows; first += kTile) {
    const std::size_t end = std::min(first + kTile, rows);
    for (std::size_t j = 0; j < design_.plain(); ++j) {
      const double *from = covariates + design_.numbers[j], centre = design_.centre[j];
      double* to = column(kControls + j);
      for (std::size_t i = first; i < end; ++i) to[i] = from[i * stride] - centre;
    }
  }
  for (std::size_t j = design_.plain(); j < design_.numbers.size(); ++j) {
    const Flattener flattener = design_.flatteners[j - design_.plain()];
    const double* from = covariates + design_.numbers[j];
    double* to = column(kControls + j);
    for (std::size_t i = 0; i < rows; ++i)
      to[i] = flattener.at(from[i * stride]) - design_.centre[j];
  }
}

void CovariateBlock::predict(const Effects& effects, double* index, double* variance) const {
  const bool both = variance != nullptr;
  std::fill_n(index, rows_, 0.0);
  if (both) std::fill_n(variance, rows_, 0.0);
  for (std::size_t j = 0; j < effects.numbers.size(); ++j) {
    const Effect effect = effects.numbers[j];
    const double* x = number(j);
    for (std::size_t i = 0; i < rows_; ++i) index[i] += effect.value * x[i];
    if (!both) continue;
    for (std::size_t i = 0; i < rows_; ++i) variance[i] += effect.variance * x[i] * x[i];
  }
  for (std::size_t k = 0; k < effects.levels.size(); ++k) {
    for (std::size_t i = 0; i < rows_; ++i) {
      const Effect& effect = effects.levels[k][code(k, i)];
      index[i] += effect.value;
      if (both) variance[i] += effect.variance;
    }
  }
}

void CovariateBlock::add(const WorkingRows& rows, Products& products) {
  const std::size_t width = design_.width(), count = design_.categories.size();
  if (products.upper.empty()) {
    products.upper.resize(width * width);
    products.levels.assign(count, KeyedSums(width));
    products.pairs.resize(count * (count - 1) / 2);
  }
  for (std::size_t j = 0; j < kControls; ++j) std::copy_n(rows.controls[j], rows_, column(j));
  for (std::size_t j = 0; j < kResponses; ++j) {
    std::copy_n(rows.responses[j], rows_, column(width - kResponses + j));
  }
  for (std::size_t i = 0; i < rows_; ++i) precision_[i] = rows.weight[i] / rows.variance[i];
  products.rows += std::accumulate(rows.weight, rows.weight + rows_, 0.0);
  products.noise += dot({precision_.data(), rows_}, {rows.noise, rows_});
  std::fill(precision_.data() + rows_, precision_.data() + padded(rows_), 0.0);
  kernels::product_kernels().add(columns_.data(), width, length_, padded(rows_), precision_.data(),
                                 room_.data(), products.upper.data());
  auto pairs = products.pairs.begin();
  for (std::size_t k = 0; k < count; ++k) {
    KeyedSums& levels = products.levels[k];
    for (std::size_t i = 0; i < rows_; ++i) keys_[i] = code(k, i);
    levels.place_all({keys_.data(), rows_}, places_.data());
    for (std::size_t i = 0; i < rows_; ++i) {
      double* to = levels[places_[i]];
      for (std::size_t j = 0; j < width; ++j) to[j] += precision_[i] * column(j)[i];
    }
    for (std::size_t other = k + 1; other < count; ++other, ++pairs) {
      for (std::size_t i = 0; i < rows_; ++i) keys_[i] = code(k, i) << kCodeBits | code(other, i);
      pairs->place_all({keys_.data(), rows_}, places_.data());
      for (std::size_t i = 0; i < rows_; ++i) *(*pairs)[places_[i]] += precision_[i];
    }
  }
}

}  // namespace empbayes::fitting
