#include "fit/slopes.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace empbayes::fitting {
namespace {

constexpr double kRounding = 1e-12;

// The share of an index that is signal, from what it explains beyond what its columns would by
// chance.
double reliability(double explained, double left, double columns, double rows) {
  if (!(explained > 0) || rows < columns + kControls + 2) return 0.0;
  const double by_chance =
      (columns + 2 * std::sqrt(2 * columns)) * left / (rows - columns - kControls);
  return std::clamp(1 - by_chance / explained, 0.0, 1.0);
}

Vector variances_of(const Design& design, const Products& products, const std::vector<bool>& kept) {
  const std::size_t stride = kControls + design.held.size() + 2;
  const double total = products.upper[0];
  const auto mean = [&](std::size_t j) {
    const bool held = !design.held.empty() && design.held[design.place[j]] == j;
    return held ? products.upper[kControls + design.place[j]] / total : 0.0;
  };
  Vector variances;
  std::size_t column = 0;
  for (const std::size_t levels : design.levels) {
    if (levels == 0) {
      const double square =
          products.upper[(kControls + design.place[column]) * (stride + 1)] / total;
      const double spread = std::max(square - mean(column) * mean(column), kRounding * square);
      variances.push_back(design.centre[column] + mean(column));
      variances.push_back(kept[column++] ? 1 / (total * spread) : 0.0);
      continue;
    }
    Vector shares{1.0};
    while (shares.size() < levels) {
      shares.push_back(mean(column++));
      shares[0] -= shares.back();
    }
    double rarest = 1.0;  // a level without rows is as uncertain as this one
    for (const double share : shares) rarest = share > kRounding ? std::min(rarest, share) : rarest;
    for (const double share : shares)
      variances.push_back((1 / std::max(share, rarest) - 1) / total);
  }
  return variances;
}

}  // namespace

std::size_t Design::width() const {
  std::size_t width = 0;
  for (const std::size_t count : levels) width += count == 0 ? 1 : count - 1;
  return width;
}

void Design::settle(const Vector& totals, double weight) {
  centre = totals;
  held.clear();
  place.assign(totals.size(), 0);
  std::size_t column = 0;
  for (const std::size_t count : levels) {
    for (const std::size_t end = column + (count == 0 ? 1 : count - 1); column < end; ++column) {
      centre[column] /= weight;
      if (count > 0 && totals[column] == 0) continue;
      place[column] = held.size();
      held.push_back(column);
    }
  }
}

double Design::predict(const double* row, const Vector& slopes, double at_centre) const {
  double sum = -at_centre;
  std::size_t column = 0;
  for (const std::size_t count : levels) {
    const double value = *row++;
    if (count == 0) {
      sum += slopes[column] * (value - centre[column]);
    } else if (value > 0) {
      sum += slopes[column + static_cast<std::size_t>(value) - 1];
    }
    column += count == 0 ? 1 : count - 1;
  }
  return sum;
}

double Design::variance(const double* row, const Vector& variances) const {
  double sum = 0.0;
  const double* own = variances.data();
  for (const std::size_t count : levels) {
    const double value = *row++;
    sum += count == 0 ? own[1] * (value - own[0]) * (value - own[0])
                      : own[static_cast<std::size_t>(value)];
    own += count == 0 ? 2 : count;
  }
  return sum;
}

double Design::at_centre(const Vector& slopes) const {
  double sum = 0.0;
  std::size_t column = 0;
  for (const std::size_t count : levels) {
    for (std::size_t level = 1; level < count; ++level, ++column)
      sum += slopes[column] * centre[column];
    column += count == 0 ? 1 : 0;
  }
  return sum;
}

void Design::add_to_totals(const double* row, double weight, Vector& totals) const {
  std::size_t column = 0;
  for (const std::size_t count : levels) {
    const double value = *row++;
    if (count == 0) {
      totals[column] += weight * value;
    } else if (value > 0) {
      totals[column + static_cast<std::size_t>(value) - 1] += weight;
    }
    column += count == 0 ? 1 : count - 1;
  }
}

