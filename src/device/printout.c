#include "device/printout.h"

#include "base/text.h"
#include "check/words.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_BYTES = 8 << 20, MOST_QUOTED = 80 };
#define DRIVER_LOOKS_SECONDS 0.1 // an H100's driver also looks for output about this often

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *text;
static _Atomic size_t used;
static size_t capacity;
static LaunchInfo first_launch;
static double last_added;

static void forget_in_child(void) {
    pthread_mutex_init(&lock, NULL);
    used = 0;
}
__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, forget_in_child);
}

void printout_flush(void) {
    if (!used) return;
    pthread_mutex_lock(&lock);
    fwrite(text, 1, used, stdout);
    fflush(stdout);
    used = 0;
    pthread_mutex_unlock(&lock);
}

void printout_add(const LaunchInfo *launch, const char *more, size_t size) {
    if (used + size > MOST_BYTES) printout_flush();
    pthread_mutex_lock(&lock);
    if (!used) first_launch = *launch;
    if (used + size >= capacity) text = xrealloc(text, capacity = 2 * (used + size) + 1);
    memcpy(text + used, more, size);
    used += size;
    text[used] = '\0';
    last_added = seconds_now();
    pthread_mutex_unlock(&lock);
}

void printout_at_exit(void) {
    if (!used) return;
    Finding *finding = finding_new(FINDING_API_ERROR, SEVERITY_NOTE,
                                   "the program ends without waiting for what " MARK_SYMBOL
                                   " prints, so on a GPU that output may never appear",
                                   first_launch.kernel);
    finding_at_launch(finding, &first_launch);
    finding_note(finding, "it is %s, and begins \"%.*s\"", words_count(used, "byte").text,
                 (int)MIN(strcspn(text, "\n"), MOST_QUOTED), text);
    finding_help(finding, "call cudaDeviceSynchronize() after the launch");
    finding_send(finding, hash_mix(FINDING_API_ERROR, hash_text("printf")), 1);
    if (seconds_now() - last_added > DRIVER_LOOKS_SECONDS) printout_flush();
}
