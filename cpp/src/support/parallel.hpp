// The library's only use of threads, and the means to stop a long call.
#pragma once

#include <cstddef>
#include <functional>

namespace empbayes {

// Calls task(0) ... task(count - 1) on up to `threads` threads (0: every core) and joins them, so
// a forked child inherits none. The first exception is rethrown. Callers cut work into blocks that
// do not depend on `threads` and reduce them in order, so neither do the results.
void parallel_for(std::size_t count, int threads, const std::function<void(std::size_t)>& task);

// Throws if the call in progress should stop. Long loops call it; it costs a clock reading.
void check_interrupt();

// While it lives, check_interrupt() on this thread calls `check` every 50 ms; `check` may throw.
class InterruptScope {
 public:
  explicit InterruptScope(void (*check)());
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  void (*outer_)();
};

}  // namespace empbayes
