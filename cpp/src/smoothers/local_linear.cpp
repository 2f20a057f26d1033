#include "smoothers/local_linear.hpp"

#include "smoothers/bandwidth.hpp"
#include "support/parallel.hpp"

namespace empbayes::smoothers {
namespace {

// Between nodes this close, interpolation errs by about a thousandth of the fit's own noise, and
// by 2e-4 of se².
constexpr double kNodesPerBandwidth = 32;
constexpr double kWidestSpacing = 0.02;

// A function's values at some of the points.
struct Curve {
  std::vector<std::size_t> nodes;
  std::vector<double> values;
  double bandwidth = 0;

  // The interpolated value at every point.
  std::vector<double> at(Points points) const {
    std::vector<double> result(points.size(), values.back());
    for (std::size_t k = 0; k + 1 < nodes.size(); ++k) {
      const double start = points[nodes[k]].x;
      const double slope = (values[k + 1] - values[k]) / (points[nodes[k + 1]].x - start);
      result[nodes[k]] = values[k];
      for (std::size_t i = nodes[k] + 1; i < nodes[k + 1]; ++i) {
        result[i] = values[k] + slope * (points[i].x - start);
      }
    }
    return result;
  }
};

// Both ends, and enough points that any other lies between nodes at most `spacing` apart. Where
// points are sparse the curve is rough, and every one of them is a node.
std::vector<std::size_t> choose_nodes(Points points, double spacing, std::size_t most) {
  for (;; spacing *= 2) {  // ends, at the latest, when the spacing passes the range
    std::vector<std::size_t> nodes{0};
    for (std::size_t i = 1; i < points.size(); ++i) {
      if (i + 1 == points.size() || points[i + 1].x - points[nodes.back()].x > spacing) {
        nodes.push_back(i);
      }
    }
    if (nodes.size() <= std::max<std::size_t>(most, 2)) return nodes;
  }
}

// Calls visit(fit) at each node.
template <class Visit>
Curve smooth(Points points, double bandwidth, const LocalLinearOptions& options, Visit visit) {
  Curve curve;
  curve.bandwidth = bandwidth > 0 ? bandwidth : plug_in_bandwidth(points, options.kernel);
  const double spacing = std::clamp(curve.bandwidth / kNodesPerBandwidth, 1e-12, kWidestSpacing);
  curve.nodes = choose_nodes(points, spacing, options.most_nodes);
  for (const std::size_t node : curve.nodes) {
    check_interrupt();
    const LocalPolynomial<1> fit(points, options.kernel, points[node].x, curve.bandwidth);
    curve.values.push_back(fit.coefficient(0));
    visit(fit);
  }
  return curve;
}

Point squared_residuals(const Cell& cell, double fitted) {
  const double d = cell.y - fitted;
  const double variance = cell.m2 / cell.weight;
  const double scatter = 4 * d * (d * cell.m2 + cell.m3) + cell.m4 - cell.m2 * variance;
  return {cell.x, d * d + variance, cell.weight, cell.rows, std::max(scatter, 0.0)};
}

// s² = max(v − se², share × max(v, least se²)), with a node on each side of the corner.
Curve subtract_noise(const Curve& squares, Points points, double share) {
  const std::vector<double> v = squares.at(points);
  const double least_noise = std::exp(2 * points.front().x);
  std::vector<double> variance(points.size());
  std::vector<bool> is_node(points.size());
  for (const std::size_t node : squares.nodes) is_node[node] = true;
  bool was_truncated = false;
  for (std::size_t i = 0; i < points.size(); ++i) {
    const double excess = v[i] - std::exp(2 * points[i].x);
    const double least = share * std::max(v[i], least_noise);
    variance[i] = std::max(excess, least);
    if (i > 0 && (excess < least) != was_truncated) is_node[i - 1] = is_node[i] = true;
    was_truncated = excess < least;
  }
  Curve curve{{}, {}, squares.bandwidth};
  for (std::size_t i = 0; i < points.size(); ++i) {
    if (!is_node[i]) continue;
    curve.nodes.push_back(i);
    curve.values.push_back(variance[i]);
  }
  return curve;
}

// v smooths the squared residuals. The share is 2 / (p + 2), where p is the rows' mean effective
// sample size, 1 / Σ (the smoother's weights)².
Curve smooth_variance(Points squares, const LocalLinearOptions& options) {
  Curve sizes;
  const Curve v = smooth(squares, options.variance_bandwidth, options, [&](const auto& fit) {
    sizes.values.push_back(1 / fit.variance(0, [&](std::size_t i) { return squares[i].weight; }));
  });
  sizes.nodes = v.nodes;
  const std::vector<double> size = sizes.at(squares);
  double total = 0;
  double weight = 0;
  for (std::size_t i = 0; i < squares.size(); ++i) {
    total += squares[i].weight * size[i];
    weight += squares[i].weight;
  }
  return subtract_noise(v, squares, std::isfinite(total) ? 2 / (total / weight + 2) : 1);
}

std::array<Curve, 2> fit_group(std::span<const Cell> cells, const LocalLinearOptions& options) {
  std::vector<Point> points;
  points.reserve(cells.size());
  for (const Cell& cell : cells)
    points.push_back({cell.x, cell.y, cell.weight, cell.rows, cell.m2});
  Curve mean = options.centred
                   ? Curve{{0}, {0.0}}
                   : smooth(points, options.mean_bandwidth, options, [](const auto&) {});
  const std::vector<double> fitted = mean.at(points);
  for (std::size_t i = 0; i < cells.size(); ++i) points[i] = squared_residuals(cells[i], fitted[i]);
  return {std::move(mean), smooth_variance(points, options)};
}

void append(Curves& curves, const Curve& curve, std::span<const Cell> cells) {
  for (const std::size_t node : curve.nodes) curves.x.push_back(cells[node].x);
  curves.value.insert(curves.value.end(), curve.values.begin(), curve.values.end());
  curves.offsets.push_back(std::ssize(curves.x));
  curves.bandwidth.push_back(curve.bandwidth);
}

}  // namespace

LocalLinearMoments fit_local_linear(const CellsView& cells, const LocalLinearOptions& options) {
  std::vector<std::array<Curve, 2>> fits(cells.groups());
  parallel_for(fits.size(), options.threads,
               [&](std::size_t g) { fits[g] = fit_group(cells.group(g), options); });
  LocalLinearMoments moments;
  for (std::size_t g = 0; g < fits.size(); ++g) {
    append(moments.mean, fits[g][0], cells.group(g));
    append(moments.variance, fits[g][1], cells.group(g));
  }
  return moments;
}

}  // namespace empbayes::smoothers
