#include "tool/cli/descendants.h"

#include "base/text.h"
#include "tool/cli/paths.h"

#include <dirent.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DEEPEST_FAMILY = 4096 };

static Pids excluded;

// "PID (NAME) STATE PARENT ...", where the name may hold anything.
typedef struct ProcessStatus {
    char text[128];
    const char *name_end;
} ProcessStatus;

static bool read_status(pid_t pid, ProcessStatus *status) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    *status = (ProcessStatus){0};
    read_head(path, status->text, sizeof status->text - 1);
    status->name_end = strrchr(status->text, ')');
    return status->name_end && strlen(status->name_end) > strlen(") S ");
}

char *process_name(pid_t pid) {
    ProcessStatus status;
    if (!read_status(pid, &status)) return xformat("process %d", pid);
    const char *name = strchr(status.text, '(') + 1;
    return xformat("%.*s", (int)(status.name_end - name), name);
}

static bool is_excluded(pid_t pid) {
    VEC_EACH (other, &excluded)
        if (*other == pid) return true;
    return false;
}

static bool is_live_descendant(pid_t pid) {
    ProcessStatus status;
    for (int depth = 0; depth < DEEPEST_FAMILY && !is_excluded(pid); depth++) {
        if (pid <= 0 || !read_status(pid, &status) || (!depth && status.name_end[2] == 'Z')) break;
        pid = (pid_t)strtol(status.name_end + strlen(") S "), NULL, 10);
        if (pid == getpid()) return true;
    }
    return false;
}

Pids descendants(void) {
    Pids found = {0};
    siginfo_t unused;
    bool has_children = !waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT);
    DIR *processes = has_children ? opendir("/proc") : NULL;
    for (struct dirent *entry = NULL; processes && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (is_live_descendant(pid)) VEC_PUSH(&found, pid);
    }
    if (processes) closedir(processes);
    return found;
}

void descendants_exclude_present(void) { excluded = descendants(); }

// `name` is that of a function or a library that a program imports.
static bool reaches_other_code(const char *name) {
    static const char *const starts[] = {"exec",  "fexecve", "posix_spawn", "system",
                                         "popen", "dlopen",  "dlmopen",     "wordexp"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (starts_with(name, starts[i])) return true;
    return strstr(name, ".so") && !starts_with(name, "libc.so") && !starts_with(name, "libm.so");
}

static Elf_Data *imported_names(Elf *elf) {
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_DYNAMIC)
            return elf_getdata(elf_getscn(elf, header.sh_link), NULL);
    return NULL;
}

bool process_may_use_cuda(pid_t pid) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file, ELF_C_READ, NULL);
    Elf_Data *names = imported_names(elf);
    const char *text = names ? names->d_buf : NULL;
    bool readable = text && names->d_size && !text[names->d_size - 1];
    bool has_libc = false, reaches = false;
    for (size_t at = 0; readable && at < names->d_size; at += strlen(text + at) + 1) {
        has_libc |= starts_with(text + at, "libc.so");
        reaches |= reaches_other_code(text + at);
    }
    elf_end(elf);
    if (file >= 0) close(file);
    return reaches || !has_libc;
}
