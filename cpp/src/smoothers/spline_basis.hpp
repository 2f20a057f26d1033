// Cubic splines on [−1, 1] with evenly spaced knots, and the finer nodes that rows are binned to.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <vector>

namespace empbayes::spline {

inline constexpr int kMostPieces = 16;
inline constexpr int kNodesPerPiece = 4;
inline constexpr int kMostNodes = kMostPieces * kNodesPerPiece + 1;

constexpr int node_count(int pieces) { return pieces * kNodesPerPiece + 1; }

// A spline as one cubic per piece, in powers of the position within the piece (0 to 1).
struct Curve {
  int pieces = 0;
  std::array<std::array<double, 4>, kMostPieces> cubics{};

  // The value `share` of the way from a node to the next.
  double at(int node, double share = 0) const {
    const int piece = std::min(node / kNodesPerPiece, pieces - 1);
    const double t = (node + share) / kNodesPerPiece - piece;
    const auto& c = cubics[piece];
    return c[0] + t * (c[1] + t * (c[2] + t * c[3]));
  }

  double range() const;  // over the knots
  void raise(double amount);
  void add_line(double slope);  // through 0 at 0
  void move_towards(const Curve& other, double share);
};

// The weighted least-squares line through values at nodes.
class LineFit {
 public:
  explicit LineFit(int pieces) : pieces_(pieces) {}

  void add(int node, double value, double weight);
  double slope() const;
  Curve curve() const;

 private:
  int pieces_;
  double weight_ = 0;
  double position_ = 0;  // the means so far
  double value_ = 0;
  double spread_ = 1e-6;  // not 0, for rows that all share one node
  double product_ = 0;
};

// A spline is a level, plus its second derivative at each knot, plus its slope at 0. These are the
// curves of the last two kinds, in that order; all are 0 at 0.
struct Basis {
  std::vector<Curve> curves;
  std::vector<double> values;  // at the nodes, curve after curve

  static const Basis& with(int pieces);
  Curve combine(std::span<const double> coefficients) const;
};

}  // namespace empbayes::spline
