# cmake -S . -B build && cmake --build build && cd build
# ctest -L checked               tests that fail when warpgrind finds an error
# ctest -LE checked -T memcheck  plain tests under CTest's own memory check
cmake_minimum_required(VERSION 3.20)
set(CMAKE_CUDA_ARCHITECTURES 75 CACHE STRING "Without -real, so that the programs hold PTX")
project(sample LANGUAGES CUDA)

find_package(warpgrind REQUIRED)
set(MEMORYCHECK_TYPE CudaSanitizer)
set(MEMORYCHECK_COMMAND ${WARPGRIND_EXECUTABLE} CACHE FILEPATH "")
set(MEMORYCHECK_COMMAND_OPTIONS "--tool memcheck --checks=all") # every tool in one pass
include(CTest)

option(FIXED "Build the examples without their faults" OFF)
add_compile_options(-g -lineinfo $<$<BOOL:${FIXED}>:-DFIXED>)

foreach(name stencil mirror sum xor)
  add_executable(${name} ../${name}.cu)
  add_test(NAME ${name} COMMAND ${name})
  warpgrind_add_test(NAME ${name}_checked COMMAND ${name} OPTIONS --timeout=60)
endforeach()
