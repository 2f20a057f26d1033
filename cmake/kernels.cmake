# Compiles cpp/src/kernels/simd once per instruction set, each copy in its own namespace.
file(GLOB kernel_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cpp/src/kernels/simd/*.cpp)

if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=address" AND NOT MSVC)
  # With a check at every inlined reference and scope, this file takes minutes to compile.
  set_source_files_properties(${PROJECT_SOURCE_DIR}/cpp/src/kernels/simd/counts.cpp PROPERTIES
    COMPILE_OPTIONS "-fno-sanitize=null,alignment,pointer-overflow,object-size;-fno-sanitize-address-use-after-scope")
endif()

function(empbayes_add_kernels isa)
  set(target empbayes_kernels_${isa})
  add_library(${target} OBJECT ${kernel_sources})
  target_include_directories(${target} PRIVATE cpp/src cpp/include)
  empbayes_use_xsimd(${target} ${isa})
  target_compile_definitions(${target} PRIVATE EMPBAYES_ISA=${isa})
  target_compile_options(${target} PRIVATE ${empbayes_kernel_options} ${empbayes_${isa}_options})
  set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
  target_sources(empbayes PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

# The compiler is asked, since CMAKE_SYSTEM_PROCESSOR may name the build machine. The test fails if
# either half of a universal macOS build is x86-64; its Arm half never calls the wide copies.
include(CheckCXXSourceCompiles)
check_cxx_source_compiles("
  #include \"${PROJECT_SOURCE_DIR}/cpp/src/kernels/isa.hpp\"
  static_assert(!EMPBAYES_X86_64);
  int main() {}" EMPBAYES_BASELINE_ONLY)

empbayes_add_kernels(baseline)
if(NOT EMPBAYES_BASELINE_ONLY)
  empbayes_add_kernels(avx2)
  empbayes_add_kernels(avx512)
endif()
