// Strings and places that outlive their module. Equal ones are stored once, so loading a module
// again costs nothing more. Thread-safe.
#pragma once
#include "base/place.h"
#include "code/ptx/names.h"

const char *lasting_text(Substring text);
const Place *lasting_place(Place place); // whose strings and caller are lasting already
