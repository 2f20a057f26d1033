#include "fit/level_system.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "support/parallel.hpp"

namespace empbayes::fitting {
namespace {

constexpr int kMostIterations = 500;
// A column is solved once r' M^-1 r is under the first times x' diag(penalty) x, which for the
// estimates is about their degrees of freedom; or under the second times its sum of squares.
constexpr double kTolerance = 1e-7, kRounding = 1e-26;

// to += factor * from, for two rows of a table. The columns that every table has are unrolled.
inline void add_row(double factor, const double* from, double* to, std::size_t width) {
  constexpr std::size_t kLeastWidth = kControls + kResponses;
  double first[kLeastWidth];
  for (std::size_t c = 0; c < kLeastWidth; ++c) first[c] = to[c] + factor * from[c];
  for (std::size_t c = 0; c < kLeastWidth; ++c) to[c] = first[c];
  for (std::size_t c = kLeastWidth; c < width; ++c) to[c] += factor * from[c];
}

// Each code's position among the levels that occur.
std::vector<std::uint32_t> positions_by_code(const KeyedSums& levels) {
  std::vector<std::uint32_t> positions;
  for (std::size_t j = 0; j < levels.size(); ++j) {
    if (levels.key(j) >= positions.size()) positions.resize(levels.key(j) + 1);
    positions[levels.key(j)] = j;
  }
  return positions;
}

}  // namespace

template <class Visit>
void LevelSystem::for_each_pair(const Crossing& crossing, const Visit& visit) const {
  const std::size_t begin = first[crossing.fine], end = first[crossing.fine + 1];
  for (std::size_t fine = begin, i = 0; fine < end; ++fine) {
    for (const std::size_t last = crossing.start[fine - begin + 1]; i < last; ++i) {
      visit(i, fine, std::size_t{crossing.partners[i]});
    }
  }
}

LevelSystem::LevelSystem(const Products& products, std::size_t width)
    : first{0}, order(products.levels.size()), width_(width) {
  for (const KeyedSums& levels : products.levels) {
    sums.insert(sums.end(), levels.values().begin(), levels.values().end());
    for (std::size_t j = 0; j < levels.size(); ++j) weight.push_back(levels[j][0]);
    first.push_back(weight.size());
  }
  const auto rank = [&](std::size_t k) { return std::pair(size() - products.levels[k].size(), k); };
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, rank);
  auto pairs = products.pairs.begin();
  for (std::size_t a = 0; a < order.size(); ++a) {
    for (std::size_t b = a + 1; b < order.size(); ++b) add_crossing(products, a, b, *pairs++);
  }
  std::ranges::sort(crossings_, {}, [&](const Crossing& each) {
    return std::pair(rank(each.fine), rank(each.coarse));
  });
}

void LevelSystem::add_crossing(const Products& products, std::size_t a, std::size_t b,
                               const KeyedSums& pairs) {
  const bool swapped = products.levels[b].size() > products.levels[a].size();
  Crossing crossing{swapped ? b : a, swapped ? a : b, 0.0, {}, {}, {}, {}};
  const auto fine_of = positions_by_code(products.levels[crossing.fine]);
  const auto coarse_of = positions_by_code(products.levels[crossing.coarse]);
  const auto code = [&](std::size_t i, bool of_b) {
    return of_b ? pairs.key(i) % (std::uint64_t{1} << kCodeBits) : pairs.key(i) >> kCodeBits;
  };
  std::vector<std::size_t>& start = crossing.start;
  start.resize(products.levels[crossing.fine].size() + 1);
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    if (*pairs[i] > 0) ++start[fine_of[code(i, swapped)] + 1];
  }
  std::partial_sum(start.begin(), start.end(), start.begin());
  crossing.partners.resize(start.back());
  crossing.weights.resize(start.back());
  crossing.couplings.resize(start.back());
  std::vector<std::size_t> next = start;
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    if (!(*pairs[i] > 0)) continue;
    const std::size_t place = next[fine_of[code(i, swapped)]]++;
    crossing.partners[place] = first[crossing.coarse] + coarse_of[code(i, !swapped)];
    crossing.weights[place] = *pairs[i];
  }
  crossing.nesting = nesting_of(crossing, products.upper[0]);
  crossings_.push_back(std::move(crossing));
}

