cmake_minimum_required(VERSION 3.21)
project(empbayes VERSION 0.1.0 LANGUAGES CXX)

option(EMPBAYES_PYTHON "Build the Python extension" OFF)
option(EMPBAYES_TESTS "Build the C++ tests" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS cpp/src/*.cpp)
list(FILTER library_sources EXCLUDE REGEX "/kernels/simd/")
add_library(empbayes STATIC ${library_sources})
add_library(empbayes::empbayes ALIAS empbayes)
target_compile_features(empbayes PUBLIC cxx_std_20)
target_include_directories(empbayes
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include> $<INSTALL_INTERFACE:include>
  PRIVATE cpp/src)
empbayes_use_eigen_and_json(empbayes)
empbayes_use_boost_math(empbayes)
target_link_libraries(empbayes PRIVATE Threads::Threads)

include(cmake/kernels.cmake)
include(cmake/install.cmake)

if(EMPBAYES_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  pybind11_add_module(_core NO_EXTRAS ${binding_sources})
  target_compile_options(_core PRIVATE ${empbayes_quick_build})  # glue only
  # One translation unit, so that pybind11 is compiled once.
  set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(_core PRIVATE cpp/src)
  target_link_libraries(_core PRIVATE empbayes)
  install(TARGETS _core DESTINATION .)
endif()

if(EMPBAYES_TESTS)
  enable_testing()
  add_subdirectory(cpp/tests)
endif()
