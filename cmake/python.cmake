# Copies the Python package beside the library, which imports it from there.
file(GLOB_RECURSE python_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} python/*.py)
foreach(source IN LISTS python_sources)
  configure_file(${source} lib/warpgrind/${source} COPYONLY)
endforeach()
