#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>

// The shortest time of `work` in seconds, repeated for about 0.3 of them and run at least once.
template <class Work>
double best_time(const Work& work) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::milliseconds(300);
  for (double best = HUGE_VAL;;) {
    const auto start = Clock::now();
    work();
    const auto end = Clock::now();
    best = std::min(best, std::chrono::duration<double>(end - start).count());
    if (end >= deadline) return best;
  }
}
