// A kernel that is given as a string often stands word for word in one of the user's files.
#pragma once
#include "finding/record.h"

// Moves the frames in such a string to that file, if the finding's host stacks name it.
void literals_locate(Record *finding);
