#include "smoothers/spline.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "smoothers/spline_update.hpp"
#include "support/parallel.hpp"

namespace empbayes::spline {
namespace {

constexpr std::size_t kGroupsPerTask = 16;
constexpr double kOutlierGap = 2;  // times the largest residual that cannot be an outlier
constexpr double kSettled = 0.3;   // a step this short leaves the next pass's weights much the same
constexpr double kNothing = -std::numeric_limits<double>::infinity();

template <class Task>
void for_each_group(std::size_t groups, int threads, const Task& task) {
  parallel_for((groups + kGroupsPerTask - 1) / kGroupsPerTask, threads, [&](std::size_t block) {
    const std::size_t end = std::min(groups, (block + 1) * kGroupsPerTask);
    for (std::size_t group = block * kGroupsPerTask; group < end; ++group) task(group);
  });
}

// Part `index` of `count` equal ones.
template <class T>
std::span<T> part(std::span<T> all, std::size_t index, std::size_t count) {
  const std::size_t size = all.size() / count;
  return all.subspan(index * size, size);
}

// The run `index` of `offsets`, in rows of this width. An empty array stays empty.
template <class T>
std::span<T> run(std::span<T> all, std::span<const std::int64_t> offsets, std::size_t index,
                 std::size_t width = 1) {
  if (all.empty()) return all;
  return all.subspan(offsets[index] * width, (offsets[index + 1] - offsets[index]) * width);
}

Curve read_curve(std::span<const double> numbers, int pieces) {
  Curve curve{pieces};
  for (int piece = 0; piece < pieces; ++piece) {
    std::ranges::copy(numbers.subspan(4UL * piece, 4), curve.cubics[piece].begin());
  }
  return curve;
}

// The padding holds the curve's last value.
void write_curve(const Curve& curve, std::span<double> numbers) {
  const std::array<double, 4> end{curve.at(node_count(curve.pieces) - 1)};
  for (int piece = 0; 4UL * piece < numbers.size(); ++piece) {
    std::ranges::copy(piece < curve.pieces ? curve.cubics[piece] : end, &numbers[4UL * piece]);
  }
}

bool is_finite(std::span<const double> values) {
  return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

bool is_finite(const Curve& curve) {
  return std::ranges::all_of(curve.cubics, [](const auto& cubic) { return is_finite(cubic); });
}

}  // namespace

Fit Fits::operator[](std::size_t group) const {
  const int count = static_cast<int>(pieces[group]);
  return {low[group], high[group], cutoff[group], read_curve(part(mean, group, groups()), count),
          read_curve(part(log_variance, group, groups()), count)};
}

void find_largest(std::span<const double> values, std::span<const std::int64_t> offsets,
                  std::span<double> largest) {
  std::ranges::fill(largest, kNothing);
  const std::size_t groups = offsets.size() - 1;
  for (std::size_t group = 0; group < groups; ++group) {
    Largest found(part(largest, group, groups));
    for (const double value : run(values, offsets, group)) found.offer(value);
  }
}

void sum_rows(const Fits& fits, const Rows& rows, std::span<const std::int64_t> offsets,
              const PassResult& result, int threads) {
  std::ranges::fill(result.extremes, kNothing);
  for_each_group(fits.groups(), threads, [&](std::size_t group) {
    if (fits.settled[group] || offsets[group] == offsets[group + 1]) return;
    const auto own = [&](auto values) { return run(values, offsets, group); };
    const auto extremes = part(result.extremes, group, fits.groups());
    add_rows(fits[group], {own(rows.x), own(rows.estimate), own(rows.se), own(rows.weights)},
             {run(result.nodes, fits.first_node, group), Largest(part(extremes, 0, 2)),
              Largest(part(extremes, 1, 2)), own(result.precision), own(result.residual)});
  });
}

void sum_columns(const Fits& fits, std::size_t first, std::span<const std::int64_t> offsets,
                 std::span<const double> x, std::span<const double> columns,
                 std::span<double> sums) {
  const std::size_t width = sums.size() / fits.first_node.back();
  for (std::size_t member = 0; member + 1 < offsets.size(); ++member) {
    add_columns(fits[first + member], run(x, offsets, member), run(columns, offsets, member, width),
                run(sums, fits.first_node, first + member, width));
  }
}

void update(const Fits& fits, std::span<const NodeSums> nodes, std::span<const double> ordinary,
            const Regressions& regressions, ScaleFit scale, int threads) {
  const std::size_t width = regressions.step.size() / fits.groups();
  for_each_group(fits.groups(), threads, [&](std::size_t group) {
    if (fits.settled[group]) return;
    const auto own = [&](auto values) { return part(values, group, fits.groups()); };
    const auto sums = run(nodes, fits.first_node, group);
    Fit fit = fits[group];
    const MeanStep step = update_mean(
        fit, sums,
        {run(regressions.node_sums, fits.first_node, group, width), own(regressions.inverse),
         own(regressions.step), own(regressions.variance), regressions.rank[group]});
    ScaleStep scale_step;
    if (scale != ScaleFit::none) {
      scale_step = update_scale(fit, sums, step, scale == ScaleFit::constant);
      fits.settled[group] = std::max(step.length, scale_step.length) < kSettled;
    }
    // Rows that differ by dozens of orders of magnitude can leave nothing but rounding.
    if (!is_finite(fit.mean) || !is_finite(fit.log_variance) || !is_finite(step.variance) ||
        !is_finite(own(regressions.step))) {
      std::ranges::fill(own(regressions.step), 0.0);
      fits.settled[group] = true;
      return;
    }
    fits.cutoff[group] =
        std::max(kOutlierGap * scale_step.residual_growth * ordinary[group], kLeastCutoff);
    write_curve(fit.mean, own(fits.mean));
    write_curve(fit.log_variance, own(fits.log_variance));
    const auto error = own(fits.error);
    for (std::size_t knot = 0; knot < error.size(); ++knot) {
      error[knot] = step.variance[std::min(knot * kNodesPerPiece, sums.size() - 1)];
    }
  });
}

}  // namespace empbayes::spline
