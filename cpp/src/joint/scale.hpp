// Where se is computed from its estimate, a column is fitted on the scale on which it is not.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "empbayes/joint.hpp"
#include "likelihood/se_link.hpp"

namespace empbayes::joint {

struct Normal {
  double weight, mean, variance;  // a point mass has variance 0
};

// g, the integral from 0 of the link's exp(-h): a root for counts, and a log for shares of a level.
class Scale {
 public:
  explicit Scale(const SeLink& link);

  const SeLink& link() const { return link_; }
  bool active() const { return !knots_.empty(); }

  struct Value {
    double estimate;  // of g(theta), without bias to second order
    double slope;     // by which its se is multiplied
  };
  Value stabilised(double estimate, double se) const;
  // The normal with the mean and variance of theta, if g(theta) is `term`.
  Normal natural(const Normal& term) const;

 private:
  // The slope of g is linear between knots, and constant beyond them.
  struct Knot {
    double y, g, slope, bend;
  };

  Knot last_before(double value, double Knot::* field) const;
  double g(double y) const;
  Value inverse(double value) const;

  SeLink link_;
  std::vector<Knot> knots_;
};

// A copy of some rows on their groups' scales.
class StabilisedRows {
 public:
  // scales_of(group) has one for each column, or none at all.
  StabilisedRows(const JointRows& given,
                 const std::function<std::span<const Scale>(std::size_t)>& scales_of);
  StabilisedRows(const StabilisedRows&) = delete;

  JointRows rows;

 private:
  std::vector<double> estimate_, errors_;
};

}  // namespace empbayes::joint