// From the chance that two rows share their coarse level: given the same fine one, and at random.
double LevelSystem::nesting_of(const Crossing& crossing, double total) const {
  double within = 0.0, at_random = 0.0;
  for_each_pair(crossing, [&](std::size_t i, std::size_t fine, std::size_t coarse) {
    const double both = crossing.weights[i];
    within += both / weight[fine] * (both / total);
    at_random += weight[coarse] / total * (both / total);
  });
  const double ratio = (within - at_random) / (within * (1 - at_random));
  return within > 1 - 1e-12 ? 1.0 : std::clamp(ratio, 0.0, 1.0);
}

void LevelSystem::factor(Vector penalties) {
  penalty_ = std::move(penalties);
  left_ = weight;
  Vector taken(crossings_.empty() ? 0 : size());
  for (Crossing& crossing : crossings_) eliminate(crossing, taken);
}

// Two categories may both explain a third, and between them can take no more than it has.
void LevelSystem::eliminate(Crossing& crossing, Vector& taken) {
  const std::size_t begin = first[crossing.coarse], end = first[crossing.coarse + 1];
  std::fill(taken.data() + begin, taken.data() + end, 0.0);
  for_each_pair(crossing, [&](std::size_t i, std::size_t fine, std::size_t coarse) {
    const double left = left_[fine];
    const double coupling = crossing.nesting * crossing.weights[i] / weight[fine] * left;
    crossing.couplings[i] = coupling;
    taken[coarse] += coupling * (coupling / (left + penalty_[fine]));
  });
  for (std::size_t i = 0; i < crossing.partners.size(); ++i) {
    const std::size_t coarse = crossing.partners[i];
    if (taken[coarse] > left_[coarse]) {
      crossing.couplings[i] *= std::sqrt(left_[coarse] / taken[coarse]);
    }
  }
  for (std::size_t j = begin; j < end; ++j) left_[j] = std::max(left_[j] - taken[j], 0.0);
}

void LevelSystem::multiply(const Vector& x, Vector& to) const {
  for (std::size_t j = 0; j < size(); ++j) {
    for (std::size_t c = j * width_; c < (j + 1) * width_; ++c) {
      to[c] = (weight[j] + penalty_[j]) * x[c];
    }
  }
  for (const Crossing& crossing : crossings_) {
    for_each_pair(crossing, [&](std::size_t i, std::size_t fine, std::size_t coarse) {
      add_row(crossing.weights[i], &x[coarse * width_], &to[fine * width_], width_);
      add_row(crossing.weights[i], &x[fine * width_], &to[coarse * width_], width_);
    });
  }
}

// Solves L D L' x = x, where L has the couplings over their fine levels' pivots.
void LevelSystem::precondition(Vector& x) const {
  const auto pivot = [&](std::size_t j) { return left_[j] + penalty_[j]; };
  for (const Crossing& crossing : crossings_) {
    for_each_pair(crossing, [&](std::size_t i, std::size_t fine, std::size_t coarse) {
      add_row(-crossing.couplings[i] / pivot(fine), &x[fine * width_], &x[coarse * width_], width_);
    });
  }
  for (std::size_t j = 0; j < size(); ++j) {
    const double per_pivot = 1 / pivot(j);
    for (std::size_t c = j * width_; c < (j + 1) * width_; ++c) x[c] *= per_pivot;
  }
  for (std::size_t k = crossings_.size(); k-- > 0;) {
    const Crossing& crossing = crossings_[k];
    for_each_pair(crossing, [&](std::size_t i, std::size_t fine, std::size_t coarse) {
      add_row(-crossing.couplings[i] / pivot(fine), &x[coarse * width_], &x[fine * width_], width_);
    });
  }
}

Vector LevelSystem::column_dots(const Vector& a, const Vector& b) const {
  Vector dots(width_);
  for (std::size_t row = 0; row < a.size(); row += width_) {
    for (std::size_t c = 0; c < width_; ++c) dots[c] += a[row + c] * b[row + c];
  }
  return dots;
}

