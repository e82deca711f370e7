// A line of which each element was stored by one thread, from evenly spaced warps in rising order:
// the results of a row of blocks. It needs no table until anything else touches the line. Private
// to this layer.
#pragma once
#include "check/race/table.h"

// For a line that has a ladder, or else entries: adds a store of a word or more at that byte, if
// that is the next rung.
bool ladder_climb(Line *line, Imprint imprint, u32 at);
// Gives the line a table in its place. The caller holds its lock.
void ladder_release(const Shadow *shadow, Line *line, WarpOrder *running);
