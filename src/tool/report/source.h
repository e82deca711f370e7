// The user's source files, each read once.
#pragma once
#include "finding/record.h"

typedef struct Source {
    char *text;        // without a byte order mark; empty if the file cannot be read
    VEC(char *) lines; // where each begins in `text`
    bool is_library;   // part of the toolkit or the system
    bool is_string;    // the program compiled it from a string; see finding/kept_source.h
    const char *shown; // its path, relative to the working folder if it lies below that
} Source;

void source_find_kept_in(const char *folder); // that of the journals
const Source *source_get(const char *path);
const char *source_shown_path(const char *path); // the same as its `shown`, for any file

// The line's bytes, without its ending; NULL if there is no such line.
const char *source_line(const char *path, u32 line, size_t *length);

bool frame_is_library(const Frame *frame);
bool frame_is_python(const Frame *frame);
