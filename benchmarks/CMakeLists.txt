# Each workloads/NAME.cpp is the program NAME_workload. `./dev bench` chooses the flags, and runs them.
find_package(benchmark CONFIG REQUIRED)
include_directories(.)
link_libraries(pullback::pullback)
# At -O3 GCC warns inside its own vector intrinsics, differently for each instruction set.
set(tolerance -Wno-error -Wno-uninitialized $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

add_library(harness STATIC harness/main.cpp harness/twins.cpp)
target_link_libraries(harness PUBLIC benchmark::benchmark)

find_sources(sources workloads/*.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM stem)
  add_program(${stem}_workload ${source} ${source})
  if(TARGET ${stem}_workload)
    target_link_libraries(${stem}_workload PRIVATE harness)
    set_property(SOURCE ${source} APPEND PROPERTY COMPILE_OPTIONS ${tolerance})
  endif()
endforeach()

# The driver builds these itself. They are named here for clang-tidy, which cannot see the peers from conda-forge.
find_need(ceres)
if(TARGET need_ceres)
  file(GLOB driver_sources CONFIGURE_DEPENDS compile/*.cpp peers/ceres.cpp peers/export_inputs.cpp)
  add_library(driver_sources OBJECT EXCLUDE_FROM_ALL ${driver_sources})
  target_link_libraries(driver_sources PRIVATE need_ceres)
  target_compile_definitions(driver_sources PRIVATE PULLBACK_WDBC_CSV="")
endif()
