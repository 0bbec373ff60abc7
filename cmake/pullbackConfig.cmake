# What find_package(pullback) runs. It defines the target pullback::pullback and the function pullback_generate.
include("${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake")
if(pullback_missing)
  set(pullback_FOUND FALSE)
  set(pullback_NOT_FOUND_MESSAGE "pullback needs ${pullback_missing}")
  return()
endif()
include("${CMAKE_CURRENT_LIST_DIR}/pullbackTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/generate.cmake")
