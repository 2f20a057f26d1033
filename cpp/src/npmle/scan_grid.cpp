#include "npmle/scan_grid.hpp"

#include <bit>
#include <stdexcept>

#include "kernels/solver.hpp"

namespace empbayes::solver {
namespace {

constexpr auto kAlign = static_cast<std::int64_t>(kernels::kMostLanes);
// What lies beyond the radius enters the interpolant through its derivatives too.
constexpr double kTruncationFactor = 8.0;
// max |He_8(x)| exp(-x^2 / 2) / (8! 4^4): the Hermite remainder of one row, per c (spacing / nu)^8.
constexpr double kRemainder = 1.018e-5;

std::int64_t exponent_of(double nu) { return std::bit_cast<std::int64_t>(nu) >> 52; }
std::int64_t align_down(std::int64_t index) { return index & -kAlign; }
std::int64_t align_up(std::int64_t index) { return align_down(index + kAlign - 1); }

[[noreturn]] void refuse_changed_rows() {
  throw std::invalid_argument("the rows changed between two passes of the fit");
}

}  // namespace

ScanGrid::ScanGrid(const Points& points, double slack, double mass, double tol)
    // Few bits in the step keep the nodes' positions exact.
    : step_(std::floor(std::min(28.5 * std::pow(tol / 1e-6, 0.125), 40.0)) / 64.0),
      radius_(std::sqrt(2.0 * std::log(kTruncationFactor * mass / (0.05 * std::min(tol, 1e-2))))),
      least_exponent_(exponent_of(points.nu.front())) {
  const std::int64_t margin = reach() + 2 + static_cast<std::int64_t>(2.0 * slack / step_);
  std::vector<Segment> wanted;
  for (std::size_t i = 0; i < points.size();) {
    const std::int64_t exponent = least_exponent_ + static_cast<std::int64_t>(levels());
    const double per_spacing = 1.0 / spacing(levels());
    for (; i < points.size() && exponent_of(points.nu[i]) == exponent; ++i) {
      const auto centre = static_cast<std::int64_t>(points.z[i] * per_spacing);
      const Segment own{align_down(centre - margin), align_up(centre + margin), 0, 0};
      if (!wanted.empty() && own.first >= wanted.back().first && own.first <= wanted.back().last) {
        wanted.back().last = std::max(wanted.back().last, own.last);
      } else {
        wanted.push_back(own);
      }
    }
    add_level(wanted);
  }
  std::vector<std::size_t> next = level_start_;
  for (std::size_t top = level_start_[levels() - 1]; top < segments_.size(); ++top) {
    list_runs(levels() - 1, top, next);
  }
}

// Takes the union of `wanted` as the next level, and leaves in it what the one after must contain.
void ScanGrid::add_level(std::vector<Segment>& wanted) {
  std::sort(wanted.begin(), wanted.end(),
            [](const Segment& left, const Segment& right) { return left.first < right.first; });
  const std::size_t start = segments_.size();
  for (const Segment& range : wanted) {
    if (segments_.size() > start && range.first <= segments_.back().last) {
      segments_.back().last = std::max(segments_.back().last, range.last);
    } else {
      segments_.push_back(range);
    }
  }
  std::size_t child = levels() == 0 ? start : level_start_[levels() - 1];
  level_start_.push_back(segments_.size());
  wanted.clear();
  for (std::size_t index = start; index < segments_.size(); ++index) {
    Segment& segment = segments_[index];
    segment.node = plane_;
    plane_ += static_cast<std::size_t>(segment.last - segment.first + kAlign);
    for (; child < start && segments_[child].last / 2 <= segment.last; ++child) {
      segments_[child].parent = index;
    }
    wanted.push_back({align_down(segment.first / 2), align_up(segment.last / 2), 0, 0});
  }
}

void ScanGrid::list_runs(std::size_t level, std::size_t segment, std::vector<std::size_t>& next) {
  const Segment& own = segments_[segment];
  const double h = spacing(level);
  std::int64_t from = own.first;
  const auto run_to = [&](std::int64_t to) {
    if (to == from) return;
    runs_.push_back({static_cast<double>(from) * h, h,
                     own.node + static_cast<std::size_t>(from - own.first),
                     static_cast<std::size_t>(to - from)});
  };
  while (level > 0 && next[level - 1] < level_start_[level] &&
         segments_[next[level - 1]].parent == segment) {
    const std::size_t child = next[level - 1]++;
    run_to(segments_[child].first / 2);
    list_runs(level - 1, child, next);
    from = segments_[child].last / 2;
  }
  run_to(own.last);
}

double ScanGrid::spacing(std::size_t level) const {
  return step_ * std::bit_cast<double>((least_exponent_ + static_cast<std::int64_t>(level)) << 52);
}

// No row writes this many nodes from its own.
std::int64_t ScanGrid::reach() const {
  return static_cast<std::int64_t>(2.0 * radius_ / step_) + 2 + kAlign;
}

void ScanGrid::add(const double* z, const double* nu, const double* c, std::size_t rows,
                   double* nodes) const {
  const std::int64_t margin = reach();
  double* remainder = nodes + 4 * plane_;
  kernels::Spread spread;
  for (std::size_t done = 0; done < rows; done += spread.count) {
    spread.count = std::min(kernels::kSpreadRows, rows - done);
    for (std::size_t k = 0; k < spread.count; ++k) {
      const std::size_t i = done + k;
      const auto level = static_cast<std::size_t>(exponent_of(nu[i]) - least_exponent_);
      if (level >= levels()) refuse_changed_rows();
      const double h = spacing(level);
      const double place = z[i] / h + 0x1.8p52 - 0x1.8p52;  // rounded to a whole number
      const auto index = static_cast<std::int64_t>(place);
      const Segment* segment = &segments_[level_start_[level]];
      for (std::size_t left = level_start_[level + 1] - level_start_[level]; left > 1;) {
        const std::size_t half = left / 2;
        segment += segment[half].first <= index ? half : 0;
        left -= half;
      }
      if (index - margin < segment->first || index + margin > segment->last) refuse_changed_rows();

      const double per_nu = 1.0 / nu[i];
      spread.node[k] = static_cast<std::int64_t>(segment->node) + index - segment->first;
      spread.x[k] = (place * h - z[i]) * per_nu;
      spread.step[k] = h * per_nu;
      const double step2 = spread.step[k] * spread.step[k];
      remainder[spread.node[k]] += c[i] * (step2 * step2) * (step2 * step2);
    }
    kernels::solver_kernels().spread(spread, c + done, radius_, nodes, plane_);
  }
}

// The interpolant has degree 7, so its values and derivatives at the finer nodes carry it exactly.
void ScanGrid::sum_levels(double* nodes) const {
  const std::size_t p = plane_;
  for (std::size_t index = level_start_[levels() - 1]; index-- > 0;) {
    const Segment& fine = segments_[index];
    const Segment& coarse = segments_[fine.parent];
    const double* from = nodes + coarse.node + (fine.first / 2 - coarse.first);
    double* to = nodes + fine.node;
    for (std::int64_t node = fine.first;; node += 2, ++from, to += 2) {
      to[0] += from[0];
      to[p] += from[p] / 2;
      to[2 * p] += from[2 * p] / 4;
      to[3 * p] += from[3 * p] / 8;
      if (node == fine.last) break;
      // The parts that are even and odd about the midpoint.
      const double even[] = {from[0] + from[1], from[p] - from[p + 1],
                             from[2 * p] + from[2 * p + 1], from[3 * p] - from[3 * p + 1]};
      const double odd[] = {from[0] - from[1], from[p] + from[p + 1], from[2 * p] - from[2 * p + 1],
                            from[3 * p] + from[3 * p + 1]};
      constexpr double kSixth = 1.0 / 6.0;
      to[1] += (64 * even[0] + 22 * even[1] + 3 * even[2] + kSixth * even[3]) / 128;
      to[p + 1] -= (140 * odd[0] + 38 * odd[1] + 4 * odd[2] + kSixth * odd[3]) / 128;
      to[2 * p + 1] -= (60 * even[1] + 14 * even[2] + even[3]) / 128;
      to[3 * p + 1] += (840 * odd[0] + 420 * odd[1] + 60 * odd[2] + 3 * odd[3]) / 128;
    }
  }
}

// Each level's remainder is at most that of the heaviest stretch of rows that one node can see.
double ScanGrid::error_bound(const double* nodes, double mass) const {
  const double* remainder = nodes + 4 * plane_;
  const auto window = static_cast<std::size_t>(2 * reach());
  double heaviest_total = 0.0;
  for (std::size_t level = 0; level < levels(); ++level) {
    const std::size_t begin = segments_[level_start_[level]].node;
    const std::size_t end = level + 1 < levels() ? segments_[level_start_[level + 1]].node : plane_;
    double sum = 0.0;
    double heaviest = 0.0;
    for (std::size_t node = begin; node < end; ++node) {
      sum += remainder[node] - (node >= begin + window ? remainder[node - window] : 0.0);
      heaviest = std::max(heaviest, sum);
    }
    heaviest_total += heaviest;
  }
  return kRemainder * heaviest_total +
         kTruncationFactor * mass * std::exp(-0.5 * radius_ * radius_);
}

}  // namespace empbayes::solver
