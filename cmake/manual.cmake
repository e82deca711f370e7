# cmake -P script: fills the man page's list of options from the launcher's --help.
execute_process(COMMAND ${LAUNCHER} --help OUTPUT_VARIABLE help COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE ".*\nOptions:(.*)\n\nExit status.*" "\\1" OPTIONS "${help}")
string(REGEX REPLACE "\n  (--[^ \n]+)[ \n]+" "\n.TP\n.B \\1\n" OPTIONS "${OPTIONS}")
string(REPLACE "-" "\\-" OPTIONS "${OPTIONS}")
string(STRIP "${OPTIONS}" OPTIONS)
configure_file(${TEMPLATE} ${OUTPUT} @ONLY)
file(TOUCH ${OUTPUT})
