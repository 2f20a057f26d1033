#include "joint/structure.hpp"

#include <algorithm>
#include <cmath>

#include "fit/cholesky.hpp"

namespace empbayes::joint {
namespace {

constexpr int kPowerSteps = 30;
constexpr double kLeastShare = 1e-6;  // of the mean variance, in any direction

double mean_variance(const Vector& u, std::size_t d) {
  double sum = 0;
  for (std::size_t j = 0; j < d; ++j) sum += u[j * d + j];
  return sum / d;
}

}  // namespace

Vector identity_matrix(std::size_t d) {
  Vector matrix(d * d);
  for (std::size_t j = 0; j < d; ++j) matrix[j * d + j] = 1;
  return matrix;
}

// By the power method. For any x, a = U x / sqrt(x' U x) leaves U - a a' positive semidefinite.
Vector longest_axis(const double* u, std::size_t d) {
  std::size_t widest = 0;
  for (std::size_t j = 1; j < d; ++j) widest = u[j * d + j] > u[widest * d + widest] ? j : widest;
  Vector axis(d), next(d);
  axis[widest] = 1;
  for (int step = 0; step < kPowerSteps; ++step) {
    for (std::size_t j = 0; j < d; ++j) next[j] = fitting::dot({u + j * d, d}, axis);
    const double square = fitting::dot(next, axis);
    if (!(square > 0)) return Vector(d);
    for (std::size_t j = 0; j < d; ++j) axis[j] = next[j] / std::sqrt(square);
  }
  return axis;
}

Vector main_direction(const Mixture& mixture, Vector noise) {
  const std::size_t d = mixture.d;
  const auto first = mixture.weights.begin();
  const double* u = mixture.covariance(std::max_element(first, first + mixture.size()) - first);
  for (std::size_t c = 0; c < d * d; ++c) noise[c] += u[c];
  const Vector axis = longest_axis(noise.data(), d);
  for (std::size_t c = 0; c < d * d; ++c) noise[c] = axis[c / d] * axis[c % d];
  return noise;
}

Vector exchangeable(const Vector& u, std::size_t d) {
  const Vector axis = longest_axis(u.data(), d);
  const auto sign = [&](std::size_t c) { return (axis[c / d] < 0) == (axis[c % d] < 0) ? 1 : -1; };
  const double variance = mean_variance(u, d);
  double sum = 0;
  for (std::size_t c = 0; c < d * d; ++c) sum += sign(c) * u[c];
  const double shared =
      std::clamp((sum / d - variance) / (d - 1), 0.0, (1 - kLeastShare) * variance);
  Vector matrix(d * d);
  for (std::size_t c = 0; c < d * d; ++c)
    matrix[c] = c % (d + 1) == 0 ? variance : sign(c) * shared;
  return matrix;
}

Vector spiked(Vector u, std::size_t d, std::size_t rank) {
  const double least = kLeastShare * mean_variance(u, d);
  Vector matrix(d * d);
  for (std::size_t k = 0; k < rank; ++k) {
    const Vector axis = longest_axis(u.data(), d);
    for (std::size_t c = 0; c < d * d; ++c) {
      matrix[c] += axis[c / d] * axis[c % d];
      u[c] -= axis[c / d] * axis[c % d];
    }
  }
  const double rest = std::max(mean_variance(u, d) * d / (d - rank), least);
  for (std::size_t j = 0; j < d; ++j) matrix[j * d + j] += rest;
  return matrix;
}

}  // namespace empbayes::joint
