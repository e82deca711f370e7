# cmake -S . -B build && cmake --build build && cd build
# ctest -L checked               tests that fail when warpgrind finds an error
# ctest -L plain -T memcheck     plain tests under CTest's own memory check
# warpgrind --junit=tests.xml --coverage=device.info ctest -L unit    those in GoogleTest
cmake_minimum_required(VERSION 3.20)
set(CMAKE_CUDA_ARCHITECTURES 75 CACHE STRING "Without -real, so that the programs hold PTX")
project(sample LANGUAGES CXX CUDA)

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
  set_tests_properties(${name} PROPERTIES LABELS plain)
  warpgrind_add_test(NAME ${name}_checked COMMAND ${name} OPTIONS --timeout=60)
endforeach()

find_package(GTest)
if(GTest_FOUND)
  include(GoogleTest)
  add_executable(clamp_test clamp_test.cu)
  target_link_libraries(clamp_test PRIVATE GTest::gtest_main)
  gtest_discover_tests(clamp_test PROPERTIES LABELS unit)
endif()
