#include "finding/noticeboard.h"

#include "base/settings.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static Noticeboard *board;

static void give_up(void) {
    notice_post(NOTICE_OUT_OF_MEMORY, program_invocation_short_name, ENOMEM);
    fflush(stdout);
    _exit(EXIT_INCOMPLETE);
}

// Another library's constructor may post a notice before this one has run.
__attribute__((constructor)) static void map_board(void) {
    if (board || !settings()->record_folder) return;
    int program_errno = errno;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" NOTICEBOARD_FILE, settings()->record_folder);
    int file = open(path, O_RDWR | O_CLOEXEC);
    void *memory = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (file >= 0) close(file);
    if (memory != MAP_FAILED) {
        board = memory;
        on_out_of_memory(give_up);
    }
    errno = program_errno;
}

void notice_post(NoticeCause cause, const char *program, int error) {
    map_board();
    u32 slot = board ? board->posted++ : UINT32_MAX;
    if (slot >= COUNT_OF(board->notices)) return;
    Notice *notice = &board->notices[slot];
    const char *name = file_name(program);
    memcpy(notice->program, name, strnlen(name, sizeof notice->program - 1));
    notice->error = error;
    notice->cause = cause;
}
