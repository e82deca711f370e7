# Installation and packages. The launcher finds its library by a relative path, so an installed
# tree may be moved.
include(CMakePackageConfigHelpers)

set(manual ${PROJECT_BINARY_DIR}/warpgrind.1)
add_custom_command(
  OUTPUT ${manual} DEPENDS warpgrind packaging/warpgrind.1.in cmake/manual.cmake VERBATIM
  COMMAND ${CMAKE_COMMAND} -DLAUNCHER=$<TARGET_FILE:warpgrind> -DOUTPUT=${manual}
          -DTEMPLATE=${PROJECT_SOURCE_DIR}/packaging/warpgrind.1.in
          -DPROJECT_VERSION=${PROJECT_VERSION} -P ${PROJECT_SOURCE_DIR}/cmake/manual.cmake)
# VS Code's packages are zip files.
set(vsix ${PROJECT_BINARY_DIR}/share/warpgrind/warpgrind.vsix)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/warpgrind)
add_custom_command(
  OUTPUT ${vsix} DEPENDS editors/vscode/extension/package.json editors/vscode/extension/extension.js
  COMMAND ${CMAKE_COMMAND} -E tar cf ${vsix} --format=zip extension
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/editors/vscode VERBATIM)
add_custom_target(product ALL DEPENDS ${manual} ${vsix} preload forward line_editor replayer)
write_basic_package_version_file(warpgrindConfigVersion.cmake COMPATIBILITY SameMajorVersion)

# A wheel brings libraries with it.
set_target_properties(warpgrind PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                      INSTALL_RPATH $ORIGIN/../lib/warpgrind/bundled)
set_target_properties(preload gpu line_editor PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                      INSTALL_RPATH $ORIGIN/bundled)

install(TARGETS warpgrind DESTINATION bin)
install(PROGRAMS tools/warpgrind-install-nvcc DESTINATION bin)
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/warpgrind DESTINATION lib USE_SOURCE_PERMISSIONS
        PATTERN __pycache__ EXCLUDE)
install(FILES packaging/warpgrindConfig.cmake ${PROJECT_BINARY_DIR}/warpgrindConfigVersion.cmake
        DESTINATION lib/cmake/warpgrind)
install(FILES ${manual} DESTINATION share/man/man1)
install(FILES packaging/completion.bash DESTINATION share/bash-completion/completions
        RENAME warpgrind)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/warpgrind)
install(FILES ${vsix} editors/neovim/warpgrind.lua DESTINATION share/warpgrind)
install(DIRECTORY docs examples DESTINATION share/doc/warpgrind PATTERN build EXCLUDE)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The warpgrind authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "CUDA correctness checker that needs no GPU")
set(CPACK_PACKAGE_DESCRIPTION "Runs a CUDA program on the CPU and reports bad memory accesses,
uninitialised values, races, divergent barriers and failed launches.")
set(CPACK_PACKAGE_FILE_NAME warpgrind-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "g++, python3-venv")
include(CPack)
