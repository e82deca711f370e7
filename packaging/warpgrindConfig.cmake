# find_package(warpgrind) gives WARPGRIND_EXECUTABLE and
#
#   warpgrind_add_test(NAME name COMMAND target-or-program [args...]
#                      [OPTIONS options...] [WORKING_DIRECTORY folder])
#
# The test has the label "checked". It fails when the program fails, when an error is found, and
# when the check is incomplete.
get_filename_component(WARPGRIND_EXECUTABLE "${CMAKE_CURRENT_LIST_DIR}/../../../bin/warpgrind"
                       ABSOLUTE)
if(NOT TARGET warpgrind::warpgrind)
  add_executable(warpgrind::warpgrind IMPORTED GLOBAL)
  set_target_properties(warpgrind::warpgrind PROPERTIES IMPORTED_LOCATION "${WARPGRIND_EXECUTABLE}")
endif()

function(warpgrind_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "NAME;WORKING_DIRECTORY" "COMMAND;OPTIONS")
  if(NOT DEFINED arg_NAME OR NOT DEFINED arg_COMMAND OR DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Use warpgrind_add_test(NAME name COMMAND program [args...] "
                        "[OPTIONS options...] [WORKING_DIRECTORY folder])")
  endif()
  if(NOT DEFINED arg_WORKING_DIRECTORY)
    set(arg_WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  endif()
  list(POP_FRONT arg_COMMAND program)
  if(TARGET "${program}")
    set(program "$<TARGET_FILE:${program}>")
  endif()
  add_test(NAME "${arg_NAME}" WORKING_DIRECTORY "${arg_WORKING_DIRECTORY}"
           COMMAND warpgrind::warpgrind ${arg_OPTIONS} -- "${program}" ${arg_COMMAND})
  set_tests_properties("${arg_NAME}" PROPERTIES LABELS checked)
endfunction()
