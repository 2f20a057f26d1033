#include "fit/entropy.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace empbayes::fitting {
namespace {

constexpr double kHeld = 4.0;
constexpr double kWarp = 3.0;  // values are binned at kWarp asinh(x / kWarp)
constexpr double kEdge = 9.0;
constexpr int kBins = 144;
constexpr double kBinWidth = 2 * kEdge / kBins;
constexpr double kLeastBandwidth = 0.2;  // wider than the cells that the points come from

}  // namespace

Spread spread_of(std::span<const double> values, std::span<const double> weights) {
  Spread spread{values[0], HUGE_VAL};
  for (int step = 0; step < 4; ++step) {
    double total = 0.0, sum = 0.0, squares = 0.0;
    const double reach = kHeld * spread.sd;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double distance = std::clamp(values[i] - spread.mean, -reach, reach);
      total += weights[i];
      sum += weights[i] * distance;
      squares += weights[i] * distance * distance;
    }
    const double shift = sum / total;
    spread = {spread.mean + shift, std::sqrt(std::max(squares / total - shift * shift, 0.0))};
  }
  return spread;
}

double standard_entropy(std::span<const double> values, std::span<const double> weights,
                        const Spread& spread) {
  std::array<double, kBins + 2> counts{};
  double total = 0.0, entropy = 0.0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double x = std::clamp((values[i] - spread.mean) / (kWarp * spread.sd), -1e100, 1e100);
    const double stretch = std::sqrt(1 + x * x),
                 warped = std::copysign(std::log(std::abs(x) + stretch), x);
    const double along = (std::clamp(kWarp * warped, -kEdge, kEdge) + kEdge) / kBinWidth;
    entropy += weights[i] * std::log(stretch);
    if (std::isnan(along)) return along;
    const int bin = static_cast<int>(along);
    counts[bin] += weights[i] * (bin + 1 - along);
    counts[bin + 1] += weights[i] * (along - bin);
    total += weights[i];
  }
  const double bandwidth = std::max(std::pow(total, -0.2), kLeastBandwidth);
  const int reach = std::min(static_cast<int>(4 * bandwidth / kBinWidth), kBins);
  std::array<double, kBins + 1> kernel{};
  for (int k = 0; k <= reach; ++k)
    kernel[k] = std::exp(-std::pow(k * kBinWidth / bandwidth, 2) / 2);
  for (int bin = 0; bin <= kBins; ++bin) {
    if (counts[bin] < 1e-100) continue;
    double density = 0.0;
    for (int other = std::max(bin - reach, 0); other <= std::min(bin + reach, kBins); ++other) {
      density += counts[other] * kernel[std::abs(other - bin)];
    }
    entropy -= counts[bin] * std::log(density / total / bandwidth);
  }
  return entropy / total;
}

}  // namespace empbayes::fitting
