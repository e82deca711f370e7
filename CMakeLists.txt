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
warpgrind_layer(ptx base)
warpgrind_layer(image base)
target_link_libraries(wg_image PUBLIC zstd lz4)
warpgrind_layer(memory finding)
warpgrind_layer(module ptx memory)
warpgrind_layer(ir module)
warpgrind_layer(check memory)
warpgrind_layer(race check)
warpgrind_layer(engine check module)
warpgrind_layer(cpu ir engine race)
warpgrind_layer(screen check module)
set(screen ${PROJECT_SOURCE_DIR}/src/screen)
set_source_files_properties(src/screen/twin.c PROPERTIES COMPILE_DEFINITIONS WARPGRIND_SCREEN="${screen}"
                            OBJECT_DEPENDS "${screen}/routines.ptx;${screen}/maps.ptx")

warpgrind_layer(api engine image)
warpgrind_layer(runtime api)
warpgrind_layer(driver runtime)
warpgrind_layer(library driver)
warpgrind_layer(script ptx finding)

# The library that the launcher preloads. It also answers to the driver's name.
file(GLOB preload_sources CONFIGURE_DEPENDS src/preload/*.c)
add_library(preload SHARED ${preload_sources})
target_link_libraries(preload PRIVATE -Wl,--whole-archive wg_library wg_driver wg_runtime
                      -Wl,--no-whole-archive wg_api wg_cpu wg_script ${CMAKE_DL_LIBS})
target_link_options(preload PRIVATE -Wl,-soname,libcuda.so.1 -Wl,-Bsymbolic -Wl,--no-undefined)
set_target_properties(preload PROPERTIES OUTPUT_NAME warpgrind NO_SONAME ON
                      LIBRARY_OUTPUT_DIRECTORY lib/warpgrind)

# The GPU engine, and the library in front of it that stands in for the driver.
file(GLOB gpu_sources CONFIGURE_DEPENDS src/gpu/*.c)
add_library(gpu SHARED ${gpu_sources} src/preload/wrap.c src/library/nvtx.c)
target_link_libraries(gpu PRIVATE -Wl,--whole-archive wg_driver wg_runtime -Wl,--no-whole-archive
                      wg_library wg_api wg_cpu wg_screen wg_script ${CMAKE_DL_LIBS})
target_link_options(gpu PRIVATE -Wl,--no-undefined
                    -Wl,--version-script=${PROJECT_SOURCE_DIR}/src/gpu/exports.map)
add_library(forward SHARED src/forward/forward.c)
target_link_libraries(forward PRIVATE gpu)
target_link_options(forward PRIVATE -Wl,-soname,libcuda.so.1)
set_target_properties(gpu PROPERTIES OUTPUT_NAME warpgrind-gpu LIBRARY_OUTPUT_DIRECTORY lib/warpgrind)
set_target_properties(forward PROPERTIES OUTPUT_NAME warpgrind-forward NO_SONAME ON
                      LIBRARY_OUTPUT_DIRECTORY lib/warpgrind
                      BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)

warpgrind_layer(report finding)
target_link_libraries(wg_report PUBLIC dw elf jansson expat stdc++)
target_compile_definitions(wg_report PUBLIC WARPGRIND_VERSION="${PROJECT_VERSION}")
set(page_css ${PROJECT_SOURCE_DIR}/src/report/page.css)
set_source_files_properties(src/report/html.c PROPERTIES OBJECT_DEPENDS ${page_css}
                            COMPILE_DEFINITIONS WARPGRIND_PAGE_CSS="${page_css}")

file(GLOB launcher_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(warpgrind ${launcher_sources} src/engine/profile.c)
target_link_libraries(warpgrind PRIVATE wg_report)
set_target_properties(warpgrind PROPERTIES RUNTIME_OUTPUT_DIRECTORY bin)

include(cmake/install.cmake)

enable_testing()
add_subdirectory(tests)
