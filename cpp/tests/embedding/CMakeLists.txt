# What a program that links the library can rely on.
add_executable(host host.cpp)
target_include_directories(host SYSTEM PRIVATE ${EMPBAYES_EIGEN_DIR})
# Without inlining, the host offers the linker its own copy of every template that it uses.
target_compile_options(host PRIVATE ${empbayes_no_optimisation})
target_link_libraries(host PRIVATE empbayes::empbayes)
add_test(NAME host_with_its_own_eigen COMMAND host)

if(MSVC)  # the rest needs GCC's built-ins and its names for symbols
  return()
endif()

if(NOT EMPBAYES_BASELINE_ONLY AND (CMAKE_CROSSCOMPILING_EMULATOR OR NOT CMAKE_CROSSCOMPILING))
  include(CheckCXXSourceRuns)
  check_cxx_source_runs([[
    int main() {
      return !(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
               __builtin_cpu_supports("bmi2"));
    }]] EMPBAYES_RUNS_X86_64_V3)
  if(EMPBAYES_RUNS_X86_64_V3)
    target_compile_options(host PRIVATE -march=x86-64-v3)
  endif()
endif()

add_test(NAME no_third_party_symbols COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM}
  -DARCHIVE=$<TARGET_FILE:empbayes> -P ${CMAKE_CURRENT_SOURCE_DIR}/symbols.cmake)

if(WIN32 AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_test(NAME no_aligned_wide_moves COMMAND ${CMAKE_COMMAND} -DOBJDUMP=${CMAKE_OBJDUMP}
    -DARCHIVE=$<TARGET_FILE:empbayes> -P ${CMAKE_CURRENT_SOURCE_DIR}/aligned_moves.cmake)
endif()
