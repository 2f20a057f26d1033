#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <thread>

#include "support/parallel.hpp"

namespace empbayes::bindings {

// Releases the GIL while it lives, and lets Ctrl-C stop the work.
class WithoutGil {
 public:
  WithoutGil() { release(); }
  ~WithoutGil() { acquire(); }
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  static void release() { state_ = PyEval_SaveThread(); }

  // While Python exits, it ends a daemon thread that asks for the GIL. With glibc that unwinds the
  // stack, which aborts at the first destructor. So the thread sleeps here until the process ends.
  static void acquire() noexcept {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      while (true) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }

  static void raise_pending_signal() {
    struct WithGil {
      WithGil() { acquire(); }
      ~WithGil() { release(); }
    };
    const WithGil held;
    if (PyErr_CheckSignals() != 0) throw pybind11::error_already_set();
  }

  static inline thread_local PyThreadState* state_ = nullptr;
  InterruptScope interrupt_{&raise_pending_signal};
};

}  // namespace empbayes::bindings
