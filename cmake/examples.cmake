# Every docs/examples/NAME.cpp is the program NAME_example, and a test. -O1 runs them in seconds and builds them sooner.
set(PULLBACK_EXAMPLE_FLAGS -O1 CACHE STRING "How the examples are optimised")
find_sources(examples docs/examples/*.cpp)
foreach(source IN LISTS examples)
  cmake_path(GET source STEM stem)
  add_checked_program(${stem}_example ${source} ${source})
  if(TARGET ${stem}_example)
    target_compile_options(${stem}_example PRIVATE ${PULLBACK_EXAMPLE_FLAGS})
    target_compile_definitions(${stem}_example
                               PRIVATE PULLBACK_WDBC_CSV="${PROJECT_SOURCE_DIR}/docs/examples/data/wdbc.csv")
  endif()
endforeach()
include(${CMAKE_CURRENT_LIST_DIR}/cuda.cmake)
