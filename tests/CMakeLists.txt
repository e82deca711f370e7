# tests/unit/LAYER/NAME_test.c is a cmocka program, linked with that layer and with the other C
# files of its folder.
file(GLOB unit_tests CONFIGURE_DEPENDS unit/*/*_test.c)
foreach(source IN LISTS unit_tests)
  cmake_path(GET source STEM name)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME layer)
  if(NOT TARGET support_${layer})
    file(GLOB support CONFIGURE_DEPENDS ${folder}/*.c)
    list(FILTER support EXCLUDE REGEX "_test\\.c$")
    if(support)
      add_library(support_${layer} STATIC ${support})
      target_link_libraries(support_${layer} PUBLIC wg_${layer} cmocka)
    else()
      add_library(support_${layer} INTERFACE)
      target_link_libraries(support_${layer} INTERFACE wg_${layer} cmocka)
    endif()
  endif()
  add_executable(${layer}_${name} ${source})
  target_link_libraries(${layer}_${name} PRIVATE support_${layer})
  add_test(NAME ${layer}_${name} COMMAND ${layer}_${name}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endforeach()

# The random traces run against a shadow that asserts its invariants, whatever the build type.
target_sources(support_check PRIVATE ${PROJECT_SOURCE_DIR}/src/check/race/race.c
                                     ${PROJECT_SOURCE_DIR}/src/check/race/scatter.c)
target_compile_options(support_check PRIVATE -UNDEBUG)

add_library(stand_in SHARED gpu/stand_in.c)
warpgrind_as_driver(stand_in)
set_target_properties(stand_in PROPERTIES OUTPUT_NAME warpgrind-stand-in)

add_executable(rewrite gpu/rewrite.c)
target_link_libraries(rewrite PRIVATE wg_instrument)
add_executable(instructions_page programs/instructions/page.c)
target_link_libraries(instructions_page PRIVATE wg_code)

# A .cu file under programs/ that has scenarios is a test, and so is each test_*.py.
# The glob makes the next build notice a new environment.
file(GLOB python CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/.tools/python/bin/python3)
if(NOT python)
  set(python python3)
endif()
file(GLOB_RECURSE end_to_end CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     programs/*.cu test_*.py)
foreach(path IN LISTS end_to_end)
  string(REGEX REPLACE "^programs/|test_|\\.[a-z]+$" "" name ${path})
  if(path MATCHES "\\.py$")
    set(runner -m pytest -q)
  else()
    file(STRINGS ${path} scenarios REGEX "^(BUG\\(|OK\\(|// bug:|// ok:)")
    if(NOT scenarios)
      continue()
    endif()
    set(runner scenarios.py)
    string(APPEND name .cu)
  endif()
  add_test(NAME ${name} COMMAND ${python} ${runner} ${path}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  # A file whose tests were all skipped is listed as skipped, not as passed.
  set_tests_properties(${name} PROPERTIES ENVIRONMENT WARPGRIND_BUILD=${PROJECT_BINARY_DIR}
                       LABELS end-to-end TIMEOUT 600
                       SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in ")
endforeach()
add_subdirectory(fuzz)
