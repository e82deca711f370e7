// The user's source files, each read once.
#pragma once
#include "finding/record.h"

typedef struct Source {
    char *text;        // without a byte order mark; empty if the file cannot be read
    VEC(char *) lines; // where each begins in `text`
    bool is_library;   // part of the toolkit or the system
    const char *shown; // its path, relative to the working folder if it lies below that
} Source;

const Source *source_get(const char *path);

// The line's bytes, without its ending; NULL if there is no such line.
const char *source_line(const char *path, u32 line, size_t *length);

bool frame_is_library(const Frame *frame);
