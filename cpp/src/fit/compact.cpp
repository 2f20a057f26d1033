#include "fit/compact.hpp"

#include <cmath>

#include "fit/cholesky.hpp"

namespace empbayes::fitting {
namespace {

Normal joined(const Normal& a, const Normal& b) {
  const double weight = a.weight + b.weight, share = b.weight / weight, gap = b.mean - a.mean;
  const double within = (a.weight * a.variance + b.weight * b.variance) / weight;
  return {weight, a.mean + share * gap, within + share * a.weight / weight * gap * gap};
}

}  // namespace

void compact(std::vector<Normal>& mixture, double noise, double tolerance, std::size_t most) {
  const std::size_t size = mixture.size();
  const auto entropy = [noise](const Normal& part) {
    return part.weight * std::log(part.variance + noise) / 2;
  };
  Vector own(size);
  Square loss(size);
  const auto measure = [&](std::size_t i, std::size_t j) {
    const bool both = mixture[i].weight > 0 && mixture[j].weight > 0;
    loss[i][j] = both ? entropy(joined(mixture[i], mixture[j])) - own[i] - own[j] : HUGE_VAL;
  };
  for (std::size_t i = 0; i < size; ++i) {
    own[i] = entropy(mixture[i]);
    for (std::size_t j = 0; j < i; ++j) measure(i, j);
  }
  for (std::size_t left = size; left > 1; --left) {
    std::size_t gone = 1, kept = 0;
    for (std::size_t i = 1; i < size; ++i) {
      for (std::size_t j = 0; j < i; ++j) {
        if (loss[i][j] < loss[gone][kept]) gone = i, kept = j;
      }
    }
    if (!(loss[gone][kept] < (left > most ? HUGE_VAL : tolerance))) break;
    mixture[kept] = joined(mixture[kept], mixture[gone]);
    mixture[gone].weight = 0.0;
    own[kept] = entropy(mixture[kept]);
    for (const std::size_t i : {kept, gone}) {
      for (std::size_t j = 0; j < size; ++j) {
        if (j != i) measure(std::max(i, j), std::min(i, j));
      }
    }
  }
  std::erase_if(mixture, [](const Normal& part) { return !(part.weight > 0); });
}

}  // namespace empbayes::fitting
