// NVIDIA's libraries that need no GPU, or can do without one. They keep working, with a few of
// their functions wrapped; host/wrap.c puts the wrappers in place.
#pragma once
#include "base/base.h"

typedef struct Wrap {
    const char *name;
    void *wrapper; // NULL for a function that the wrappers only call
    void *real;    // points at the variable that is to hold the library's own function
} Wrap;

typedef struct WrappedLibrary {
    const char *file; // how its name starts
    const Wrap *wraps;
    size_t count;
} WrappedLibrary;

// For a function `name` whose variable is real_name.
#define WRAP(name)                                                                                 \
    { #name, (void *)name, &real_##name }
#define WRAP_USE(name)                                                                             \
    { #name, NULL, &real_##name }
// Declares a wrapper and its variable, and begins the wrapper's definition.
#define WRAPPER(Result, name, ...)                                                                 \
    static Result (*real_##name)(__VA_ARGS__);                                                     \
    static Result name(__VA_ARGS__)

extern const WrappedLibrary wrapped_curand, wrapped_nvrtc, wrapped_nvjitlink;
