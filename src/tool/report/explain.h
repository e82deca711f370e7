// Adds to a finding what only the source and the debug information can tell.
#pragma once
#include "finding/record.h"

// Names its access, writes its values as notes, and fills in its marks. Its stacks are resolved
// already. False if it was a question whose answer is no.
bool explain_finding(Record *finding);
