#include "posterior/threshold_table.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace empbayes::posterior {
namespace {

// Through the values at 0, 1/2 and 1.
double quadratic(const double* values, double x) {
  const double bend = 2.0 * (values[0] - 2.0 * values[1] + values[2]);
  return values[0] + x * (values[2] - values[0] + (x - 1.0) * bend);
}

}  // namespace

ThresholdTable::ThresholdTable(std::function<Node(const Place&)> function, const Place& widths,
                               int halvings)
    : function_(std::move(function)), widths_(widths), finest_(std::ldexp(1.0, -halvings)) {}

const ThresholdTable::Node& ThresholdTable::node(const Place& place) {
  const auto found = nodes_.find(place);
  return (found != nodes_.end() ? found : nodes_.emplace(place, function_(place)).first)->second;
}

std::unique_ptr<ThresholdTable::Box> ThresholdTable::make_box(const Place& low,
                                                              const Place& width) {
  auto box = std::make_unique<Box>();
  box->low = low;
  box->width = width;
  const auto node_at = [&](const Place& shares) {
    Place place;
    for (std::size_t axis = 0; axis < kAxes; ++axis) {
      place[axis] = low[axis] + shares[axis] * width[axis];
    }
    return node(place);
  };

  for (std::size_t axis = 0; axis < kAxes; ++axis) {
    if (width[axis] == 0.0) continue;
    std::array<Node, 5> line;
    Place shares{0.5, 0.5, 0.5};
    for (std::size_t k = 0; k < line.size(); ++k) {
      shares[axis] = 0.25 * static_cast<double>(k);
      line[k] = node_at(shares);
    }
    const double values[] = {line[0].value, line[2].value, line[4].value};
    const double error = std::max(std::abs(quadratic(values, 0.25) - line[1].value),
                                  std::abs(quadratic(values, 0.75) - line[3].value));
    const bool misses = std::any_of(line.begin(), line.end(),
                                    [&](const Node& node) { return error > node.tolerance; });
    box->halved[axis] = misses && width[axis] > finest_ * widths_[axis];
    box->error += error;
  }
  if (box->halved != std::array<bool, kAxes>{}) return box;

  double* value = box->values.data();
  for (const double third : {0.0, 0.5, 1.0}) {
    for (const double second : {0.0, 0.5, 1.0}) {
      for (const double first : {0.0, 0.5, 1.0}) *value++ = node_at({first, second, third}).value;
    }
  }
  return box;
}

ThresholdTable::Box& ThresholdTable::part_holding(Box& box, const Place& place) {
  Place low = box.low, width = box.width;
  std::size_t index = 0;
  for (std::size_t axis = 0; axis < kAxes; ++axis) {
    if (!box.halved[axis]) continue;
    width[axis] *= 0.5;
    if (place[axis] >= low[axis] + width[axis]) {
      low[axis] += width[axis];
      index += std::size_t{1} << axis;
    }
  }
  if (!box.parts[index]) box.parts[index] = make_box(low, width);
  return *box.parts[index];
}

ThresholdTable::Estimate ThresholdTable::at(const Place& place) {
  Place low{};
  for (std::size_t axis = 0; axis < kAxes; ++axis) {
    if (widths_[axis] > 0.0) low[axis] = std::floor(place[axis] / widths_[axis]) * widths_[axis];
  }
  std::unique_ptr<Box>& root = roots_[low];
  if (!root) root = make_box(low, widths_);
  Box* box = root.get();
  while (box->halved != std::array<bool, kAxes>{}) box = &part_holding(*box, place);

  std::array<double, 27> values = box->values;
  for (std::size_t axis = 0, count = 9; axis < kAxes; ++axis, count /= 3) {
    const double x = widths_[axis] > 0.0 ? (place[axis] - box->low[axis]) / box->width[axis] : 0.0;
    for (std::size_t k = 0; k < count; ++k) values[k] = quadratic(&values[3 * k], x);
  }
  return {values[0], box->error};
}

}  // namespace empbayes::posterior
