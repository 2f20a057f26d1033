// Usage: time_scoring MODEL.json. Prints the seconds per row of the mean and sd: one row at a time,
// and in a batch on one thread.
#include <cmath>
#include <empbayes/empbayes.hpp>
#include <iostream>
#include <random>
#include <vector>

#include "timing.hpp"

constexpr std::size_t kRows = 4096;

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const auto model = empbayes::Model::load(argv[1]);
  std::mt19937_64 random(0);
  std::normal_distribution<double> normal;
  std::vector<double> estimate(kRows), se(kRows), mean(kRows), sd(kRows);
  for (std::size_t i = 0; i < kRows; ++i) {
    se[i] = std::exp(0.5 * normal(random));
    estimate[i] = normal(random) + se[i] * normal(random);
  }

  const double one_at_a_time = best_time([&] {
    for (std::size_t i = 0; i < kRows; ++i) {
      const auto post = model.posterior(estimate[i], se[i]);
      mean[i] = post.mean();
      sd[i] = post.sd();
    }
  });
  const double in_a_batch = best_time([&] {
    model.score({.estimate = estimate, .se = se}, {.mean = mean, .sd = sd}, {.threads = 1});
  });
  std::cout << one_at_a_time / kRows << ' ' << in_a_batch / kRows << '\n';
}
