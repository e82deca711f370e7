// A value of the program, or one that an expression has made. Its bytes last until the machine
// runs.
#pragma once
#include "tool/debug/threads.h"

typedef struct Datum {
    const ValueType *type;
    const WireByte *bytes; // NULL for one that is in memory, or lost
    bool in_memory;
    u64 address;
    const SourceVariable *variable; // if it is one that is kept in registers
} Datum;

// A number in the form that its type has.
typedef struct Scalar {
    u64 bits; // extended by its sign
    double real;
    Flaw flaw;
} Scalar;

static inline bool datum_is_lost(Datum datum) { return !datum.bytes && !datum.in_memory; }
static inline Datum datum_at(const ValueType *type, u64 address) {
    return (Datum){type, .in_memory = true, .address = address};
}

Datum datum_of_variable(const Viewpoint *view, const SourceVariable *variable);
Datum datum_of_symbol(const Viewpoint *view, const char *symbol, u64 offset, const ValueType *type);
Datum datum_of_scalar(const Viewpoint *view, const ValueType *type, Scalar scalar);

const WireByte *datum_bytes(const Viewpoint *view, Datum datum, u64 offset,
                            u64 size); // NULL if lost
Scalar datum_scalar(const Viewpoint *view, Datum datum);
MemorySpot datum_spot(const Viewpoint *view, Datum datum); // of one in memory

Datum datum_element(Datum array,
                    i64 index); // the caller checks the bounds of one that is not in memory
Datum datum_member(const Viewpoint *view, Datum whole, const TypeMember *member);
// Also in its bases and its unnamed members.
bool datum_find_member(const Viewpoint *view, Datum whole, const char *name, Datum *member);
Datum datum_referent(const Viewpoint *view, Datum datum); // itself, unless it is a reference

const ValueType *datum_array_type(const ValueType *element, u64 count); // made once for each pair
const char *flaw_text(Flaw flaw);                                       // "<unwritten>"
