#include "support/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#if defined(__linux__)
#include <sched.h>
#endif

namespace empbayes {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kInterruptPeriod = std::chrono::milliseconds(50);

thread_local void (*interrupt_check)() = nullptr;
thread_local Clock::time_point last_check;  // NOLINT(bugprone-throwing-static-initialization)
// Set while this thread works for a parallel_for; true once one of its tasks has thrown.
thread_local const std::atomic<bool>* team_failed = nullptr;

struct Abandoned : std::exception {};

std::size_t available_cores() {
#if defined(__linux__)
  cpu_set_t allowed;  // a container or a batch scheduler may grant only some of the machine
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1U, std::thread::hardware_concurrency());
}

std::size_t team_size(std::size_t count, int threads) {
  if (count < 2 || team_failed != nullptr) return 1;  // a nested loop stays on its thread
  return std::min(count, threads > 0 ? static_cast<std::size_t>(threads) : available_cores());
}

}  // namespace

void parallel_for(std::size_t count, int threads, const std::function<void(std::size_t)>& task) {
  const std::size_t size = team_size(count, threads);
  if (size == 1) {
    for (std::size_t index = 0; index < count; ++index) {
      if (index > 0) check_interrupt();
      task(index);
    }
    return;
  }

  std::atomic<std::size_t> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error;
  const auto work = [&] {
    team_failed = &failed;
    try {
      for (std::size_t index = next++; index < count; index = next++) {
        check_interrupt();
        task(index);
      }
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
    team_failed = nullptr;
  };

  std::vector<std::thread> helpers;
  helpers.reserve(size - 1);
  try {
    while (helpers.size() + 1 < size) helpers.emplace_back(work);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do
  }
  work();
  for (auto& helper : helpers) helper.join();
  if (error) std::rethrow_exception(error);
}

void check_interrupt() {
  if (team_failed != nullptr && team_failed->load(std::memory_order_relaxed)) throw Abandoned();
  if (interrupt_check == nullptr) return;
  const auto now = Clock::now();
  if (now - last_check < kInterruptPeriod) return;
  last_check = now;
  interrupt_check();
}

InterruptScope::InterruptScope(void (*check)()) : outer_(std::exchange(interrupt_check, check)) {
  last_check = Clock::now();
}

InterruptScope::~InterruptScope() { interrupt_check = outer_; }

}  // namespace empbayes
