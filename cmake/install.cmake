# Installs the C++ library for find_package(empbayes). In a wheel the prefix is the package's folder.
option(EMPBAYES_INSTALL "Install the C++ library and its headers" ${PROJECT_IS_TOP_LEVEL})
if(NOT EMPBAYES_INSTALL)
  return()
endif()

include(CMakePackageConfigHelpers)
if(SKBUILD)
  set(library_dir lib)  # where empbayes.embedding looks, on every platform
else()
  include(GNUInstallDirs)
  set(library_dir ${CMAKE_INSTALL_LIBDIR})
endif()
set(package_dir ${library_dir}/cmake/empbayes)

install(TARGETS empbayes EXPORT empbayes ARCHIVE DESTINATION ${library_dir})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/cpp/include/empbayes DESTINATION include)
install(EXPORT empbayes NAMESPACE empbayes:: FILE empbayes-targets.cmake DESTINATION ${package_dir})

write_basic_package_version_file(${PROJECT_BINARY_DIR}/empbayes-config-version.cmake
  COMPATIBILITY SameMinorVersion)
install(FILES
  ${CMAKE_CURRENT_LIST_DIR}/empbayes-config.cmake
  ${PROJECT_BINARY_DIR}/empbayes-config-version.cmake
  DESTINATION ${package_dir})
