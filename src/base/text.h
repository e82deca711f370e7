// Small questions about strings.
#pragma once
#include "base/base.h"

#include <string.h>

// Either may be NULL.
static inline bool same_text(const char *a, const char *b) {
    return a && b ? !strcmp(a, b) : a == b;
}

static inline bool starts_with(const char *text, const char *prefix) {
    return !strncmp(text, prefix, strlen(prefix));
}

static inline bool ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text), wanted = strlen(suffix);
    return length >= wanted && !strcmp(text + length - wanted, suffix);
}

// The part of a path after its folders.
static inline const char *file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static inline u64 hash_text(const char *text) { return hash_bytes(text, strlen(text)); }

// Just after the first `closing` in the text, or at its end.
static inline const char *text_past(const char *text, const char *closing) {
    const char *found = strstr(text, closing);
    return found ? found + strlen(closing) : text + strlen(text);
}

// Whether so many bytes are one of the words of a space-separated list.
static inline bool is_one_of(const char *start, size_t length, const char *words) {
    while (*words) {
        size_t word = strcspn(words, " ");
        if (word == length && !memcmp(start, words, length)) return true;
        words += word + (words[word] == ' ');
    }
    return false;
}
