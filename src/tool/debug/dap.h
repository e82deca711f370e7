// --dap: the session behind the Debug Adapter Protocol, on standard input and output.
#pragma once
#include "tool/debug/debuggee.h"

bool dap_serve(Debuggee *debuggee, Error *error); // false if the client breaks the protocol
