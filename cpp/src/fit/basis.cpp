#include "fit/basis.hpp"

#include <cmath>
#include <numbers>

namespace empbayes::fitting {
namespace {

constexpr double kReach = 6.0;          // in sd of x
constexpr double kPiecesPerRoot = 1.2;  // over the fourth root of the rows
constexpr double kTrimmed = 3.5;        // x is held within this many sd of its mean to find that sd
constexpr int kTrimmings = 4;
constexpr double kUseless =
    10.0;  // a row fades once its noise is this many times the typical variance
constexpr double kRankSlope = 1.2;

// Weighted sums over the points of products of two curves, from the products of their nodes.
class InnerProduct {
 public:
  InnerProduct(std::span<const Axis::Place> places, std::span<const double> precision) {
    double total = 0.0;
    for (const double weight : precision) total += weight;
    for (std::size_t i = 0; i < places.size(); ++i) {
      const Axis::Place& place = places[i];
      auto& piece = pieces_[place.node / 2];
      for (std::size_t a = 0; a < 3; ++a) {
        const double factor = precision[i] / total * place.weight[a];
        for (std::size_t b = 0; b < 3; ++b) piece[3 * a + b] += factor * place.weight[b];
      }
    }
  }

  double operator()(const Curve& first, const Curve& second) const {
    double sum = 0.0;
    for (std::size_t piece = 0; piece < kMostPieces; ++piece) {
      for (std::size_t ab = 0; ab < 9; ++ab) {
        sum += pieces_[piece][ab] * first.values[2 * piece + ab / 3] *
               second.values[2 * piece + ab % 3];
      }
    }
    return sum;
  }

  void remove(const Curve& other, Curve& from) const {
    const double size = (*this)(other, other);
    if (size > 1e-12) from.add(-(*this)(other, from) / size, other);
  }

 private:
  std::array<std::array<double, 9>, kMostPieces> pieces_{};
};

// Flat on the side of the piece that faces the middle, so that it is 0 on most rows.
Curve bend(const Axis& axis, std::size_t piece, double width) {
  const bool upper = axis.at_node(2 * piece + 1) > axis.mean;
  Curve curve;
  for (std::size_t node = 0; node < axis.nodes(); ++node) {
    const double along = 0.5 * node - piece, past = std::max(upper ? along : 1 - along, 0.0);
    curve.values[node] = std::pow(width, 1.5) * (past < 1 ? past * past / 2 : past - 0.5);
  }
  return curve;
}

// A cosine in the rank of x, roughly: bounded, where a polynomial would swing wide in the tails.
Curve wave(const Axis& axis, int half_turns, double size) {
  Curve curve;
  for (std::size_t node = 0; node < axis.nodes(); ++node) {
    const double rank =
        1 / (1 + std::exp(-kRankSlope * (axis.at_node(node) - axis.mean) / axis.sd));
    curve.values[node] =
        size * std::numbers::sqrt2 * std::cos(std::numbers::pi * half_turns * rank);
  }
  return curve;
}

}  // namespace

double telling(double squared_z) {
  return 1 - 1 / (1 + std::pow(std::min(squared_z, 1e6) / 12, 4));
}

std::vector<double> relevance_of(const Points& points, const Bulk& bulk) {
  std::vector<double> weights;
  for (const Point& point : points) {
    const double noise = std::exp(2 * point.log_se);
    const double z2 = std::pow(point.y - bulk.centre, 2) / noise;
    const double precise = 1 / (1 + noise / (kUseless * (bulk.variance + bulk.noise)));
    weights.push_back(point.weight * std::max(precise, telling(z2)));
  }
  return weights;
}

Axis axis_of(const Points& points, std::span<const double> weights, double rows) {
  Axis axis{HUGE_VAL, -HUGE_VAL};
  for (const Point& point : points) {
    axis.low = std::min(axis.low, point.x);
    axis.high = std::max(axis.high, point.x);
  }
  const double lowest = axis.low, highest = axis.high;
  for (int trimming = 0; trimming < kTrimmings; ++trimming) {
    double total = 0.0, sum = 0.0, squares = 0.0;
    for (std::size_t i = 0; i < points.size(); ++i) {
      total += weights[i];
      sum += weights[i] * (std::clamp(points[i].x, axis.low, axis.high) - axis.low);
    }
    axis.mean = axis.low + sum / total;
    for (std::size_t i = 0; i < points.size(); ++i) {
      const double distance = std::clamp(points[i].x, axis.low, axis.high) - axis.mean;
      squares += weights[i] * distance * distance;
    }
    axis.sd = std::sqrt(squares / total);
    axis.low = std::max(lowest, axis.mean - kTrimmed * axis.sd);
    axis.high = std::min(highest, axis.mean + kTrimmed * axis.sd);
  }
  // It ends at the last point within reach; one further out draws it on less and less.
  const double reach = kReach * axis.sd;
  axis.low = axis.high = axis.mean;
  for (const Point& point : points) {
    const double distance = std::abs(point.x - axis.mean),
                 drawn = std::max(reach - 3 * (distance - reach), 0.0);
    const double end =
        distance <= reach ? point.x : axis.mean + std::copysign(drawn, point.x - axis.mean);
    axis.low = std::min(axis.low, end);
    axis.high = std::max(axis.high, end);
  }
  if (axis.sd <= 1e-12 * (std::abs(axis.mean) + 1e-60)) return {axis.mean, axis.mean, axis.mean};
  axis.pieces = static_cast<std::size_t>(
      std::clamp(kPiecesPerRoot * std::pow(rows, 0.25), 2.0, 1.0 * kMostPieces));
  return axis;
}

Basis basis_of(const Axis& axis, std::span<const Axis::Place> places,
               std::span<const double> precision, double least_sd) {
  const InnerProduct product(places, precision);
  const Curve one = Curve::constant(1.0);
  const double unit = std::hypot(axis.sd, least_sd), fading = axis.sd / unit;
  Curve line;
  for (std::size_t node = 0; node < axis.nodes(); ++node) {
    line.values[node] = (axis.at_node(node) - axis.mean) / unit;
  }
  product.remove(one, line);
  Basis basis{{line}, {}};
  for (std::size_t piece = 0; piece < axis.pieces; ++piece) {
    Curve curve = bend(axis, piece, (axis.high - axis.low) / axis.pieces / unit);
    product.remove(one, curve);
    product.remove(line, curve);
    basis.bends.push_back(curve);
  }
  for (const int half_turns : {2, 1, 3}) {
    basis.waves.push_back(wave(axis, half_turns, fading));
    product.remove(one, basis.waves.back());
  }
  return basis;
}

}  // namespace empbayes::fitting
