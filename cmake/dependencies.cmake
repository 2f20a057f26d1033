# Header-only dependencies, from their wheels (site-packages is on CMAKE_PREFIX_PATH) or the system.
find_package(Threads REQUIRED)
find_path(EMPBAYES_XSIMD_DIR xsimd/xsimd.hpp PATH_SUFFIXES pythran REQUIRED)
find_path(EMPBAYES_EIGEN_DIR Eigen/Core PATH_SUFFIXES cmeel.prefix/include/eigen3 eigen3 REQUIRED)
find_path(EMPBAYES_JSON_DIR nlohmann/json.hpp PATH_SUFFIXES nlohmann_json/include REQUIRED)

# A program that links this library may use these too, in other versions or with other flags, and
# the linker keeps one copy of each template. Renaming their namespaces keeps ours apart.
function(empbayes_use_eigen_and_json target)
  target_include_directories(${target} SYSTEM PRIVATE ${EMPBAYES_EIGEN_DIR} ${EMPBAYES_JSON_DIR})
  target_compile_definitions(${target} PRIVATE Eigen=empbayes_eigen nlohmann=empbayes_json
    EIGEN_MPL2_ONLY)
endfunction()

function(empbayes_use_xsimd target isa)
  target_include_directories(${target} SYSTEM PRIVATE ${EMPBAYES_XSIMD_DIR})
  target_compile_definitions(${target} PRIVATE xsimd=empbayes_simd_${isa})
endfunction()

function(empbayes_use_boost_math target)
  find_path(EMPBAYES_BOOST_MATH_DIR boost/math/special_functions/beta.hpp PATH_SUFFIXES pythran REQUIRED)
  target_include_directories(${target} SYSTEM PRIVATE ${EMPBAYES_BOOST_MATH_DIR})
endfunction()
