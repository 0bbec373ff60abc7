cmake_minimum_required(VERSION 3.20...3.27)
project(pullback VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Automatic differentiation of Eigen code, derived at compile time")

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
if(pullback_missing)
  message(FATAL_ERROR "pullback needs ${pullback_missing}")
endif()

add_library(pullback INTERFACE)
add_library(pullback::pullback ALIAS pullback)
target_compile_features(pullback INTERFACE cxx_std_20)
target_include_directories(pullback INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                              $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(pullback INTERFACE Eigen3::Eigen Boost::headers)
include(cmake/generate.cmake)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" pullback_is_top_level)
option(PULLBACK_INSTALL "Generate the install rules" ${pullback_is_top_level})
if(PULLBACK_INSTALL)
  include(cmake/install.cmake)
endif()

# A project that includes this one gets the target and the function above, and nothing more.
if(NOT pullback_is_top_level)
  return()
endif()

include(cmake/cpack.cmake)

option(BUILD_TESTING "Build the tests, the conformance runner, the examples and the manual's code" ON)
option(PULLBACK_EXAMPLES "Build the examples even without BUILD_TESTING" OFF)
option(PULLBACK_CONFORMANCE "Build the conformance runner even without BUILD_TESTING" OFF)
option(PULLBACK_BENCHMARKS "Build the benchmarks" OFF)

include(cmake/programs.cmake)
enable_testing()
if(BUILD_TESTING OR PULLBACK_CONFORMANCE)
  add_subdirectory(tests)
endif()
if(BUILD_TESTING OR PULLBACK_EXAMPLES)
  include(cmake/examples.cmake)
endif()
if(PULLBACK_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
