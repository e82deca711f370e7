#include "tool/cli/program.h"

#include "tool/cli/paths.h"
#include "tool/report/words.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool has_suffix(const char *name, const char *const *suffixes) {
    for (; *suffixes; suffixes++)
        if (ends_with(name, *suffixes)) return true;
    return false;
}

static bool can_run(const char *path, Error *error) {
    static const char *const sources[] = {".c", ".cc", ".cpp",    ".cxx", ".cuh",
                                          ".h", ".CU", ".cu.txt", NULL};
    static const char *const parts[] = {".ptx", ".cubin", ".fatbin", ".o", ".a", ".so", NULL};
    if (has_suffix(path, sources))
        return error_set(error,
                         "%s is source code, and only a .cu file is compiled; rename it, or build "
                         "it and pass the program",
                         path);
    if (has_suffix(path, parts))
        return error_set(error, "%s is not a whole program; pass the program that uses it", path);
    if (!access(path, X_OK)) return true;
    if (ends_with(path, ".py"))
        return error_set(error, "%s is not executable; try 'warpgrind python3 %s'", path, path);
    if (ends_with(path, ".json"))
        return error_set(error, "%s is not executable; --merge reads a saved report", path);
    return error_set(error, "%s is not executable; chmod +x it if it is a program", path);
}

const char *program_prepare(const Options *options, Error *error) {
    const char *name = options->command[0];
    bool is_source = ends_with(name, ".cu");
    const char *path = is_source ? NULL : path_search(name);
    if (!path)
        path = name; // a shell would not look in the working folder, but there is no harm in it
    struct stat status;
    if (stat(path, &status)) {
        if (errno == ENOENT && !is_source && !strchr(name, '/'))
            error_set(error, "there is no program '%s' here or on the PATH", name);
        else
            error_set(error, "cannot open %s: %m", name);
        return NULL;
    }
    if (!S_ISREG(status.st_mode))
        return error_set(error, "%s is %s", name,
                         S_ISDIR(status.st_mode) ? "a folder" : "not a regular file"),
               NULL;
    if (is_source) return program_compile(options, error);
    return can_run(path, error) ? path : NULL;
}

static bool is_fully_static(const char *path) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
    bool is_static = elf_kind(elf) == ELF_K_ELF;
    GElf_Phdr segment;
    for (int i = 0; is_static && gelf_getphdr(elf, i, &segment); i++)
        is_static = segment.p_type != PT_INTERP;
    elf_end(elf);
    close(file);
    return is_static;
}

const char *program_explain_silence(const char *path) {
    struct stat status;
    if (is_fully_static(path))
        return "it is linked with -static, so warpgrind cannot enter it. Link it without that "
               "flag.";
    if (!stat(path, &status) && (status.st_mode & (S_ISUID | S_ISGID)))
        return "it is set-user-ID or set-group-ID, so warpgrind cannot enter it. Check a copy "
               "without that mode.";
    return "check that it gets as far as its first CUDA call.";
}
