cmake_minimum_required(VERSION 3.21)
project(timers LANGUAGES CXX)

find_package(empbayes REQUIRED)

foreach(timer time_scoring time_features)
  add_executable(${timer} ${timer}.cpp)
  target_link_libraries(${timer} PRIVATE empbayes::empbayes)
endforeach()
