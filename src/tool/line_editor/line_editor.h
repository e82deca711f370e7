// Line editing with libedit. It is a library of its own, which only --debug loads, since loading
// libedit would add a fifth to the time in which the launcher starts.
#pragma once
#include "base/base.h"

#define LINE_EDITOR_LIBRARY "$ORIGIN/../lib/warpgrind/libwarpgrind-line-editor.so"

typedef struct LineHost {
    const char *prompt;
    bool (*read_byte)(char *byte);        // false gives the line up
    const char *(*word_at)(size_t index); // those that Tab completes; NULL past the last
} LineHost;

// Reads from the terminal, and echoes to standard error. The line lasts until the next call, and is
// NULL if it was given up or the input has ended.
typedef const char *LineReader(const LineHost *host);
__attribute__((visibility("default"))) LineReader line_editor_read;
