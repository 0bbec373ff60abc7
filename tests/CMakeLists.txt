# Everything here is found by its file name, and built at -O0 behind a precompiled header:
#   FOLDER/*_test.cpp             one Catch2 program per folder
#   conformance/FAMILY_ops.cpp    runners for the cases of conformance/cases/FAMILY.json
#   compile_fail/*.cpp            programs that must be refused with one sentence
#   ../README.md, ../docs/*.md    the manual's code blocks, one program per page
# A file with needs, flags or a generator (see cmake/programs.cmake), or a #define above its includes, is a program of its own.
find_package(Threads REQUIRED)
include_directories(.)
link_libraries(strict Threads::Threads)

# Sets `result` to whether `source` must be compiled without the precompiled header.
function(stands_alone result source)
  file(STRINGS ${source} marks REGEX "^(//|<!--) (Needs|Flags|Generator):|^#(define|undef|include) ")
  if(marks MATCHES "^#(define|undef)|(Needs|Flags|Generator):")
    set(${result} TRUE PARENT_SCOPE)
  else()
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

# One precompiled header serves all programs, since Catch2 in it costs the others nothing. The conformance runner alone
# can do without Catch2, but takes it if it is there, so that it shares its objects with a build of the tests.
set(precompiled <Eigen/Dense> <pullback/pullback.hpp>)
if(BUILD_TESTING)
  find_package(Catch2 CONFIG REQUIRED)
else()
  find_package(Catch2 CONFIG QUIET)
endif()
if(Catch2_FOUND)
  link_libraries(Catch2::Catch2)
  list(PREPEND precompiled support/catch.hpp)
endif()
file(CONFIGURE OUTPUT test_header.cpp CONTENT "")
add_library(test_header OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/test_header.cpp)
target_precompile_headers(test_header PRIVATE ${precompiled})

include(../cmake/batches.cmake)
include(conformance/conformance.cmake)
if(BUILD_TESTING)
  include(../cmake/unit_tests.cmake)
  include(../cmake/compile_fail.cmake)
  include(../cmake/pages.cmake)
  include(../cmake/header_checks.cmake)
  add_test(NAME fast_math COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/packaging/flags.sh ${CMAKE_CXX_COMPILER})
  add_test(NAME layers COMMAND ${CMAKE_COMMAND} -DINCLUDE=${PROJECT_SOURCE_DIR}/include/pullback
                               -P ${PROJECT_SOURCE_DIR}/cmake/layers.cmake)
endif()
