# Fails if a header under INCLUDE (include/pullback) includes one from a folder after its own in this list.
cmake_minimum_required(VERSION 3.20)
set(layers support kernels program primitives passes execution scopes operands trace call ops transforms control tape
           generate adapters)

file(GLOB_RECURSE headers RELATIVE ${INCLUDE} ${INCLUDE}/*.hpp)
list(FILTER headers INCLUDE REGEX /)
if(NOT headers)
  message(FATAL_ERROR "'${INCLUDE}' holds no folder of headers")
endif()

# Sets `result` to the place in the list of the folder that `path` lies in. An umbrella header counts as the last
# folder that it gathers.
function(layer_of result path)
  string(REGEX MATCH "^[a-z_]+" folder ${path})
  string(REGEX REPLACE "^(pullback|geometry)$" control folder ${folder})
  list(FIND layers ${folder} place)
  if(place EQUAL -1)
    message(FATAL_ERROR "${path}: add its folder to the list in ${CMAKE_CURRENT_FUNCTION_LIST_FILE}")
  endif()
  set(${result} ${place} PARENT_SCOPE)
endfunction()

foreach(header IN LISTS headers)
  layer_of(own ${header})
  file(STRINGS ${INCLUDE}/${header} included REGEX "^#include [<\"]pullback/")
  list(TRANSFORM included REPLACE "^#include .pullback/([^>\"]+).*" "\\1")
  foreach(other IN LISTS included)
    layer_of(theirs ${other})
    if(theirs GREATER own)
      message(SEND_ERROR "${header} includes ${other}, which lies in a later layer")
    endif()
  endforeach()
endforeach()
