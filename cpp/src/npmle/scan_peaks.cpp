#include "npmle/scan_peaks.hpp"

#include <array>

namespace empbayes::solver {
namespace {

// A polynomial on [0, 1] in Bernstein's basis. It stays below its largest coefficient, and has no
// more turning points than they have.
using Bernstein = std::array<double, 8>;

inline Bernstein interpolant(const double* node, std::size_t plane) {
  Bernstein b;
  for (std::size_t side = 0; side < 2; ++side) {
    const double sign = side == 0 ? 1.0 : -1.0;
    const double d0 = node[side];
    const double d1 = node[side + plane] * (sign / 7);
    const double d2 = node[side + 2 * plane] * (1.0 / 42);
    const double d3 = node[side + 3 * plane] * (sign / 210);
    const double inwards[] = {d0, d0 + d1, d0 + 2 * d1 + d2, d0 + 3 * (d1 + d2) + d3};
    for (std::size_t k = 0; k < 4; ++k) b[side == 0 ? k : 7 - k] = inwards[k];
  }
  return b;
}

struct Derivatives {
  double value, slope, curvature;
};

// De Casteljau's algorithm, with its first five rounds in one: they leave three points.
inline Derivatives evaluate(const Bernstein& b, double t) {
  const double s = 1.0 - t, s2 = s * s, t2 = t * t;
  const double weights[] = {s2 * s2 * s,      5 * t * s2 * s2, 10 * t2 * s2 * s,
                            10 * t2 * t * s2, 5 * t2 * t2 * s, t2 * t2 * t};
  double c[3] = {};  // less b[3], so that a nearly level piece keeps its digits
  for (std::size_t k = 0; k < 6; ++k) {
    for (std::size_t j = 0; j < 3; ++j) c[j] += weights[k] * (b[j + k] - b[3]);
  }
  const double left = c[0] + t * (c[1] - c[0]);
  const double right = c[1] + t * (c[2] - c[1]);
  return {b[3] + (left + t * (right - left)), 7 * (right - left), 42 * (c[0] - 2 * c[1] + c[2])};
}

std::array<Bernstein, 2> halves(Bernstein b) {
  Bernstein left;
  for (std::size_t size = 8; size-- > 0;) {
    left[7 - size] = b[0];
    for (std::size_t k = 0; k < size; ++k) b[k] = 0.5 * (b[k] + b[k + 1]);
  }
  return {left, b};
}

// Newton's method within a bracket, for a polynomial that rises and then falls.
Peak summit(const Bernstein& b) {
  double low = 0.0;
  double high = 1.0;
  double t = (b[1] - b[0]) / ((b[1] - b[0]) + (b[6] - b[7]));
  for (int iteration = 0;; ++iteration) {
    const Derivatives at = evaluate(b, t);
    (at.slope > 0.0 ? low : high) = t;
    const double step = -at.slope / at.curvature;
    const bool usable = at.curvature < 0.0 && t + step >= low && t + step <= high;
    if (usable && std::abs(step) < 1e-4) return {t + step, at.value + 0.5 * at.slope * step};
    if (iteration == 40) return {t, at.value};
    t = usable ? t + step : 0.5 * (low + high);
  }
}

// Visits the ends of monotone stretches in order, and keeps the local maxima among them.
class PeakSearch {
 public:
  explicit PeakSearch(double threshold) : threshold_(threshold) {}

  void search(const Bernstein& b, double start, double length, int depth = 0) {
    const auto most = [&b](std::size_t k) { return std::max(b[k], b[k + 1]); };
    if (std::max(std::max(most(0), most(2)), std::max(most(4), most(6))) <= threshold_)
      return visit({start + length, b[7]});
    int turns = 0;
    for (std::size_t k = 1; k < 7; ++k) turns += (b[k] > b[k - 1]) != (b[k + 1] > b[k]) ? 1 : 0;
    if (turns > 1 && depth < kDeepest) {
      const auto [left, right] = halves(b);
      search(left, start, length / 2, depth + 1);
      search(right, start + length / 2, length / 2, depth + 1);
      return;
    }
    if (b[1] > b[0] && b[7] <= b[6]) {
      const Peak top = summit(b);
      visit({start + top.position * length, top.value});
    }
    visit({start + length, b[7]});
  }

  void visit(const Peak& point) {
    if (point.value == last_.value) return;
    if (rising_ && point.value < last_.value && last_.value > threshold_) peaks_.push_back(last_);
    rising_ = point.value > last_.value;
    last_ = point;
  }

  std::vector<Peak> peaks() && { return std::move(peaks_); }

 private:
  static constexpr int kDeepest = 12;  // a piece this short with two turns is flat to rounding

  double threshold_;
  Peak last_{0.0, 0.0};
  bool rising_ = false;
  std::vector<Peak> peaks_;
};

}  // namespace

double scan_value(const ScanGrid& grid, const double* nodes, double location) {
  const auto& runs = grid.runs();
  const auto after = std::partition_point(
      runs.begin(), runs.end(), [&](const ScanGrid::Run& run) { return run.start <= location; });
  if (after == runs.begin()) return 0.0;
  const ScanGrid::Run& run = *(after - 1);
  const double place = (location - run.start) / run.spacing;
  if (place > static_cast<double>(run.intervals)) return 0.0;
  const std::size_t interval = std::min(static_cast<std::size_t>(place), run.intervals - 1);
  const Bernstein b = interpolant(nodes + run.node + interval, grid.plane());
  return evaluate(b, place - static_cast<double>(interval)).value;
}

std::vector<Peak> scan_peaks(const ScanGrid& grid, const double* nodes, double threshold) {
  PeakSearch search(threshold);
  for (const ScanGrid::Run& run : grid.runs()) {
    for (std::size_t k = 0; k < run.intervals; ++k) {
      search.search(interpolant(nodes + run.node + k, grid.plane()),
                    run.start + static_cast<double>(k) * run.spacing, run.spacing);
    }
  }
  return std::move(search).peaks();
}

}  // namespace empbayes::solver
