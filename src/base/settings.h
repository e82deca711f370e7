// The options that reach the checked process. The launcher passes them in the environment.
#pragma once
#include "base/base.h"

// For ASAN_OPTIONS. AddressSanitizer otherwise insists on being loaded before warpgrind.
#define ASAN_ANY_ORDER "verify_asan_link_order=0"

typedef enum Check {
    CHECK_MEMORY = 1 << 0,
    CHECK_INIT = 1 << 1,
    CHECK_RACE = 1 << 2,
    CHECK_SYNC = 1 << 3,
    CHECK_API = 1 << 4,
    CHECK_LEAK = 1 << 5,
    CHECK_NUMERIC = 1 << 6,
} Check;

enum {
    CHECKS_DEFAULT = CHECK_MEMORY | CHECK_INIT | CHECK_RACE | CHECK_SYNC | CHECK_API | CHECK_NUMERIC
};

typedef enum Simd { SIMD_BEST, SIMD_PORTABLE, SIMD_AVX2, SIMD_AVX512 } Simd;

typedef struct Settings {
    u32 checks;         // of Check
    u32 threads;        // at least 1
    const char *device; // the name of a card; NULL to take one that can run the code
    u32 device_count;
    bool seeded;
    u64 seed;
    bool perf;
    u32 fix_seconds; // of processor time, for trying fixes in each process
    Simd simd;
    bool plain_paths; // no fast path anywhere: the oracle that fast paths are tested against

    const char *driver; // on the GPU engine, the path of NVIDIA's libcuda; else NULL
    bool compare;

    // Which launches are checked; see base/filter.h.
    const char *kernels, *excluded_kernels; // extended regular expressions, or NULL
    u64 launch_skip, launch_count;          // a count of 0 is all
    u64 blocks;                             // how many of each launch's to run; 0 is all
    bool fail_fast;
    bool coverage;  // count the lines and branches that run
    bool debugging; // the launcher steers each launch; see finding/debug_wire.h

    const char *record_folder; // where findings go; NULL without a launcher
    const char *draft_folder;  // where launches are saved for --reproducer; else NULL
} Settings;

// Read from the environment on first use. Unit tests may change the result.
Settings *settings(void);

Settings settings_default(void);
void settings_export(const Settings *chosen); // into this process's environment
