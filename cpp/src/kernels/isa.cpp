#include "kernels/isa.hpp"

#include <atomic>
#include <stdexcept>

namespace empbayes::kernels {
namespace {

std::atomic<Isa>& chosen() {
  static std::atomic<Isa> isa{widest_isa()};
  return isa;
}

}  // namespace

Isa widest_isa() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Isa::kBaseline;
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  return avx512 ? Isa::kAvx512 : Isa::kAvx2;
#else
  return Isa::kBaseline;
#endif
}

Isa active_isa() { return chosen().load(std::memory_order_relaxed); }

void set_active_isa(Isa isa) {
  if (isa > widest_isa()) throw std::invalid_argument("this CPU lacks that instruction set");
  chosen().store(isa, std::memory_order_relaxed);
}

}  // namespace empbayes::kernels
