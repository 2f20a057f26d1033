find_path(EMPBAYES_BOOST_DIR boost/test/included/unit_test.hpp
  PATH_SUFFIXES cmeel.prefix/include REQUIRED)

file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(empbayes_tests ${test_sources})
target_compile_options(empbayes_tests PRIVATE ${empbayes_no_optimisation})
target_compile_definitions(empbayes_tests PRIVATE EMPBAYES_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_include_directories(empbayes_tests PRIVATE ../src)
target_include_directories(empbayes_tests SYSTEM PRIVATE ${EMPBAYES_BOOST_DIR})
empbayes_use_eigen_and_json(empbayes_tests)
target_link_libraries(empbayes_tests PRIVATE empbayes Threads::Threads)
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang" AND CMAKE_CXX_FLAGS MATCHES "sanitize=thread")
  # The tests count allocations with their own operator new, which that runtime also defines.
  target_link_options(empbayes_tests PRIVATE LINKER:--allow-multiple-definition)
endif()
add_test(NAME empbayes_tests COMMAND empbayes_tests)

add_executable(write_scores EXCLUDE_FROM_ALL tools/write_scores.cpp)
target_link_libraries(write_scores PRIVATE empbayes)

add_subdirectory(embedding)
