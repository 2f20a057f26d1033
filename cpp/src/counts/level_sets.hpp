// Level sets of one row's density in the units of the results.
#pragma once

#include <vector>

#include "counts/row_law.hpp"

namespace empbayes::counts {

// A point mass is the densest of all.
class LevelSets {
 public:
  explicit LevelSets(const RowLaw& law);

  std::vector<Interval> with_mass(double level) const;
  // Of the smallest one that holds t.
  double mass_to_reach(double t) const;

 private:
  struct Node {
    double u, height;
  };

  Component::Local at(double u) const;
  double crossing(const Node& left, const Node& right, double height) const;
  std::vector<Interval> above(double height) const;  // in u
  double mass_of(const std::vector<Interval>& pieces) const;
  std::vector<Interval> dense_part(double mass) const;

  const RowLaw& law_;
  std::vector<Node> nodes_;  // between neighbours, the log density is monotone
};

}  // namespace empbayes::counts
