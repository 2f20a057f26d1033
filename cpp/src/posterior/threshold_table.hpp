// A costly function of three variables, tabulated only where it is asked for.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>

namespace empbayes::posterior {

// Space is cut into fixed boxes, each interpolated by a quadratic in every variable. A box is
// halved along each axis on which that misses the function at the quarter points. The boxes depend
// on the function alone, so a value never depends on what was asked before.
class ThresholdTable {
 public:
  static constexpr std::size_t kAxes = 3;
  using Place = std::array<double, kAxes>;

  struct Node {
    double value;
    double tolerance;  // the error in the value that interpolation may make near here
  };

  struct Estimate {
    double value;
    double error;  // as seen at the quarter points
  };

  // A width of 0 marks an axis that the function ignores. No box is halved more often than
  // `halvings` along an axis.
  ThresholdTable(std::function<Node(const Place&)> function, const Place& widths, int halvings);

  Estimate at(const Place& place);

 private:
  struct Box {
    Place low, width;
    std::array<bool, kAxes> halved{};
    std::array<std::unique_ptr<Box>, std::size_t{1} << kAxes> parts;
    std::array<double, 27> values{};
    double error = 0.0;
  };

  const Node& node(const Place& place);
  std::unique_ptr<Box> make_box(const Place& low, const Place& width);
  Box& part_holding(Box& box, const Place& place);

  std::function<Node(const Place&)> function_;
  Place widths_;
  double finest_;  // as a share of widths_
  std::map<Place, Node> nodes_;
  std::map<Place, std::unique_ptr<Box>> roots_;
};

}  // namespace empbayes::posterior
