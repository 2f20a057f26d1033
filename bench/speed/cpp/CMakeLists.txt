cmake_minimum_required(VERSION 3.21)
project(time_scoring LANGUAGES CXX)

find_package(empbayes REQUIRED)

add_executable(time_scoring time_scoring.cpp)
target_link_libraries(time_scoring PRIVATE empbayes::empbayes)
