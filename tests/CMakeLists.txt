# Everything here is found by its file name, and built at -O0 behind a precompiled header:
#   FOLDER/*_test.cpp             one Catch2 program per folder
#   conformance/FAMILY_ops.cpp    runners for the cases of conformance/cases/FAMILY.json
#   compile_fail/*.cpp            programs that must be refused with one sentence
#   ../README.md, ../docs/*.md    the manual's code blocks, one program per page
# A file with needs or flags (see cmake/programs.cmake), or a #define above its includes, is a program of its own.
find_package(Threads REQUIRED)
include_directories(.)
link_libraries(strict Threads::Threads)

# Defines `name`, which precompiles the given headers for the targets that reuse it.
function(add_precompiled_header name)
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_precompile_headers(${name} PRIVATE ${ARGN})
endfunction()

# Sets `result` to whether `source` must be compiled without the precompiled header.
function(stands_alone result source)
  file(STRINGS ${source} marks REGEX "^(//|<!--) (Needs|Flags):|^#(define|undef|include) ")
  if(marks MATCHES "^#(define|undef)|(Needs|Flags):")
    set(${result} TRUE PARENT_SCOPE)
  else()
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

file(GLOB umbrella CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/pullback/pullback.hpp)
add_precompiled_header(library_header <Eigen/Dense> ${umbrella})

include(../cmake/batches.cmake)
include(conformance/conformance.cmake)
if(BUILD_TESTING)
  include(../cmake/unit_tests.cmake)
  include(../cmake/compile_fail.cmake)
  include(../cmake/pages.cmake)
  include(../cmake/header_checks.cmake)
  add_test(NAME layers COMMAND ${CMAKE_COMMAND} -DINCLUDE=${PROJECT_SOURCE_DIR}/include/pullback
                               -P ${PROJECT_SOURCE_DIR}/cmake/layers.cmake)
endif()
