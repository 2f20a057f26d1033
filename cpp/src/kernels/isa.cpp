#include "kernels/isa.hpp"

#include <atomic>
#include <bit>
#include <stdexcept>

#if EMPBAYES_X86_64 && defined(_MSC_VER)
#include <immintrin.h>
#include <intrin.h>
#elif EMPBAYES_X86_64
#include <cpuid.h>
#endif

namespace empbayes::kernels {
namespace {

#if EMPBAYES_X86_64

struct Registers {
  std::uint32_t eax, ebx, ecx, edx;
};

Registers cpuid(int leaf) {
#if defined(_MSC_VER)
  int words[4];
  __cpuidex(words, leaf, 0);
  return std::bit_cast<Registers>(words);
#else
  Registers found{};
  __cpuid_count(leaf, 0, found.eax, found.ebx, found.ecx, found.edx);
  return found;
#endif
}

// Which registers the operating system keeps when it switches threads.
std::uint32_t saved_state() {
#if defined(_MSC_VER) && !defined(__clang__)
  return static_cast<std::uint32_t>(_xgetbv(0));
#else
  std::uint32_t low = 0;
  __asm__ volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
#endif
}

template <int... kBits>
bool has(std::uint32_t word) {
  return (((word >> kBits) & 1U) && ...);
}

// The bits are those of CPUID and XCR0 in Intel's Software Developer's Manual.
Isa detect() {
  constexpr int kFma = 12, kXgetbv = 27, kAvx = 28;                             // leaf 1, ecx
  constexpr int kAvx2 = 5, kF = 16, kDq = 17, kCd = 28, kBw = 30, kVl = 31;     // leaf 7, ebx
  constexpr int kXmm = 1, kYmm = 2, kMasks = 5, kZmmHalves = 6, kZmmUpper = 7;  // XCR0
  if (cpuid(0).eax < 7 || !has<kFma, kXgetbv, kAvx>(cpuid(1).ecx)) return Isa::kBaseline;
  const std::uint32_t features = cpuid(7).ebx, state = saved_state();
  if (!has<kAvx2>(features) || !has<kXmm, kYmm>(state)) return Isa::kBaseline;
  const bool avx512 =
      has<kF, kDq, kCd, kBw, kVl>(features) && has<kMasks, kZmmHalves, kZmmUpper>(state);
  return avx512 ? Isa::kAvx512 : Isa::kAvx2;
}

#else

Isa detect() { return Isa::kBaseline; }

#endif

std::atomic<Isa>& chosen() {
  static std::atomic<Isa> isa{widest_isa()};
  return isa;
}

}  // namespace

Isa widest_isa() {
  static const Isa widest = detect();
  return widest;
}

Isa active_isa() { return chosen().load(std::memory_order_relaxed); }

void set_active_isa(Isa isa) {
  if (isa > widest_isa()) throw std::invalid_argument("this CPU lacks that instruction set");
  chosen().store(isa, std::memory_order_relaxed);
}

}  // namespace empbayes::kernels
