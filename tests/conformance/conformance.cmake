# The program conformance_runner, and one test for each family that has a FAMILY_ops.cpp.
find_package(nlohmann_json CONFIG REQUIRED)

add_library(conformance_judge STATIC EXCLUDE_FROM_ALL conformance/judge.cpp)

find_sources(runners conformance/*_ops.cpp)
join_sources(batches conformance_ops ${runners})
add_executable(conformance_runner EXCLUDE_FROM_ALL conformance/main.cpp conformance/read_cases.cpp ${batches})
target_link_libraries(conformance_runner PRIVATE conformance_judge nlohmann_json::nlohmann_json)
target_precompile_headers(conformance_runner REUSE_FROM test_header)

foreach(runner IN LISTS runners)
  string(REGEX REPLACE ".*/(.*)_ops.cpp" "\\1" family ${runner})
  set(cases ${CMAKE_CURRENT_LIST_DIR}/cases/${family}.json)
  set_target_properties(conformance_runner PROPERTIES EXCLUDE_FROM_ALL FALSE)
  if(EXISTS ${cases})
    add_test(NAME conformance/${family} COMMAND conformance_runner ${cases})
  endif()
endforeach()
