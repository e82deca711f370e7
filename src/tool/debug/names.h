// What the names of the program mean to a thread.
#pragma once
#include "tool/debug/datum.h"

typedef struct NamedDatum {
    const char *name;
    Datum datum;
    bool is_argument;
} NamedDatum;

typedef VEC(NamedDatum) NamedData;

// A local variable, a member of `this`, threadIdx or its kin, a global variable or an enumerator.
// Without -G the kernel's arguments are arg0, arg1 and so on, and its variables are arrays of
// words. The name may have namespaces.
bool names_find(const Viewpoint *view, const char *name, Datum *datum);
const ValueType *names_find_type(const Viewpoint *view, const char *name); // or NULL

// How the source could name the `size` bytes at an address: "tile[2][5]". NULL if it cannot tell.
char *names_path_to(const Viewpoint *view, u64 address, u64 size, Datum *datum);

// Free the vectors. The frame's variables come from the innermost block outwards, without those
// that others hide.
NamedData names_of_frame(const Viewpoint *view);
NamedData names_in_space(const Viewpoint *view, MemorySpace space); // those that the kernel may use
NamedData names_of_members(const Viewpoint *view, Datum whole);     // with those of its bases
