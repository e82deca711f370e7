// Compiles FILE.cu with nvcc.
#include "base/card.h"
#include "tool/cli/paths.h"
#include "tool/cli/process.h"
#include "tool/cli/program.h"
#include "tool/report/words.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <wordexp.h>

typedef VEC(char *) Words;

static char *find_nvcc(Error *error) {
    const char *chosen = getenv("NVCC");
    char *nvcc = path_search(chosen && *chosen ? chosen : "nvcc");
    if (!nvcc && chosen && *chosen)
        return error_set(error, "NVCC is '%s', and there is no such program", chosen), NULL;
    // Where make links one, where warpgrind-install-nvcc puts one, and NVIDIA's usual place.
    const char *data = getenv("XDG_DATA_HOME");
    if (!data || !*data) data = xformat("%s/.local/share", getenv("HOME") ?: "");
    if (!nvcc) nvcc = path_beside_launcher("../cuda/bin/nvcc");
    if (!nvcc) nvcc = path_search(xformat("%s/warpgrind/cuda/bin/nvcc", data));
    if (!nvcc) nvcc = path_search("/usr/local/cuda/bin/nvcc");
    if (!nvcc)
        error_set(error,
                  "a .cu file needs NVIDIA's compiler, and nvcc is not on the PATH; run "
                  "warpgrind-install-nvcc (in a checkout, make demo), or set NVCC to where it is");
    return nvcc;
}

// nvcc hands file names to a shell, between double quotes.
static bool is_fit_for_nvcc(const char *source, Error *error) {
    char head[2];
    read_head(source, head, sizeof head);
    const char *whole = realpath(source, NULL), *special = "\"$`\\\n";
    const char *bad = strpbrk(source, special) ?: strpbrk(whole ?: "", special);
    if (access(source, R_OK)) return error_set(error, "cannot read %s: %m", source);
    if (bad)
        return error_set(error, "nvcc cannot compile a file whose path holds '%c'; rename %s", *bad,
                         whole);
    if (!memcmp(head, "\xff\xfe", 2) || !memcmp(head, "\xfe\xff", 2) || !head[0] != !head[1])
        return error_set(
            error, "%s is saved as UTF-16 or UTF-32, which nvcc cannot read; save it as UTF-8",
            source);
    return true;
}

static bool add_user_flags(Words *words, const Options *options, u32 arch, Error *error) {
    const char *flags = options->nvcc_flags;
    wordexp_t split = {0};
    if (flags && wordexp(flags, &split, WRDE_NOCMD))
        return error_set(
            error,
            "--nvcc-flags has an open quote, or one of | & ; < > ( ) { } ` outside quotes:%s",
            flags);
    bool has_arch = false, has_debug = false;
    for (size_t i = 0; i < split.we_wordc; i++) {
        const char *flag = split.we_wordv[i];
        has_debug |= same_text(flag, "-G") || same_text(flag, "--device-debug");
        has_arch |= starts_with(flag, "-arch") || starts_with(flag, "-gencode") ||
                    starts_with(flag, "--gpu-arch") || starts_with(flag, "--generate-code");
        VEC_PUSH(words, split.we_wordv[i]);
    }
    if (!has_debug) VEC_PUSH(words, options->settings.debugging ? "-G" : "-lineinfo");
    if (!has_arch) VEC_PUSH(words, xformat("-arch=sm_%u", arch));
    return true;
}

const char *program_compile(const Options *options, Error *error) {
    const char *source = options->command[0], *name = file_name(source);
    const char *folder = is_fit_for_nvcc(source, error) ? scratch_subfolder(false, error) : NULL;
    char *nvcc = folder ? find_nvcc(error) : NULL;
    if (!nvcc) return NULL;
    char *program = xformat("%s/%.*s.out", folder, (int)strlen(name) - 3, name);
    Words words = {0};
    VEC_PUSH(&words, nvcc);
    VEC_PUSH(&words, xformat("%s%s", *source == '-' ? "./" : "", source));
    CardId card = options->settings.device ? card_find(options->settings.device) : CARD_H100;
    if (!add_user_flags(&words, options, known_cards[card].arch, error)) return NULL;
    char *const last[] = {"-g", "-o", program, NULL};
    for (size_t i = 0; i < COUNT_OF(last); i++) VEC_PUSH(&words, last[i]);

    Child compiler;
    Streams streams = {open("/dev/null", O_RDONLY | O_CLOEXEC), STDERR_FILENO, -1};
    if (!child_start(&compiler, nvcc, words.items, streams, error)) return NULL;
    while (!compiler.ended) child_wait(&compiler, 1000);
    if (compiler.interrupts)
        return error_set(error, "interrupted while compiling %s", source), NULL;
    if (compiler.wait_status)
        return error_set(error, "%s did not compile; nvcc's messages are above", source), NULL;
    if (access(program, X_OK))
        return error_set(error, "with these --nvcc-flags, nvcc makes no program from %s", source),
               NULL;
    return program;
}
