#include "fit/points.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "fit/beliefs.hpp"

namespace empbayes::fitting {
namespace {

constexpr int kSteps = 8;
constexpr double kLeastFreedom = 1.0;
constexpr double kClip = 2.0;                // residuals count up to this many sd
constexpr double kClippedVariance = 0.9205;  // of a standard normal clipped there
constexpr double kMedianDistance = 0.6745;   // of a standard normal from 0

using Weighted = std::vector<std::pair<double, double>>;  // value and weight

// By selection, in linear time.
double quantile(Weighted& values, double share) {
  double wanted = 0.0;
  for (const auto& value : values) wanted += share * value.second;
  auto first = values.begin(), end = values.end();
  while (end - first > 1) {
    const auto middle = first + (end - first) / 2;
    std::nth_element(first, middle, end);
    double below = 0.0;
    for (auto each = first; each != middle; ++each) below += each->second;
    if (below >= wanted * (1 - 1e-9)) {  // equal weights tie here, and rounding must not decide
      end = middle;
    } else {
      first = middle;
      wanted -= below;
    }
  }
  return first->first;
}

}  // namespace

void add_mirror_images(Points& points) {
  for (std::size_t i = 0, size = points.size(); i < size; ++i) {
    points[i].weight /= 2;
    points[i].moved_y = 0.0;  // a symmetric prior's mean has no trend to move along
    Point image = points[i];
    const auto [events, trials, offset, null_offset] = image.count;
    image.y = -image.y;
    image.null_z = -image.null_z;
    image.count = {trials - events, trials, -offset, -null_offset};
    points.push_back(image);
  }
}

double Bulk::generous_variance() const {
  const double restored = (variance + noise) * fitted / std::max(rows - fitted, kLeastFreedom);
  return variance + restored + noise * std::min(1.0, kBeliefs.unseen_variance / std::sqrt(rows));
}

Bulk bulk_of(std::vector<Observation> rows) {
  Weighted values;
  for (const Observation& row : rows) values.emplace_back(row.noise, row.weight);
  // No row counts as much more precise than the best quarter, so that one cannot take over.
  const double precise = quantile(values, 0.25);
  const auto median = [&](const auto& value_of) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      values[i] = {value_of(rows[i]), rows[i].weight * precise / (precise + rows[i].noise)};
    }
    return quantile(values, 0.5);
  };
  Bulk bulk;
  bulk.centre = median([](const Observation& row) { return row.y; });
  const double distance =
      median([&](const Observation& row) { return std::abs(row.y - bulk.centre); });
  bulk.variance = std::pow(distance / kMedianDistance, 2);
  for (int step = 0; step < kSteps; ++step) {
    double total = 0.0, shift = 0.0, squares = 0.0, excess = 0.0, noise = 0.0;
    const double least = bulk.variance + precise;
    for (const Observation& row : rows) {
      const double reach = kClip * std::sqrt(bulk.variance + row.noise);
      const double residual = std::clamp(row.y - bulk.centre, -reach, reach);
      const double precision = least / (least + row.noise), square = precision * precision;
      total += row.weight * precision;
      shift += row.weight * precision * residual;
      squares += row.weight * square;
      excess += row.weight * square * (residual * residual / kClippedVariance - row.noise);
      noise += row.weight * square * row.noise;
    }
    bulk = {bulk.centre + shift / total, std::max(excess / squares, 0.0), noise / squares,
            total * total / squares};
  }
  return bulk;
}

}  // namespace empbayes::fitting
