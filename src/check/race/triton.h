// Conflicts that Triton's compiler makes on purpose, inside one block. Private to this layer.
#pragma once
#include "check/race/report.h"

bool triton_excuses(const Race *race);
