// The levels' block of the mixed model's equations, A = Z'WZ + diag(penalty), in time and memory
// linear in the levels and the pairs of them that occur.
//
// Categories are eliminated from the finest to the coarsest, without fill. For nested categories
// that is exact. For crossed ones it preconditions conjugate gradients, so the solution is still
// exact, and only the variances are approximate.
#pragma once

#include <cstdint>
#include <vector>

#include "fit/design.hpp"

namespace empbayes::fitting {

// The levels that occur are numbered through all the categories, in the order of Products::levels.
// A table has a row for each, and a column for each dense column.
class LevelSystem {
 public:
  LevelSystem(const Products& products, std::size_t width);

  std::size_t size() const { return weight.size(); }
  void factor(Vector penalties);
  // Improves the table x towards A^-1 sums, and returns sums' A^-1 sums, never too large.
  Square solve(Vector& x) const;
  // u' Z'WZ u.
  double square(const Vector& u) const;

  // With the dense columns' coefficients known, and in units of the dispersion:
  struct Doubt {
    double own;        // a level's variance if the coarser levels were known too
    double pull;       // 1 - own * penalty: the share of its estimate that comes from its own rows
    double inherited;  // the variance that their errors add to it
    double share;      // its part in the variance of the sum of a row's levels
  };
  std::vector<Doubt> doubts() const;

  std::vector<std::size_t> first;  // of each category's levels, and the end
  std::vector<std::size_t> order;  // of the categories, finest first
  Vector weight;
  Vector sums;  // the table Z'W [dense columns]

 private:
  // The pairs of two categories' levels, by their fine level. With many rows the time goes in
  // reading them, so each field has its own array.
  struct Crossing {
    std::size_t fine, coarse;  // the categories
    double nesting;            // 1 if nested, and 0 if the one's level says nothing of the other's
    std::vector<std::size_t> start;       // of the pairs of each of the fine levels, and the end
    std::vector<std::uint32_t> partners;  // each pair's coarse level
    Vector weights;
    Vector couplings;  // what elimination leaves of the weights
  };

  // Calls visit(position, fine level, coarse level).
  template <class Visit>
  void for_each_pair(const Crossing& crossing, const Visit& visit) const;
  double nesting_of(const Crossing& crossing, double total) const;
  void add_crossing(const Products& products, std::size_t a, std::size_t b, const KeyedSums& pairs);
  void eliminate(Crossing& crossing, Vector& taken);
  void multiply(const Vector& x, Vector& to) const;
  void precondition(Vector& x) const;
  Vector column_dots(const Vector& a, const Vector& b) const;
  Vector iterate(Vector& x) const;

  std::size_t width_;
  std::vector<Crossing> crossings_;  // in order of their fine category, then of their coarse one
  Vector penalty_;
  Vector left_;  // of each level's weight, once finer levels are eliminated
};

}  // namespace empbayes::fitting
