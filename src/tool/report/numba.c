#include "tool/report/numba.h"

#include "tool/report/report.h"
#include "tool/report/source.h"
#include "tool/report/words.h"

static const struct {
    const char *cxx, *numba;
} names[] = {
    {"__syncthreads", "cuda.syncthreads"}, {"__syncwarp", "cuda.syncwarp"},
    {"__threadfence", "cuda.threadfence"}, {"atomicAdd", "cuda.atomic.add"},
    {"atomicMax", "cuda.atomic.max"},      {"blockIdx", "cuda.blockIdx"},
    {"blockDim", "cuda.blockDim"},         {"threadIdx", "cuda.threadIdx"},
};

static const char *reworded(const char *text) {
    Writer result;
    FILE *out = writer_open(&result);
    while (*text) {
        size_t i = 0;
        while (i < COUNT_OF(names) && !starts_with(text, names[i].cxx)) i++;
        if (i < COUNT_OF(names)) {
            fputs(names[i].numba, out);
            text += strlen(names[i].cxx);
        } else {
            fputc(*text++, out);
        }
    }
    return writer_close(&result);
}

// A file that also holds C++ in a string is left alone.
void numba_reword(Record *finding) {
    const char *file = finding_lead(finding)->file;
    if (finding->kind != FINDING_RACE || !file || !ends_with(file, ".py")) return;
    const char *text = source_get(file)->text;
    if (!strstr(text, "numba") || strstr(text, "__global__")) return;
    VEC_EACH (help, &finding->helps) *help = reworded(*help);
}
