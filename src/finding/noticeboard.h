// The one file that all processes of a run share. It takes what a process cannot say in a journal
// of its own: that it has none, or that it starts a program which warpgrind cannot follow. The
// launcher makes the file, and each process maps it as it starts, so posting a notice needs no
// memory, disk space or permission.
#pragma once
#include "base/base.h"

#define NOTICEBOARD_FILE "notices" // in the folder of the journals

typedef enum NoticeCause {
    NOTICE_NONE,           // the slot has been taken, and is not filled yet
    NOTICE_NO_JOURNAL,     // `error` says why
    NOTICE_OUT_OF_MEMORY,  // and the process has been ended
    NOTICE_OTHER_USER,     // the program's user cannot reach warpgrind's library or folder
    NOTICE_SET_USER_ID,    // the loader ignores LD_PRELOAD for the program
    NOTICE_STATIC_PROGRAM, // there is no loader at all
    NOTICE_CAUSE_COUNT,
} NoticeCause;

typedef struct Notice {
    _Atomic u32 cause; // set last
    i32 error;         // an errno
    char program[56];
} Notice;

typedef struct Noticeboard {
    _Atomic u32 posted; // may exceed the room
    Notice notices[7];
} Noticeboard;

// Does nothing without a launcher. Safe in a signal handler and after vfork.
void notice_post(NoticeCause cause, const char *program, int error);
