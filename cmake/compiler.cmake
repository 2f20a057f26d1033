# Every compiler option that the build uses, in MSVC's spelling and in that of GCC and Clang.
# Neither may fuse a multiply and an add: a row's bits must not depend on where a loop was unrolled.
if(MSVC)
  # 4068 and 5030 report hints that are meant for other compilers.
  add_compile_options(/W2 /wd4068 /wd5030 /permissive- /utf-8 /bigobj /fp:precise)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS NOMINMAX)
  set(empbayes_quick_build "")
  set(empbayes_no_optimisation /Od)
  set(empbayes_kernel_options /GL-)
  set(empbayes_avx2_options /arch:AVX2 /D__FMA__)  # xsimd looks for a macro that MSVC lacks
  set(empbayes_avx512_options /arch:AVX512 /D__FMA__)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    add_compile_options(/clang:-ffp-contract=off)
  endif()
  return()
endif()

add_compile_options(-Wall -Wextra -fno-math-errno -ffp-contract=off)
set(empbayes_quick_build -O1)  # about half the time of -O3
set(empbayes_no_optimisation -O0)
# Full inlining and no link-time merging keep wide instructions out of shared symbols.
set(empbayes_kernel_options -O3 -fno-lto)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")  # instrumented kernels are slow to compile at -O3
  list(REMOVE_ITEM empbayes_kernel_options -O3)
endif()
set(empbayes_avx2_options -mavx2 -mfma)
set(empbayes_avx512_options -mavx512f -mavx512cd -mavx512dq -mavx512bw -mfma)

if(APPLE)  # one command may compile for both processors
  list(TRANSFORM empbayes_avx2_options PREPEND "SHELL:-Xarch_x86_64 ")
  list(TRANSFORM empbayes_avx512_options PREPEND "SHELL:-Xarch_x86_64 ")
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  if(CMAKE_CXX_COMPILER_VERSION VERSION_LESS 14)
    # It may address a loop's arrays from a base of 0, take that for a null pointer's use, and so
    # drop every call of the function. On Arm that lost the links of se.
    add_compile_options(-fno-delete-null-pointer-checks)
  endif()
  # GCC 12 warns falsely inside its own AVX-512 intrinsics.
  list(APPEND empbayes_avx512_options -Wno-uninitialized -Wno-maybe-uninitialized)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
    add_compile_options(-Wno-psabi)  # notes on how GCC 9 passed small structs
  endif()
  if(WIN32)
    # Windows aligns the stack to 16 bytes, yet GCC puts wider vectors there with aligned moves.
    add_compile_options(-Wa,-muse-unaligned-vector-move)
  endif()
endif()
