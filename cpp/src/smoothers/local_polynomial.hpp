// Kernel-weighted polynomial regression at one place.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>

namespace empbayes::smoothers {

enum class Kernel : std::uint8_t { epanechnikov, triangular, uniform };

// Rows that share an x. A regression's points are in increasing order of x.
struct Point {
  double x;
  double y;  // the rows' mean
  double weight;
  double rows;
  double scatter;  // the weighted sum of squares about y
};
using Points = std::span<const Point>;

// The least radius about `centre` that holds this many rows and distinct points, or all there are.
double radius_holding(Points points, double centre, double rows, int distinct);

// The points [first, last) that have weight in a fit of order `order` about `centre`. The bandwidth
// is widened where it holds too few points to determine the polynomial.
struct Window {
  Window(Points points, Kernel kernel, double centre, double bandwidth, int order);

  // The kernel at u = (x − centre) / bandwidth, up to a constant.
  double weight(double u) const {
    if (kernel == Kernel::epanechnikov) return 1 - u * u;
    return kernel == Kernel::triangular ? 1 - std::abs(u) : 1;
  }

  Kernel kernel;
  double centre;
  double bandwidth;
  std::size_t first;
  std::size_t last;
};

// The fit of y on 1, u, ..., u^Order, where u = (x − centre) / bandwidth.
template <int Order>
class LocalPolynomial {
 public:
  static constexpr int kSize = Order + 1;
  static constexpr int kPowers = 2 * kSize;
  using Vector = std::array<double, kSize>;

  LocalPolynomial(Points points, Kernel kernel, double centre, double bandwidth)
      : points_(points), window_(points, kernel, centre, bandwidth, Order) {
    // Any y in the window will do as the origin: it keeps the sums from cancelling.
    origin_ = points[(window_.first + window_.last) / 2].y;
    std::array<double, kPowers> powers{};
    Vector response{};
    const double scale = 1 / window_.bandwidth;
    for (std::size_t i = window_.first; i < window_.last; ++i) {
      const double u = (points[i].x - centre) * scale;
      const double y = points[i].y - origin_;
      double term = window_.weight(u) * points[i].weight;
#pragma GCC unroll 16
      for (int k = 0; k < kPowers; ++k) {
        powers[k] += term;
        if (k < kSize) response[k] += term * y;
        term *= u;
      }
    }
    powers_ = powers;
    response_ = response;
    factorise();
  }

  const Window& window() const { return window_; }

  double coefficient(int power) const {
    return solve(response_)[power] + (power == 0 ? origin_ : 0);
  }

  // The coefficient that y = u^(Order + 1) would give: the leading term of the bias.
  double leakage(int power) const {
    Vector next;
    std::copy_n(powers_.begin() + kSize, kSize, next.begin());
    return solve(next)[power];
  }

  // The sandwich variance of a coefficient; noise(i) is point i's weighted sum of squared errors.
  template <class Noise>
  double variance(int power, const Noise& noise) const {
    Vector unit{};
    unit[power] = 1;
    const Vector influence = solve(unit);
    const double scale = 1 / window_.bandwidth;
    double total = 0;
    for (std::size_t i = window_.first; i < window_.last; ++i) {
      const double u = (points_[i].x - window_.centre) * scale;
      double effect = influence[Order];
      for (int k = Order - 1; k >= 0; --k) effect = effect * u + influence[k];
      effect *= window_.weight(u);
      total += effect * effect * noise(i);
    }
    return total;
  }

 private:
  // L D L' of the normal equations. A power that the points cannot tell from lower ones is dropped.
  void factorise() {
    constexpr double kCollinear = 1e-13;
    Vector pivots{};
    for (int j = 0; j < kSize; ++j) {
      for (int i = j; i < kSize; ++i) {
        double entry = powers_[i + j];
        for (int k = 0; k < j; ++k) entry -= lower_[i][k] * lower_[j][k] * pivots[k];
        if (i == j) {
          pivots[j] = entry;
          reciprocals_[j] = entry > kCollinear * powers_[j + j] + 1e-250 ? 1 / entry : 0;
        }
        lower_[i][j] = entry * reciprocals_[j];
      }
    }
  }

  Vector solve(Vector b) const {
    for (int i = 0; i < kSize; ++i) {
      for (int k = 0; k < i; ++k) b[i] -= lower_[i][k] * b[k];
    }
    for (int i = Order; i >= 0; --i) {
      b[i] *= reciprocals_[i];
      for (int k = i + 1; k < kSize; ++k) b[i] -= lower_[k][i] * b[k];
    }
    return b;
  }

  Points points_;
  Window window_;
  double origin_;
  std::array<double, kPowers> powers_;  // Σ w u^k
  Vector response_;                     // Σ w u^k y
  std::array<Vector, kSize> lower_{};
  Vector reciprocals_{};
};

}  // namespace empbayes::smoothers
