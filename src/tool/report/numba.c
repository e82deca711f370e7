#include "tool/report/numba.h"

#include "tool/report/report.h"
#include "tool/report/source.h"
#include "tool/report/words.h"

static const Rewording names[] = {
    {"__syncthreads", "cuda.syncthreads"},
    {"__syncwarp", "cuda.syncwarp"},
    {"__threadfence", "cuda.threadfence"},
    {"atomicAdd", "cuda.atomic.add"},
    {"atomicMax", "cuda.atomic.max"},
    {"blockIdx", "cuda.blockIdx"},
    {"blockDim", "cuda.blockDim"},
    {"threadIdx", "cuda.threadIdx"},
    {0},
};

// A file that also holds C++ in a string is left alone.
void numba_reword(Record *finding) {
    const char *file = finding_lead(finding)->file;
    if (finding->kind != FINDING_RACE || !file || !ends_with(file, ".py")) return;
    const char *text = source_get(file)->text;
    if (!strstr(text, "numba") || strstr(text, "__global__")) return;
    VEC_EACH (help, &finding->helps) *help = reworded(*help, names);
}
