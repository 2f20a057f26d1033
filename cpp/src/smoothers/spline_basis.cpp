#include "smoothers/spline_basis.hpp"

namespace empbayes::spline {
namespace {

// The second derivative is 1 at `knot`, 0 at the others, and linear between them.
Curve bend_at(int knot, int pieces) {
  const double width = 2.0 / pieces;
  Curve curve{pieces};
  double value = 0;
  double rise = 0;
  for (int piece = 0; piece < pieces; ++piece) {
    const double left = piece == knot ? width * width : 0;
    const double right = piece + 1 == knot ? width * width : 0;
    curve.cubics[piece] = {value, rise, left / 2, (right - left) / 6};
    value += rise + left / 3 + right / 6;
    rise += (left + right) / 2;
  }
  const auto& middle = curve.cubics[pieces / 2];
  const double t = pieces % 2 / 2.0;
  curve.add_line(-(middle[1] + t * (2 * middle[2] + 3 * t * middle[3])) / width);
  curve.raise(-curve.at(node_count(pieces) / 2));
  return curve;
}

Basis make_basis(int pieces) {
  Basis basis;
  for (int knot = 0; knot <= pieces; ++knot) basis.curves.push_back(bend_at(knot, pieces));
  basis.curves.emplace_back(Curve{pieces}).add_line(1);
  for (const Curve& curve : basis.curves) {
    for (int node = 0; node < node_count(pieces); ++node) basis.values.push_back(curve.at(node));
  }
  return basis;
}

}  // namespace

double Curve::range() const {
  double least = at(node_count(pieces) - 1);
  double most = least;
  for (int piece = 0; piece < pieces; ++piece) {
    least = std::min(least, cubics[piece][0]);
    most = std::max(most, cubics[piece][0]);
  }
  return most - least;
}

void Curve::add_line(double slope) {
  const double width = 2.0 / pieces;
  for (int piece = 0; piece < pieces; ++piece) {
    cubics[piece][0] += slope * (piece * width - 1);
    cubics[piece][1] += slope * width;
  }
}

void Curve::raise(double amount) {
  for (int piece = 0; piece < pieces; ++piece) cubics[piece][0] += amount;
}

void Curve::move_towards(const Curve& other, double share) {
  for (int piece = 0; piece < pieces; ++piece) {
    for (int power = 0; power < 4; ++power) {
      cubics[piece][power] += share * (other.cubics[piece][power] - cubics[piece][power]);
    }
  }
}

void LineFit::add(int node, double value, double weight) {
  const double position = 2.0 * node / (node_count(pieces_) - 1) - 1;
  const double offset = position - position_;
  weight_ += weight;
  position_ += offset * weight / weight_;
  value_ += (value - value_) * weight / weight_;
  spread_ += weight * offset * (position - position_);
  product_ += weight * offset * (value - value_);
}

double LineFit::slope() const { return product_ / spread_; }

Curve LineFit::curve() const {
  Curve line{pieces_};
  line.add_line(slope());
  line.raise(value_ - slope() * position_);
  return line;
}

const Basis& Basis::with(int pieces) {
  // Never destroyed: another thread may still be fitting while the process exits.
  static const auto& bases = *new auto([] {
    std::array<Basis, kMostPieces> all;
    for (int count = 1; count <= kMostPieces; ++count) all[count - 1] = make_basis(count);
    return all;
  }());
  return bases.at(pieces - 1);
}

Curve Basis::combine(std::span<const double> coefficients) const {
  Curve sum{curves.front().pieces};
  for (std::size_t k = 0; k < curves.size(); ++k) {
    for (int piece = 0; piece < sum.pieces; ++piece) {
      for (int power = 0; power < 4; ++power) {
        sum.cubics[piece][power] += coefficients[k] * curves[k].cubics[piece][power];
      }
    }
  }
  return sum;
}

}  // namespace empbayes::spline