// Conjugate gradients on every column at once. Returns the residuals.
Vector LevelSystem::iterate(Vector& x) const {
  Vector residual(x.size()), direction(x.size()), room, before(width_), factor(width_);
  const auto for_each = [&](const auto& work) {
    for (std::size_t j = 0; j < size(); ++j) {
      for (std::size_t c = 0; c < width_; ++c) work(j * width_ + c, j, c);
    }
  };
  multiply(x, residual);
  for (std::size_t i = 0; i < x.size(); ++i) residual[i] = sums[i] - residual[i];
  for (int iteration = 0; iteration < kMostIterations; ++iteration) {
    check_interrupt();
    room = residual;
    precondition(room);
    Vector now = column_dots(residual, room), enough(width_);
    for_each([&](std::size_t i, std::size_t j, std::size_t c) {
      enough[c] += (kTolerance * penalty_[j] + kRounding * weight[j]) * x[i] * x[i];
    });
    for (std::size_t c = 0; c < width_; ++c) {
      if (!(now[c] > enough[c])) now[c] = 0.0;
      factor[c] = before[c] > 0 ? now[c] / before[c] : 0.0;
    }
    if (std::ranges::max(now) == 0) break;
    for_each([&](std::size_t i, std::size_t, std::size_t c) {
      direction[i] = room[i] + factor[c] * direction[i];
    });
    multiply(direction, room);
    const Vector curvature = column_dots(direction, room);
    for (std::size_t c = 0; c < width_; ++c)
      factor[c] = curvature[c] > 0 ? now[c] / curvature[c] : 0.0;
    for_each([&](std::size_t i, std::size_t, std::size_t c) {
      x[i] += factor[c] * direction[i];
      residual[i] -= factor[c] * room[i];
    });
    before = std::move(now);
  }
  return residual;
}

// x' (sums + residual) errs only by the square of the error in x.
Square LevelSystem::solve(Vector& x) const {
  Vector corrected;
  if (crossings_.empty()) {
    x = sums;
    precondition(x);
  } else {
    x.resize(sums.size());
    corrected = iterate(x);
    for (std::size_t i = 0; i < x.size(); ++i) corrected[i] += sums[i];
  }
  const Vector& right = crossings_.empty() ? sums : corrected;
  Square explained(width_);
  for (std::size_t row = 0; row < x.size(); row += width_) {
    for (std::size_t a = 0; a < width_; ++a) {
      const double factor = x[row + a];
      for (std::size_t b = a; b < width_; ++b) explained[a][b] += factor * right[row + b];
    }
  }
  return explained;
}

double LevelSystem::square(const Vector& u) const {
  double sum = 0.0;
  for (std::size_t j = 0; j < size(); ++j) sum += weight[j] * u[j] * u[j];
  for (const Crossing& crossing : crossings_) {
    for_each_pair(crossing, [&](std::size_t i, std::size_t fine, std::size_t coarse) {
      sum += 2 * crossing.weights[i] * u[fine] * u[coarse];
    });
  }
  return sum;
}

// From the coarsest down. If the coarser levels of a level's rows have a mean with variance Q, the
// level takes `pull` of that error on itself, and a row's sum keeps (1 - pull)^2 Q of it.
std::vector<LevelSystem::Doubt> LevelSystem::doubts() const {
  std::vector<Doubt> doubts(size());
  auto crossing = crossings_.rbegin();
  for (auto category = order.rbegin(); category != order.rend(); ++category) {
    for (; crossing != crossings_.rend() && crossing->fine == *category; ++crossing) {
      for_each_pair(*crossing, [&](std::size_t i, std::size_t fine, std::size_t coarse) {
        const double coupling = crossing->couplings[i];
        const double part = coupling > 0 ? coupling / left_[fine] : 0.0;
        doubts[fine].inherited += part * part * doubts[coarse].share;
      });
    }
    for (std::size_t j = first[*category]; j < first[*category + 1]; ++j) {
      const double own = 1 / (left_[j] + penalty_[j]), pull = left_[j] * own;
      const double above = std::max(doubts[j].inherited, 0.0);
      doubts[j] = {own, pull, pull * pull * above, own + pull * (pull - 2) * above};
    }
  }
  return doubts;
}

}  // namespace empbayes::fitting
