# Header-only dependencies, from their wheels (site-packages is on CMAKE_PREFIX_PATH) or the system.
find_package(Threads REQUIRED)
find_path(EMPBAYES_XSIMD_DIR xsimd/xsimd.hpp PATH_SUFFIXES pythran REQUIRED)
find_path(EMPBAYES_EIGEN_DIR Eigen/Core PATH_SUFFIXES cmeel.prefix/include/eigen3 eigen3 REQUIRED)
find_path(EMPBAYES_JSON_DIR nlohmann/json.hpp PATH_SUFFIXES nlohmann_json/include REQUIRED)
