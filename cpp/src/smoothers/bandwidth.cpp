#include "smoothers/bandwidth.hpp"

#include <limits>
#include <vector>

#include "support/parallel.hpp"

namespace empbayes::smoothers {
namespace {

constexpr int kPlaces = 30;
constexpr std::size_t kNeighbours = 3;
constexpr double kFewestRows = 41;
constexpr double kRowsInWindow = 21;
constexpr std::size_t kFewestPoints = 5;  // the first fit of the chain is a quartic

// The rows' count, and the spread of their x.
struct Spread {
  explicit Spread(Points points) {
    double mean = 0;
    for (const Point& point : points) {
      rows += point.rows;
      mean += point.rows * point.x;
    }
    mean /= rows;
    double squares = 0;
    for (const Point& point : points) squares += point.rows * (point.x - mean) * (point.x - mean);
    sd = std::sqrt(squares / std::max(rows - 1, 1.0));
    interquartile = quantile(points, 0.75) - quantile(points, 0.25);
  }

  double quantile(Points points, double level) const {
    const double rank = level * (rows - 1);
    double passed = 0;
    for (std::size_t i = 0; i + 1 < points.size(); ++i) {
      passed += points[i].rows;
      if (rank < passed) {
        return points[i].x + std::max(rank - passed + 1, 0.0) * (points[i + 1].x - points[i].x);
      }
    }
    return points.back().x;
  }

  double rows = 0;
  double sd;
  double interquartile;
};

// Point i's sum of squared errors, judged from its nearest neighbours in [first, last). Tied
// neighbours all count.
double neighbour_noise(Points points, std::size_t i, std::size_t first, std::size_t last) {
  constexpr double kFar = std::numeric_limits<double>::infinity();
  const Point& own = points[i];
  double rows = own.rows;
  double excess = 0;
  const auto take = [&](const Point& other) {
    rows += other.rows;
    excess += other.rows * (other.y - own.y);
  };
  for (std::size_t low = i, high = i + 1; rows <= kNeighbours && high - low < last - first;) {
    const double below = low > first ? own.x - points[low - 1].x : kFar;
    const double above = high < last ? points[high].x - own.x : kFar;
    if (below <= above) take(points[--low]);
    if (above <= below) take(points[high++]);
  }
  excess /= rows;
  return rows > 1 ? (own.scatter + own.weight * excess * excess) * rows / (rows - 1) : 0;
}

// Where the error is estimated, and the bandwidths allowed there.
struct Place {
  double centre;
  double narrowest;
  double widest;  // it reaches the far end

  double allowed(double bandwidth) const {
    return bandwidth < widest ? std::max(bandwidth, narrowest) : widest;  // NaN too
  }
};

struct Error {
  double variance;
  double bias;   // squared
  double doubt;  // three times the variance of the estimated bias

  double best_bandwidth(int order) const {
    return std::pow(variance / (bias + doubt), 1.0 / (2 * order + 3));
  }
};

class Selector {
 public:
  Selector(Points points, Kernel kernel, double pilot)
      : points_(points), kernel_(kernel), pilot_(pilot), noise_(points.size()) {
    for (std::size_t i = 0; i < points.size(); ++i) {
      noise_[i] = neighbour_noise(points, i, 0, points.size());
    }
  }

  // Each fit of the chain estimates the derivative that sets the bias of the next.
  Error local_linear_error(double centre) const {
    const Place place{centre, radius_holding(points_, centre, kRowsInWindow, 0),
                      std::max(centre - points_.front().x, points_.back().x - centre)};
    const Error third = error<3>(place, 3, points_.back().x - points_.front().x, false);
    const Error second = error<2>(place, 2, place.allowed(third.best_bandwidth(3)), true);
    return error<1>(place, 0, place.allowed(second.best_bandwidth(2)), false);
  }

 private:
  template <int Order>
  double variance(const LocalPolynomial<Order>& fit, int power) const {
    const Window& window = fit.window();
    return fit.variance(power, [&](std::size_t i) {
      const bool inner = i >= window.first + kNeighbours && i + kNeighbours < window.last;
      return inner ? noise_[i] : neighbour_noise(points_, i, window.first, window.last);
    });
  }

  // The error in the coefficient of `power`, in a fit of this order.
  template <int Order>
  Error error(const Place& place, int power, double bias_bandwidth, bool with_doubt) const {
    const LocalPolynomial<Order> pilot(points_, kernel_, place.centre, place.allowed(pilot_));
    const LocalPolynomial<Order + 1> higher(points_, kernel_, place.centre, bias_bandwidth);
    const double leakage = pilot.leakage(power) / std::pow(higher.window().bandwidth, Order + 1);
    const double factor = 2 * (Order + 1 - power) * leakage * leakage;
    const double derivative = higher.coefficient(Order + 1);
    return {(2 * power + 1) * pilot.window().bandwidth * variance(pilot, power),
            factor * derivative * derivative,
            with_doubt ? 3 * factor * variance(higher, Order + 1) : 0};
  }

  Points points_;
  Kernel kernel_;
  double pilot_;
  std::vector<double> noise_;
};

// The constant of the normal reference rule for a density.
double pilot_constant(Kernel kernel) {
  if (kernel == Kernel::epanechnikov) return 2.34;
  return kernel == Kernel::triangular ? 2.576 : 1.843;
}

}  // namespace

double plug_in_bandwidth(Points points, Kernel kernel) {
  if (points.size() == 1) return 0;
  const Spread spread(points);
  const double rule_of_thumb = 1.06 * spread.sd * std::pow(spread.rows + 3, -0.2);
  if (spread.rows < kFewestRows || points.size() < kFewestPoints) return rule_of_thumb;

  const double scale = std::min(spread.sd, spread.interquartile / 1.349);
  const Selector selector(points, kernel,
                          pilot_constant(kernel) * scale * std::pow(spread.rows, -0.2));
  double variance = 0;
  double bias = 0;
  for (int place = 0; place < kPlaces; ++place) {
    check_interrupt();
    const Error error = selector.local_linear_error(
        std::lerp(points.front().x, points.back().x, place / (kPlaces - 1.0)));
    variance += error.variance;
    bias += error.bias;
  }
  const double bandwidth = std::pow(variance / bias, 0.2);
  return std::isnormal(bandwidth) ? bandwidth : rule_of_thumb;
}

}  // namespace empbayes::smoothers
