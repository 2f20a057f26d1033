# Compiles cpp/src/kernels/simd once per instruction set, each copy in its own namespace.
file(GLOB kernel_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cpp/src/kernels/simd/*.cpp)

function(empbayes_add_kernels isa)
  set(target empbayes_kernels_${isa})
  add_library(${target} OBJECT ${kernel_sources})
  target_include_directories(${target} PRIVATE cpp/src cpp/include)
  target_include_directories(${target} SYSTEM PRIVATE ${EMPBAYES_XSIMD_DIR})
  target_compile_definitions(${target} PRIVATE EMPBAYES_ISA=${isa})
  # Full inlining and no link-time merging keep wide instructions out of shared symbols.
  target_compile_options(${target} PRIVATE -O3 -fno-lto ${ARGN})
  target_sources(empbayes PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

empbayes_add_kernels(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  empbayes_add_kernels(avx2 -mavx2 -mfma)
  # GCC 12 warns falsely inside its own AVX-512 intrinsics.
  empbayes_add_kernels(avx512 -mavx512f -mavx512cd -mavx512dq -mavx512bw -mfma
    "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized;-Wno-maybe-uninitialized>")
endif()
