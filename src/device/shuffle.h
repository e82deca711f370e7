// The choices that --seed makes among streams and among a graph's nodes.
#pragma once
#include "base/settings.h"

// Below `count`; always 0 without a seed.
u64 shuffle_pick(u64 count);