// Indicators are left uncentred, so that a row costs by its covariates and not by their levels.
void Products::add(const Design& design, const double* row,
                   std::span<const double, kControls> controls, double residual, double distance,
                   double weight, Vector& room) {
  const std::size_t size = kControls + design.held.size() + 2;
  if (upper.empty()) upper.assign(size * size, 0.0);
  room.resize(2 * (kControls + design.levels.size() + 2));
  double *value = room.data(), *place = room.data() + room.size() / 2;
  std::size_t count = 0, column = 0;
  const auto put = [&](std::size_t at, double entry) {
    place[count] = at;
    value[count++] = entry;
  };
  for (; count < kControls;) put(count, controls[count]);
  for (const std::size_t levels : design.levels) {
    const double entry = *row++;
    if (levels == 0) put(kControls + design.place[column], entry - design.centre[column]);
    if (levels > 0 && entry > 0)
      put(kControls + design.place[column + static_cast<std::size_t>(entry) - 1], 1.0);
    column += levels == 0 ? 1 : levels - 1;
  }
  put(size - 2, residual);
  put(size - 1, distance);
  for (std::size_t a = 0; a < count; ++a) {
    double* to = upper.data() + static_cast<std::size_t>(place[a]) * size;
    const double factor = weight * value[a];
    if (count == size) {
      for (std::size_t b = a; b < count; ++b) to[b] += factor * value[b];
    } else {
      for (std::size_t b = a; b < count; ++b)
        to[static_cast<std::ptrdiff_t>(place[b])] += factor * value[b];
    }
  }
  squared_weights += weight * weight;
}

void Products::merge(const Products& other) {
  upper.resize(std::max(upper.size(), other.upper.size()));
  for (std::size_t j = 0; j < other.upper.size(); ++j) upper[j] += other.upper[j];
  squared_weights += other.squared_weights;
}

std::size_t Slopes::rank() const { return std::count(kept.begin(), kept.end(), true); }

void Slopes::update(const Design& design, const Products& products, double variance,
                    bool last_step) {
  const std::size_t width = design.held.size(), size = kControls + width;
  const auto entry = [&](std::size_t i, std::size_t j) {
    return products.upper[i * (size + 2) + j];
  };
  Square matrix(size);
  Vector residual(size), distance(size);
  for (std::size_t i = 0; i < size; ++i) {
    for (std::size_t j = i; j < size; ++j) matrix[i][j] = entry(i, j);
    matrix[i][i] += i > 0 && i < kControls ? 1 / variance : 0.0;
    residual[i] = entry(i, size);
    distance[i] = entry(i, size + 1);
  }
  const Cholesky system(std::move(matrix));
  system.forward(residual);
  system.forward(distance);
  const auto own = [](const Vector& all) { return std::span(all).subspan(kControls); };
  step = dot(own(residual), own(residual));
  const double residual_left = entry(size, size) - dot(residual, residual);
  const double distance_left = entry(size + 1, size + 1) - dot(distance, distance);
  const double distance_explained = dot(own(distance), own(distance));
  system.backward(residual);
  system.backward(distance);

  const double total = entry(0, 0), rows = total * total / products.squared_weights;
  const double zero_sd = std::sqrt(distance_explained / total);
  kept.resize(mean.size());
  Vector held_mean(width);
  for (std::size_t j = 0; j < width; ++j) {
    const std::size_t column = design.held[j];
    kept[column] = system.kept(kControls + j);
    held_mean[j] = mean[column] = kept[column] ? mean[column] + residual[kControls + j] : 0.0;
    zero[column] = zero_sd > kRounding ? distance[kControls + j] / zero_sd : 0.0;
  }
  double explained = 0.0;
  for (std::size_t j = 0; j < width; ++j) {
    const double* row = system.root()[kControls + j] + kControls + j;
    explained += std::pow(dot({row, width - j}, std::span(held_mean).subspan(j)), 2);
  }
  mean_index_sd = std::sqrt(explained / total);
  mean_reliability = reliability(explained, residual_left, rank(), rows);
  zero_reliability = reliability(distance_explained, distance_left, rank(), rows);
  row_precision = total / rows;
  variances = variances_of(design, products, kept);
  if (!last_step && step > 1 + 0.3 * rank()) return;
  const Square inverse = system.inverse();
  errors.resize(mean.size());
  for (std::size_t j = kControls; j < size; ++j) {
    errors[design.held[j - kControls]] = std::sqrt(inverse[j][j]);
  }
}

}  // namespace empbayes::fitting
