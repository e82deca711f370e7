// Turns the raw frames of a location into the user's terms.
#pragma once
#include "finding/record.h"

// Looks host addresses up in debug information, demangles names, drops the frames of warpgrind and
// of the compiler's launch stubs, and picks the lead.
void stack_resolve(Location *location);
