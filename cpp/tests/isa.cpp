#include "kernels/isa.hpp"

#include <boost/test/unit_test.hpp>

#if EMPBAYES_X86_64 && defined(__GNUC__) && !defined(__APPLE__)  // macOS turns AVX-512 on lazily
BOOST_AUTO_TEST_CASE(the_widest_instruction_set_is_the_one_that_the_compiler_finds) {
  using empbayes::kernels::Isa;
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  const Isa expected = avx512 ? Isa::kAvx512 : avx2 ? Isa::kAvx2 : Isa::kBaseline;
  BOOST_TEST((empbayes::kernels::widest_isa() == expected));
}
#endif
