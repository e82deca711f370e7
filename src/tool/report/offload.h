// Words the findings of GCC's OpenMP and OpenACC regions in the terms of those languages.
#pragma once
#include "finding/record.h"

// After the marks have been filled. False if the source shows that it is no fault.
bool offload_reword(Record *finding);
