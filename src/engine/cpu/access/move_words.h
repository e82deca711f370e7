// Moves the whole words of many lanes at once, with their shadows, for the general path.
#pragma once
#include "engine/cpu/access/job.h"

// Returns the lanes that are left to be moved one by one, which come after those that it has moved.
u32 move_words(Job *job, u32 lanes);
