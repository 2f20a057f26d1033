cmake_minimum_required(VERSION 3.21)
project(score LANGUAGES CXX)

find_package(empbayes REQUIRED)

add_executable(score score.cpp)
target_link_libraries(score PRIVATE empbayes::empbayes)
