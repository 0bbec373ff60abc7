# One test for each tests/compile_fail/*.cpp. See expect_compile_error.cmake for what a file holds.
find_sources(sources compile_fail/*.cpp)
if(NOT sources)
  return()
endif()

# Never built: it only puts each file's command into compile_commands.json.
add_library(compile_fail_commands OBJECT EXCLUDE_FROM_ALL ${sources})
target_precompile_headers(compile_fail_commands REUSE_FROM test_header)
# A warning must not pass for the refusal.
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -w)
set_target_properties(test_header PROPERTIES EXCLUDE_FROM_ALL FALSE)

foreach(source IN LISTS sources)
  cmake_path(GET source STEM stem)
  add_test(NAME compile_fail/${stem}
           COMMAND ${CMAKE_COMMAND} -DSOURCE=${source} -DDATABASE=${PROJECT_BINARY_DIR}/compile_commands.json
                   "-DLAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER}" -P ${CMAKE_CURRENT_LIST_DIR}/expect_compile_error.cmake)
endforeach()
