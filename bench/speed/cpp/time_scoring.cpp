// Usage: time_scoring MODEL.json. Prints the seconds per row of the mean and sd: one row at a time,
// and in a batch on one thread.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <empbayes/empbayes.hpp>
#include <iostream>
#include <random>
#include <vector>

namespace {

constexpr std::size_t kRows = 4096;
constexpr int kRepeats = 300;

template <class Work>
double best_time_per_row(const Work& work) {
  using Clock = std::chrono::steady_clock;
  double best = HUGE_VAL;
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    const auto start = Clock::now();
    work();
    best = std::min(best, std::chrono::duration<double>(Clock::now() - start).count());
  }
  return best / kRows;
}

}  // namespace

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

  const double one_at_a_time = best_time_per_row([&] {
    for (std::size_t i = 0; i < kRows; ++i) {
      const auto post = model.posterior(estimate[i], se[i]);
      mean[i] = post.mean();
      sd[i] = post.sd();
    }
  });
  const double in_a_batch = best_time_per_row([&] {
    model.score({.estimate = estimate, .se = se}, {.mean = mean, .sd = sd}, {.threads = 1});
  });
  std::cout << one_at_a_time << ' ' << in_a_batch << '\n';
}
