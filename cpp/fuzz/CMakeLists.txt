# Needs Clang. docs/reference/model-format.md has the commands.
cmake_minimum_required(VERSION 3.21)
project(empbayes_fuzz LANGUAGES CXX)

add_compile_options(-O1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
add_subdirectory(../.. empbayes)

add_executable(fuzz_model model.cpp)
target_link_libraries(fuzz_model PRIVATE empbayes::empbayes)
target_link_options(fuzz_model PRIVATE -fsanitize=fuzzer,address,undefined)
