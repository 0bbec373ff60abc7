# A user's project, which gets pullback in the way that WAY names.
cmake_minimum_required(VERSION 3.20)
project(consumer CXX)

if(WAY STREQUAL package)
  find_package(pullback ${WANTED_VERSION} REQUIRED)
elseif(WAY STREQUAL subdirectory)
  add_subdirectory(${FROM} pullback)
else()
  include(FetchContent)
  FetchContent_Declare(pullback GIT_REPOSITORY ${FROM} GIT_TAG main)
  FetchContent_MakeAvailable(pullback)
endif()

if(GENERATES)
  pullback_generate(slope SOURCES generator/slope.cpp COMMITTED committed/slope.hpp)
  add_executable(generated generator/main.cpp)
  target_link_libraries(generated PRIVATE slope)
endif()

add_executable(consumer main.cpp slope.cpp)
target_link_libraries(consumer PRIVATE pullback::pullback)
target_compile_options(consumer PRIVATE -Wall -Wextra -Wconversion -Wshadow -Werror)
