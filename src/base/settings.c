// Both ends of the environment variables that carry the settings.
#include "base/settings.h"

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static Settings current;

// A container often sees all of its host's cores but may use only a few.
static u32 cores_in_quota(void) {
    char text[64] = "";
    FILE *file = fopen("/sys/fs/cgroup/cpu.max", "re");
    if (!file) return UINT32_MAX;
    char *rest = fgets(text, sizeof text, file);
    fclose(file);
    u64 quota = strtoull(text, &rest, 10), period = strtoull(rest, NULL, 10);
    return quota && period ? (u32)((quota + period - 1) / period) : UINT32_MAX;
}

static u32 usable_cores(void) {
    cpu_set_t set;
    u32 cores = sched_getaffinity(0, sizeof set, &set) == 0 ? (u32)CPU_COUNT(&set) : 1;
    u32 quota = cores_in_quota();
    return MIN(cores, quota);
}

Settings settings_default(void) {
    return (Settings){
        .checks = CHECKS_DEFAULT, .threads = usable_cores(), .device_count = 1, .fix_seconds = 10};
}

static u64 get_number(const char *name, u64 otherwise) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

// Copied, because the program may change its environment later.
static const char *get_text(const char *name, const char *otherwise) {
    const char *text = getenv(name);
    return text ? xformat("%s", text) : otherwise;
}

static void read_environment(void) {
    Settings usual = settings_default();
    u32 threads = (u32)get_number("WARPGRIND_THREADS", 0);
    current = (Settings){
        .checks = (u32)get_number("WARPGRIND_CHECKS", usual.checks),
        .threads = threads ? threads : usual.threads,
        .device = get_text("WARPGRIND_DEVICE", NULL),
        .device_count = (u32)get_number("WARPGRIND_DEVICES", usual.device_count),
        .seeded = getenv("WARPGRIND_SEED") != NULL,
        .seed = get_number("WARPGRIND_SEED", 0),
        .perf = get_number("WARPGRIND_PERF", 0),
        .fix_seconds = (u32)get_number("WARPGRIND_FIX_SECONDS", usual.fix_seconds),
        .simd = (Simd)get_number("WARPGRIND_SIMD", SIMD_BEST),
        .plain_paths = get_number("WARPGRIND_PLAIN_PATHS", 0),
        .driver = get_text("WARPGRIND_DRIVER", NULL),
        .compare = get_number("WARPGRIND_COMPARE", 0),
        .kernels = get_text("WARPGRIND_KERNELS", NULL),
        .excluded_kernels = get_text("WARPGRIND_EXCLUDED_KERNELS", NULL),
        .launch_skip = get_number("WARPGRIND_LAUNCH_SKIP", 0),
        .launch_count = get_number("WARPGRIND_LAUNCH_COUNT", 0),
        .blocks = get_number("WARPGRIND_BLOCKS", 0),
        .fail_fast = get_number("WARPGRIND_FAIL_FAST", 0),
        .debugging = get_number("WARPGRIND_DEBUGGING", 0),
        .coverage = get_number("WARPGRIND_COVERAGE", 0),
        .record_folder = get_text("WARPGRIND_RECORDS", NULL),
        .draft_folder = get_text("WARPGRIND_DRAFTS", NULL),
    };
}

Settings *settings(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_environment);
    return &current;
}

static void put_text(const char *name, const char *text) {
    if (text)
        setenv(name, text, 1);
    else
        unsetenv(name);
}

static void put_number(const char *name, u64 value) {
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, value);
    put_text(name, text);
}

void settings_export(const Settings *chosen) {
    put_number("WARPGRIND_CHECKS", chosen->checks);
    put_number("WARPGRIND_THREADS", chosen->threads);
    put_text("WARPGRIND_DEVICE", chosen->device);
    put_number("WARPGRIND_DEVICES", chosen->device_count);
    put_number("WARPGRIND_SEED", chosen->seed);
    if (!chosen->seeded) put_text("WARPGRIND_SEED", NULL);
    put_number("WARPGRIND_PERF", chosen->perf);
    put_number("WARPGRIND_FIX_SECONDS", chosen->fix_seconds);
    put_number("WARPGRIND_SIMD", chosen->simd);
    put_number("WARPGRIND_PLAIN_PATHS", chosen->plain_paths);
    put_text("WARPGRIND_DRIVER", chosen->driver);
    put_number("WARPGRIND_COMPARE", chosen->compare);
    put_text("WARPGRIND_KERNELS", chosen->kernels);
    put_text("WARPGRIND_EXCLUDED_KERNELS", chosen->excluded_kernels);
    put_number("WARPGRIND_LAUNCH_SKIP", chosen->launch_skip);
    put_number("WARPGRIND_LAUNCH_COUNT", chosen->launch_count);
    put_number("WARPGRIND_BLOCKS", chosen->blocks);
    put_number("WARPGRIND_FAIL_FAST", chosen->fail_fast);
    put_number("WARPGRIND_DEBUGGING", chosen->debugging);
    put_number("WARPGRIND_COVERAGE", chosen->coverage);
    put_text("WARPGRIND_RECORDS", chosen->record_folder);
    put_text("WARPGRIND_DRAFTS", chosen->draft_folder);
}
