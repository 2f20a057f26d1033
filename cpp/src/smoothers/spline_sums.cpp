#include "smoothers/spline_sums.hpp"

#include <algorithm>
#include <cmath>

namespace empbayes::spline {
namespace {

// A rejected row keeps this share of the largest influence on m: too little to move it, but enough
// to fit a category that holds nothing else.
constexpr double kResidualInfluence = 1e-7;

struct Place {
  int node;
  double share;  // of the next node
};

class Locator {
 public:
  explicit Locator(const Fit& fit)
      : high_(fit.high),
        last_(node_count(fit.mean.pieces) - 1),
        density_(fit.high > fit.low ? last_ / (fit.high - fit.low) : 0) {}

  Place operator()(double x) const {
    const double position = std::clamp<double>(last_ + (x - high_) * density_, 0, last_);
    const int node = std::min(static_cast<int>(position), last_ - 1);
    return {node, position - node};
  }

 private:
  double high_;
  int last_;
  double density_;
};

// 1 up to a size of 1, falling smoothly to 0 at 2.
double taper(double size) {
  const double left = std::clamp(2 - size, 0.0, 1.0);
  return left * left * (3 - 2 * left);
}

void add(NodeSums& sums, const NodeSums& row, double share) {
  sums.weight += share * row.weight;
  sums.precision += share * row.precision;
  sums.heavy_precision += share * row.heavy_precision;
  sums.score += share * row.score;
  sums.noise += share * row.noise;
  for (std::size_t k = 0; k < row.powers.size(); ++k) sums.powers[k] += share * row.powers[k];
}

}  // namespace

void add_rows(const Fit& fit, const Rows& rows, Tally tally) {
  const Locator locate(fit);
  for (std::size_t i = 0; i < rows.x.size(); ++i) {
    const auto [node, share] = locate(rows.x[i]);
    const double residual = rows.estimate[i] - fit.mean.at(node, share);
    const double s = std::exp(fit.log_variance.at(node, share) / 2);
    const double noise = rows.se[i] * rows.se[i];
    const double inverse_sd = 1 / std::sqrt(s * s + noise);
    double t = residual * inverse_sd;
    tally.above.offer(t);
    tally.below.offer(-t);

    double kept = 1;
    double precision = inverse_sd * inverse_sd;
    if (std::abs(t) > fit.cutoff) {
      const double size = std::abs(t) / fit.cutoff;
      kept = taper(size);
      precision *= std::max(kept, kResidualInfluence / size);
      if (kept == 0) t = 0;  // its fourth power may overflow
    }
    if (!tally.precision.empty()) {
      tally.precision[i] = precision;
      tally.residual[i] = residual;
    }

    const double own = rows.weights.empty() ? 1 : rows.weights[i];
    const double w = own * kept;
    const double root = s * inverse_sd;
    const double reliability = root * root;
    const NodeSums row{w,
                       own * precision,
                       own * precision * std::max(own, 1.0),
                       own * precision * residual,
                       w * reliability * (noise * inverse_sd * inverse_sd),
                       {w * reliability * reliability, w * t * root * reliability,
                        w * t * t * reliability, w * t * t * t * root, w * t * t * t * t}};
    add(tally.nodes[node], row, 1 - share);
    add(tally.nodes[node + 1], row, share);
  }
}

void add_columns(const Fit& fit, std::span<const double> x, std::span<const double> columns,
                 std::span<double> sums) {
  const Locator locate(fit);
  const std::size_t width = sums.size() / node_count(fit.mean.pieces);
  for (std::size_t i = 0; i < x.size(); ++i) {
    const auto [node, share] = locate(x[i]);
    for (std::size_t j = 0; j < width; ++j) {
      sums[node * width + j] += (1 - share) * columns[i * width + j];
      sums[(node + 1) * width + j] += share * columns[i * width + j];
    }
  }
}

}  // namespace empbayes::spline
