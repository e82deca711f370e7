// Leaves in a reproducer only the code that it needs, under names that others may see.
#pragma once
#include "finding/reproducer/reproducer.h"

// It may be done again, to drop functions that are no longer listed, or to hide the names.
bool publish_code(Reproducer *saved, bool hides_names, Error *error);
// Drops the places that nothing refers to, and all that only a draft has.
void publish_drop_unused(Reproducer *saved);
