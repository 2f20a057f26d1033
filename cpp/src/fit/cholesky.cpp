#include "fit/cholesky.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "support/parallel.hpp"

namespace empbayes::fitting {
namespace {

constexpr double kCollinear = 1e-11;
constexpr std::size_t kLongSystem = 200;

void subtract(double factor, const double* from, double* __restrict to, std::size_t first,
              std::size_t end) {
  if (factor == 0.0) return;
  for (std::size_t j = first; j < end; ++j) to[j] -= factor * from[j];
}

// Subtracts factor(k) times each row k from `begin` to `end`: four at a time, since rows are short.
void subtract_rows(const Square& from, std::size_t begin, std::size_t end, const auto& factor,
                   double* __restrict to, std::size_t first) {
  std::size_t k = begin;
  for (; k + 4 <= end; k += 4) {
    const double a = factor(k), b = factor(k + 1), c = factor(k + 2), d = factor(k + 3);
    const double* rows[] = {from[k], from[k + 1], from[k + 2], from[k + 3]};
    for (std::size_t j = first; j < from.size(); ++j) {
      to[j] = to[j] - a * rows[0][j] - b * rows[1][j] - c * rows[2][j] - d * rows[3][j];
    }
  }
  for (; k < end; ++k) subtract(factor(k), from[k], to, first, from.size());
}

}  // namespace

Cholesky::Cholesky(Square matrix) : root_(std::move(matrix)) {
  const std::size_t size = root_.size();
  for (std::size_t i = 0; i < size; ++i) {
    if (size > kLongSystem) check_interrupt();
    double* row = root_[i];
    const double least = kCollinear * std::abs(row[i]);
    subtract_rows(root_, 0, i, [&](std::size_t k) { return root_[k][i]; }, row, i);
    if (row[i] > least && std::isfinite(row[i])) {
      const double factor = 1.0 / std::sqrt(row[i]);
      for (std::size_t j = i; j < size; ++j) row[j] *= factor;
    } else {
      std::fill(row + i, row + size, 0.0);
      ++dropped_;
    }
  }
}

double Cholesky::log_determinant() const {
  double sum = 0.0;
  for (std::size_t i = 0; i < root_.size(); ++i) sum += kept(i) ? 2 * std::log(root_[i][i]) : 0.0;
  return sum;
}

void Cholesky::forward(std::span<double> b) const {
  for (std::size_t i = 0; i < b.size(); ++i) {
    b[i] = kept(i) ? b[i] / root_[i][i] : 0.0;
    subtract(b[i], root_[i], b.data(), i + 1, b.size());
  }
}

void Cholesky::backward(std::span<double> b) const {
  for (std::size_t i = b.size(); i-- > 0;) {
    const double known = dot(b.subspan(i + 1), {root_[i] + i + 1, b.size() - i - 1});
    b[i] = kept(i) ? (b[i] - known) / root_[i][i] : 0.0;
  }
}

Vector Cholesky::solve(Vector b) const {
  forward(b);
  backward(b);
  return b;
}

// R A^-1 is lower triangular with diagonal 1 / R_ii, which gives each row from those below it.
Square Cholesky::inverse() const {
  const std::size_t size = root_.size();
  Square inverse(size);
  for (std::size_t i = size; i-- > 0;) {
    if (size > kLongSystem) check_interrupt();
    if (!kept(i)) continue;
    const double per_pivot = 1.0 / root_[i][i];
    double* row = inverse[i];
    const auto factor = [&](std::size_t k) { return root_[i][k] * per_pivot; };
    subtract_rows(inverse, i + 1, size, factor, row, i + 1);
    const std::size_t rest = size - i - 1;
    row[i] = per_pivot * (per_pivot - dot({root_[i] + i + 1, rest}, {row + i + 1, rest}));
    for (std::size_t j = i + 1; j < size; ++j) inverse[j][i] = row[j];
  }
  return inverse;
}

double dot(std::span<const double> a, std::span<const double> b) {
  double sums[4] = {};  // apart, so that the additions overlap
  std::size_t i = 0;
  for (; i + 4 <= a.size(); i += 4) {
    for (std::size_t k = 0; k < 4; ++k) sums[k] += a[i + k] * b[i + k];
  }
  for (; i < a.size(); ++i) sums[0] += a[i] * b[i];
  return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

}  // namespace empbayes::fitting
