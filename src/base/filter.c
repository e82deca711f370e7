#include "base/filter.h"

#include "base/settings.h"

#include <pthread.h>
#include <regex.h>
#include <stdatomic.h>

typedef struct Pattern {
    bool given;
    regex_t regex;
} Pattern;

static Pattern wanted, unwanted;
static _Atomic u64 launches_passed;

static void compile(Pattern *pattern, const char *text) {
    pattern->given = text && regcomp(&pattern->regex, text, REG_EXTENDED | REG_NOSUB) == 0;
}

static void compile_patterns(void) {
    compile(&wanted, settings()->kernels);
    compile(&unwanted, settings()->excluded_kernels);
}

static bool matches(const Pattern *pattern, const char *kernel) {
    return regexec(&pattern->regex, kernel, 0, NULL, 0) == 0;
}

static bool name_passes(const char *kernel) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, compile_patterns);
    return (!wanted.given || matches(&wanted, kernel)) &&
           (!unwanted.given || !matches(&unwanted, kernel));
}

static bool index_passes(u64 index) {
    u64 skip = settings()->launch_skip, count = settings()->launch_count;
    return index >= skip && (!count || index - skip < count);
}

bool filter_leaves_out(const char *kernel) {
    return !name_passes(kernel) || !index_passes(launches_passed++);
}

bool filter_would_take(const char *kernel, u64 ahead) {
    return name_passes(kernel) && index_passes(launches_passed + ahead);
}
