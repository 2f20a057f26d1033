// What a density threshold covers, on average over the estimates of one setting.
#pragma once

#include <array>
#include <deque>
#include <vector>

#include "posterior/expander.hpp"
#include "posterior/landscape.hpp"
#include "posterior/marginal.hpp"

namespace empbayes::posterior {

// Adaptive Simpson's rule over the estimate. The integrand has a square-root corner wherever a
// piece is born or two join, and panels are halved around those. Only the part of the prior that
// has a density is counted: `mass` is that part's.
class Coverage {
 public:
  // `tolerance` is the error to allow in a mass, or the relative error in a length.
  Coverage(const ArrangedPrior& prior, const Setting& setting, double mass, double tolerance);

  struct Solution {
    double log_threshold;
    double rate;  // of the mass left out, as in Cut
  };
  Solution solve(double outside, double guess);
  double outside(double log_threshold);
  double length(double log_threshold);

 private:
  // The posterior at one estimate, and its latest cut.
  struct Point {
    Expansion post;
    Landscape landscape;
    double density, log_unit;
    double log_threshold;
    Cut cut;
  };

  struct Panel {
    Stretch stretch;
    std::array<std::size_t, 5> points;
  };

  void add_points(const std::vector<double>& estimates);
  Cut average(double log_threshold);
  // Halves the panels where `value` is not yet resolved; false if there are none.
  template <class Value>
  bool refine(const Value& value);
  Cut resolve_outside(double log_threshold);

  ArrangedPrior prior_;
  Setting setting_;
  double mass_, tolerance_;
  Expander expander_;
  std::deque<Point> points_;
  std::vector<Panel> panels_;
};

}  // namespace empbayes::posterior
