// Takes over the CUDA runtime, or one of NVIDIA's libraries, in an object that has just been
// loaded: each of its public functions jumps to warpgrind's own or is refused by name.
#pragma once
#include "base/base.h"
#include <link.h>

// `base` is what the loader added to the file's addresses. Callers take turns.
void takeover_object(const char *path, const char *shown_name, const struct dl_phdr_info *object);
