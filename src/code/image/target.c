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

u32 target_rank(BuildTarget target) {
    return 3 * target.arch + 1 + (target.suffix == 'a' ? 2 : target.suffix == 'f');
}

TargetFit targets_fit(const BuildTargets *targets, u32 arch) {
    u32 best[2] = {0}; // of machine code, and of PTX
    TargetFit fit = {0};
    VEC_EACH (target, targets) {
        fit.has_ptx |= target->is_ptx;
        if (target_runs_on(*target, arch))
            best[target->is_ptx] = MAX(best[target->is_ptx], target_rank(*target));
    }
    fit.runs = best[0] || best[1];
    fit.ptx_runs = best[1] && best[1] >= best[0];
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
