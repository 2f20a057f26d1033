#include "fit/compact.hpp"

#include <algorithm>
#include <cmath>

#include "fit/cholesky.hpp"

namespace empbayes::fitting {
namespace {

Normal joined(const Normal& a, const Normal& b) {
  const double weight = a.weight + b.weight, share = b.weight / weight, gap = b.mean - a.mean;
  const double within = (a.weight * a.variance + b.weight * b.variance) / weight;
  return {weight, a.mean + share * gap, within + share * a.weight / weight * gap * gap};
}

// The divergence of the pair from its normal, for each unit of weight: by its skew and kurtosis,
// while the gain in entropy, which is Runnalls's `bound` on it, is small.
double divergence(const Normal& a, const Normal& b, const Normal& both, double noise,
                  double bound) {
  const double per_variance = 1 / (both.variance + noise);
  double third = 0.0, fourth = -3.0;
  for (const Normal* part : {&a, &b}) {
    const double share = part->weight / both.weight, gap = part->mean - both.mean;
    const double square = gap * gap * per_variance, own = (part->variance + noise) * per_variance;
    third += share * gap * (square + 3 * own);
    fourth += share * (square * (square + 6 * own) + 3 * own * own);
  }
  const double near = third * third * per_variance / 12 + fourth * fourth / 48;
  return std::min(bound, near + bound * bound * bound);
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
    loss[i][j] = HUGE_VAL;
    if (!(mixture[i].weight > 0 && mixture[j].weight > 0)) return;
    const Normal both = joined(mixture[i], mixture[j]);
    const double bound = (entropy(both) - own[i] - own[j]) / both.weight;
    loss[i][j] = both.weight * divergence(mixture[i], mixture[j], both, noise, bound);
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
