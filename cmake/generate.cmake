# pullback_generate(NAME SOURCES file... [HEADER path] [LIBRARIES target...] [COMMITTED file])
#
# Builds the program NAME_generator from the sources, and runs it whenever it has changed. What it prints becomes a header,
# which a target that links NAME includes as HEADER, by default NAME.hpp. COMMITTED names a copy in the source tree that
# is kept up to date, and that a cross build without an emulator takes instead.

# As a script, this file runs the generator. The header appears only once it is whole.
if(CMAKE_SCRIPT_MODE_FILE STREQUAL CMAKE_CURRENT_LIST_FILE)
  execute_process(COMMAND ${EMULATOR} ${GENERATOR} OUTPUT_FILE ${HEADER}.part RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    file(REMOVE ${HEADER}.part ${HEADER})
    message(FATAL_ERROR "${GENERATOR} failed: ${status}")
  endif()
  file(RENAME ${HEADER}.part ${HEADER})
  if(COMMITTED)
    configure_file(${HEADER} ${COMMITTED} COPYONLY)
  endif()
  return()
endif()

function(pullback_generate name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "HEADER;COMMITTED" "SOURCES;LIBRARIES")
  if(NOT arg_SOURCES OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Write pullback_generate(NAME SOURCES file... [HEADER path] [LIBRARIES target...] [COMMITTED file])")
  endif()
  if(NOT arg_HEADER)
    set(arg_HEADER ${name}.hpp)
  endif()
  if(arg_COMMITTED)
    get_filename_component(arg_COMMITTED ${arg_COMMITTED} ABSOLUTE)
  endif()
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name}_include)
  set(header ${folder}/${arg_HEADER})
  get_filename_component(parent ${header} DIRECTORY)
  file(MAKE_DIRECTORY ${parent})
  add_library(${name} INTERFACE)
  target_include_directories(${name} INTERFACE $<BUILD_INTERFACE:${folder}>)
  target_compile_features(${name} INTERFACE cxx_std_17)

  if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
    if(NOT EXISTS "${arg_COMMITTED}")
      message(FATAL_ERROR "A cross build cannot run the generator of ${name}: name a COMMITTED file, and build natively once")
    endif()
    configure_file(${arg_COMMITTED} ${header} COPYONLY)
    return()
  endif()

  add_executable(${name}_generator EXCLUDE_FROM_ALL ${arg_SOURCES})
  target_link_libraries(${name}_generator PRIVATE pullback::pullback ${arg_LIBRARIES})
  add_custom_command(OUTPUT ${header}
                     COMMAND ${CMAKE_COMMAND} "-DEMULATOR=${CMAKE_CROSSCOMPILING_EMULATOR}"
                             -DGENERATOR=$<TARGET_FILE:${name}_generator> -DHEADER=${header} -DCOMMITTED=${arg_COMMITTED}
                             -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
                     DEPENDS ${name}_generator COMMENT "Generating ${arg_HEADER}" VERBATIM)
  add_custom_target(${name}_header DEPENDS ${header})
  add_dependencies(${name} ${name}_header)
endfunction()
