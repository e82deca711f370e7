// --debug: the console behind a prompt. It reads standard input, and writes to standard error.
#pragma once
#include "tool/debug/debuggee.h"

bool terminal_debug(Debuggee *debuggee, Error *error); // false if the program cannot be prepared
