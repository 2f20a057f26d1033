// Run-time choice among the copies of kernels/simd, one per instruction set.
#pragma once

#include <cstdint>

// The compiler's target, which cmake/kernels.cmake also reads. ARM64EC poses as x86-64.
#if (defined(__x86_64__) || defined(_M_X64)) && !defined(_M_ARM64EC)
#define EMPBAYES_X86_64 1
#else
#define EMPBAYES_X86_64 0
#endif

namespace empbayes::kernels {

// The baseline is SSE2 on x86-64 and NEON on Arm.
enum class Isa : std::uint8_t { kBaseline, kAvx2, kAvx512 };

// The widest set this CPU runs. It runs every narrower one too.
Isa widest_isa();
Isa active_isa();
// For tests and benchmarks. Throws if the CPU lacks the set.
void set_active_isa(Isa isa);

}  // namespace empbayes::kernels

// Declares `const Table& name()`, the active set's table of function pointers. A source in
// kernels/simd defines `const Table name_table` in namespace empbayes::kernels::EMPBAYES_ISA.
// clang-format off
#if EMPBAYES_X86_64
#define EMPBAYES_DECLARE_KERNELS(Table, name)               \
  namespace baseline { extern const Table name##_table; }   \
  namespace avx2 { extern const Table name##_table; }       \
  namespace avx512 { extern const Table name##_table; }     \
  inline const Table& name() {                              \
    const Isa isa = active_isa();                           \
    if (isa == Isa::kAvx512) return avx512::name##_table;   \
    return isa == Isa::kAvx2 ? avx2::name##_table : baseline::name##_table; \
  }
#else
#define EMPBAYES_DECLARE_KERNELS(Table, name)               \
  namespace baseline { extern const Table name##_table; }   \
  inline const Table& name() { return baseline::name##_table; }
#endif
// clang-format on
