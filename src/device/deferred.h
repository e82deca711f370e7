// Work that a seeded run holds back, so that later work of other streams runs first.
#pragma once
#include "device/stream.h"

bool deferred_take(Stream *stream, const Work *work); // false if it must run now
