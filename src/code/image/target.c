#include "code/image/target.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

bool target_runs_on(BuildTarget target, u32 arch) {
    if (target.suffix == 'a') return target.arch == arch;
    bool same_family = target.arch / 10 == arch / 10;
    return target.arch <= arch && (same_family || (target.is_ptx && !target.suffix));
}

BuildTarget target_of_ptx(const char *text, size_t size) {
    static const char directive[] = ".target";
    BuildTarget target = {.is_ptx = true};
    const char *end = text + size, *at = text;
    while ((at = memmem(at, end - at, directive, strlen(directive)))) {
        const char *line = (const char *)memrchr(text, '\n', at - text) ?: text;
        bool in_comment = memmem(line, at - line, "//", 2);
        at += strlen(directive);
        if (!in_comment) break;
    }
    if (!at || !(at = memchr(at, '_', MIN(end - at, 16)))) return target;
    for (at++; at < end && isdigit((u8)*at) && target.arch < 1000; at++)
        target.arch = 10 * target.arch + (*at - '0');
    if (at < end && (*at == 'a' || *at == 'f')) target.suffix = *at;
    return target;
}

TargetFit targets_fit(const BuildTargets *targets, u32 arch) {
    TargetFit fit = {0};
    VEC_EACH (target, targets) {
        bool runs = target_runs_on(*target, arch);
        fit.runs |= runs;
        fit.has_ptx |= target->is_ptx;
        fit.ptx_runs |= runs && target->is_ptx;
    }
    return fit;
}

char *targets_text(const BuildTargets *targets) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    VEC_EACH (target, targets)
        fprintf(out, "%s%s_%u%.1s", target == targets->items ? "" : ", ",
                target->is_ptx ? "compute" : "sm", target->arch, &target->suffix);
    fclose(out);
    return text;
}
