cmake_minimum_required(VERSION 3.20)
project(warpgrind VERSION 0.1.0 LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(WARPGRIND_WERROR "Treat compiler warnings as errors" OFF)
# Kernels' results must not depend on whether the host compiler fuses a multiply and an add.
add_compile_options(-Wall -Wextra -ffp-contract=off -fno-math-errno -fno-strict-aliasing
                    -ftls-model=initial-exec
                    $<$<BOOL:${WARPGRIND_WERROR}>:-Werror>)
add_compile_definitions(_GNU_SOURCE)
include_directories(src)

include(cmake/layers.cmake)

warpgrind_layer(base)
warpgrind_layer(finding base)
warpgrind_layer(memory finding)
warpgrind_layer(code memory)
# These are linked in and hidden, since the checked program may have other versions of them.
target_link_libraries(wg_code PUBLIC libzstd.a liblz4.a)
target_link_options(wg_code PUBLIC -Wl,--exclude-libs,libzstd.a:liblz4.a)
warpgrind_layer(check code)
warpgrind_layer(device check)
warpgrind_layer(engine/cpu device)
warpgrind_layer(engine/replay cpu)
warpgrind_layer(engine/gpu/instrument check)
set(instrument ${PROJECT_SOURCE_DIR}/src/engine/gpu/instrument)
set_source_files_properties(${instrument}/kernel.c PROPERTIES
                            COMPILE_DEFINITIONS WARPGRIND_INSTRUMENT="${instrument}"
                            OBJECT_DEPENDS "${instrument}/routines.ptx;${instrument}/maps.ptx")
warpgrind_layer(cuda/common device)
warpgrind_layer(cuda/runtime common)
warpgrind_layer(cuda/driver common)
warpgrind_layer(cuda/libraries common)
warpgrind_layer(cuda/tensors device)

# The library that the launcher preloads. It also answers to the driver's name.
add_library(in_process OBJECT src/host/wrap.c src/host/python.c src/host/faults.c
                              src/host/machine.c src/host/signals.c src/host/tripwire.c
                              src/host/patch.c src/host/test_frameworks.c)
add_library(as_driver OBJECT src/host/preload.c src/host/takeover.c src/host/stripped.c)
function(warpgrind_as_driver target)
  target_link_libraries(${target} PRIVATE as_driver in_process
                        -Wl,--whole-archive wg_tensors wg_libraries wg_driver wg_runtime wg_common
                        -Wl,--no-whole-archive wg_cpu ${CMAKE_DL_LIBS})
  target_link_options(${target} PRIVATE -Wl,-soname,libcuda.so.1 -Wl,-Bsymbolic -Wl,--no-undefined)
  set_target_properties(${target} PROPERTIES NO_SONAME ON)
endfunction()
add_library(preload SHARED src/host/children.c src/host/libc_calls.c src/host/watched_calls.c
                           src/host/heap_calls.c src/host/offload_calls.c
                           src/host/python_start.c src/host/ctest.c)
warpgrind_as_driver(preload)
# A program may bring its own forms of these, as the sanitizers do, and the library must use those.
foreach(name malloc calloc realloc free aligned_alloc pthread_create)
  target_link_options(preload PRIVATE -Wl,--export-dynamic-symbol=${name})
endforeach()
set_target_properties(preload PROPERTIES OUTPUT_NAME warpgrind LIBRARY_OUTPUT_DIRECTORY lib/warpgrind)

# The program that runs a saved launch, and makes one smaller.
file(GLOB replayer_sources CONFIGURE_DEPENDS src/host/replayer/*.c)
add_executable(replayer ${replayer_sources})
target_link_libraries(replayer PRIVATE wg_replay)
set_target_properties(replayer PROPERTIES OUTPUT_NAME warpgrind-replay
                      RUNTIME_OUTPUT_DIRECTORY lib/warpgrind)

# The GPU engine, and the library in front of it that stands in for the driver.
file(GLOB gpu_sources CONFIGURE_DEPENDS src/engine/gpu/batch/*.c src/cuda/intercept/*.c)
foreach(name general symmetric triangular vector) # the calls of cuBLAS that it follows
  list(APPEND gpu_sources src/cuda/libraries/cublas/${name}.c)
endforeach()
add_library(gpu SHARED ${gpu_sources} src/host/library_wraps.c src/host/children.c src/host/gpu_objects.c
                       src/host/runtime_calls.c src/host/detour.c src/host/stripped.c
                       src/host/watched_calls.c src/host/heap_calls.c
                       src/host/python_start.c src/host/ctest.c src/cuda/libraries/nvtx.c
                       src/cuda/libraries/nvtx_names.c src/cuda/libraries/kokkos.c)
target_link_libraries(gpu PRIVATE in_process -Wl,--whole-archive wg_driver wg_common -Wl,--no-whole-archive
                      wg_libraries wg_cpu wg_instrument ${CMAKE_DL_LIBS})
target_link_options(gpu PRIVATE -Wl,--no-undefined
                    -Wl,--version-script=${PROJECT_SOURCE_DIR}/src/cuda/intercept/exports.map)
add_library(forward SHARED src/host/forward.c src/host/libc_calls.c)
target_link_libraries(forward PRIVATE gpu)
target_link_options(forward PRIVATE -Wl,-soname,libcuda.so.1)
set_target_properties(gpu PROPERTIES OUTPUT_NAME warpgrind-gpu LIBRARY_OUTPUT_DIRECTORY lib/warpgrind)
set_target_properties(forward PROPERTIES OUTPUT_NAME warpgrind-forward NO_SONAME ON
                      LIBRARY_OUTPUT_DIRECTORY lib/warpgrind
                      BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)

warpgrind_layer(tool/report finding)
target_link_libraries(wg_report PUBLIC dw elf jansson expat stdc++)
target_compile_definitions(wg_report PUBLIC WARPGRIND_VERSION="${PROJECT_VERSION}")
set(page_css ${PROJECT_SOURCE_DIR}/src/tool/report/page.css)
set_source_files_properties(src/tool/report/html.c PROPERTIES OBJECT_DEPENDS ${page_css}
                            COMPILE_DEFINITIONS WARPGRIND_PAGE_CSS="${page_css}")

warpgrind_layer(tool/debug report)
target_link_libraries(wg_debug PUBLIC ${CMAKE_DL_LIBS})
add_library(line_editor MODULE src/tool/line_editor/line_editor.c)
target_link_libraries(line_editor PRIVATE edit)
set_target_properties(line_editor PROPERTIES OUTPUT_NAME warpgrind-line-editor
                      LIBRARY_OUTPUT_DIRECTORY lib/warpgrind)

file(GLOB launcher_sources CONFIGURE_DEPENDS src/tool/cli/*.c)
add_executable(warpgrind ${launcher_sources})
target_link_libraries(warpgrind PRIVATE wg_debug)
set_target_properties(warpgrind PROPERTIES RUNTIME_OUTPUT_DIRECTORY bin)

include(cmake/python.cmake)
include(cmake/install.cmake)

enable_testing()
add_subdirectory(tests)
