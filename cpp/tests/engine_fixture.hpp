// Rows for the engine's tests, and their posteriors written out plainly.
#pragma once

#include <cmath>
#include <numbers>
#include <random>
#include <vector>

#include "kernels/isa.hpp"
#include "posterior/engine.hpp"

namespace engine_fixture {

using empbayes::Prior;
using Values = std::vector<double>;

struct Row {
  double estimate, se, m = 0.0, s = 1.0, extra = 0.0;
  int prior = 0;
};

class Columns {
 public:
  explicit Columns(const std::vector<Row>& rows) {
    for (const Row& row : rows) {
      estimate_.push_back(row.estimate);
      se_.push_back(row.se);
      m_.push_back(row.m);
      s_.push_back(row.s);
      extra_.push_back(row.extra);
      prior_.push_back(row.prior);
    }
  }

  operator empbayes::Block() const {
    return {se_.size(), estimate_.data(), se_.data(),   m_.data(),
            s_.data(),  extra_.data(),    prior_.data()};
  }

 private:
  Values estimate_, se_, m_, s_, extra_;
  std::vector<std::int32_t> prior_;
};

template <class Test>
void for_each_isa(const Test& test) {
  using namespace empbayes::kernels;
  for (const Isa isa : {Isa::kBaseline, Isa::kAvx2, Isa::kAvx512}) {
    if (isa > widest_isa()) break;
    set_active_isa(isa);
    test();
  }
}

inline Prior bell(std::size_t size, double scale) {
  Prior prior;
  double total = 0.0;
  for (std::size_t k = 0; k < size; ++k) {
    const double location = 6.0 * static_cast<double>(k) / static_cast<double>(size - 1) - 3.0;
    total += prior.weights.emplace_back(std::exp(-0.5 * location * location) *
                                        (1.1 + std::sin(2 * location)));
    prior.locations.push_back(location);
    prior.scales.push_back(scale);
  }
  for (double& weight : prior.weights) weight /= total;
  return prior;
}

// One of each kind that the engine treats in its own way.
inline std::vector<Prior> assorted_priors() {
  Prior scales = bell(40, 0.0);
  for (std::size_t k = 0; k < 40; ++k) scales.scales[k] = 0.05 * static_cast<double>(k);
  return {
      {{1.0}, {0.3}, {1.2}}, {{0.3, 0.5, 0.1999, 1e-4}, {-1, 0, 1.5, 0}, {0.4, 0.4, 0.4, 30}, 0.5},
      bell(13, 0.0),         bell(16, 0.2),
      bell(300, 0.1),        scales};
}

inline std::vector<Row> random_rows(std::size_t count, std::size_t priors) {
  std::mt19937_64 rng(1);
  const auto uniform = [&] { return static_cast<double>(rng() >> 11) * 0x1p-53; };
  std::vector<Row> rows;
  for (std::size_t row = 0; row < count; ++row) {
    rows.push_back({8 * uniform() - 4, 0.2 + 2 * uniform(), uniform() - 0.5, 0.5 + uniform(),
                    row % 2 == 0 ? 0.0 : 0.05 * uniform(), static_cast<int>(rng() % priors)});
  }
  return rows;
}

struct Reference {
  struct Part {
    double weight, mean, sd;
  };
  std::vector<Part> parts;
  double marginal = 0.0;

  Reference(const Prior& prior, const Row& row) {
    const auto add = [&](double weight, double centre, double spread) {
      const double total = spread + row.se * row.se, gap = row.estimate - centre;
      weight *= std::exp(-0.5 * gap * gap / total) / std::sqrt(2 * std::numbers::pi * total);
      parts.push_back({weight, centre + gap * spread / total, row.se * std::sqrt(spread / total)});
      marginal += weight;
    };
    add(prior.null_mass, 0.0, 0.0);
    for (std::size_t k = 0; k < prior.weights.size(); ++k) {
      add(prior.weights[k] * (1 - prior.null_mass), row.m + row.s * prior.locations[k],
          std::pow(row.s * prior.scales[k], 2) + row.extra);
    }
    for (Part& part : parts) part.weight /= marginal;
  }

  template <class Function>
  double sum(const Function& function) const {
    double total = 0.0;
    for (const Part& part : parts) total += part.weight * function(part.mean, part.sd);
    return total;
  }

  double mass(double lower, double upper) const {
    return sum([&](double mean, double sd) -> double {
      if (sd == 0.0) return lower <= mean && mean <= upper;
      const double width = sd * std::numbers::sqrt2;
      return 0.5 * (std::erfc((mean - upper) / width) - std::erfc((mean - lower) / width));
    });
  }

  double mass(const empbayes::Sets& sets, std::size_t row) const {
    double total = 0.0;
    for (auto k = sets.offsets[row]; k < sets.offsets[row + 1]; ++k)
      total += mass(sets.lower[k], sets.upper[k]);
    return total;
  }
};

}  // namespace engine_fixture
