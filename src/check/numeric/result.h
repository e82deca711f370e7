// A bad result: a NaN or an infinity that arithmetic made from better values, a quotient by zero,
// or a shift past the width. Making one is no fault, since idle lanes and sigmoids do so all the
// time. So it is only given an Origin, which then travels with it as that of an undefined value
// does. Thread-safe.
#pragma once
#include "check/init/origin.h"
#include "code/ir/arithmetic.h"

// What an Origin stands for. Where several meet in one word, the first of these is kept.
typedef enum OriginKind {
    ORIGIN_UNWRITTEN, // see check/init/origin.h
    ORIGIN_QUOTIENT,
    ORIGIN_NOT_FINITE,
    ORIGIN_SHIFT,
} OriginKind;

enum {
    ORIGIN_KIND_SHIFT = 29,
    ORIGIN_HALF_OVERFLOW = 1 << 28, // with ORIGIN_NOT_FINITE; the bits below number the record
};

static inline OriginKind origin_kind(Origin origin) { return origin >> ORIGIN_KIND_SHIFT & 3; }

// A NaN or an infinity is marked only in its top 16 bits. In every format these hold the top of the
// exponent, which is all ones. This gives those of a word's marks that its value bears out.
static inline u32 marks_borne_out(u32 marks, u32 value) {
    const u32 exponent = 0x7c00, both = marks & value;
    return ((both & exponent) == exponent ? 0xffff : 0) |
           ((both >> 16 & exponent) == exponent ? 0xffff0000 : 0);
}

typedef struct BadResult {
    OriginKind kind;
    u16 op;               // of ops.def
    PtxType type;         // of the result
    const MathCall *call; // or NULL
    u32 operand_count;
    double operands[3], value; // of ORIGIN_NOT_FINITE
    u64 integer;               // of the others: the dividend, or what was shifted
    u32 count;                 // of a shift
    Origin cause;              // of the infinity that this NaN was made from; or 0
    const Place *place;        // with its callers; never freed
    u64 block;
    u32 thread;
    const LaunchInfo *launch; // copied
    Witness witness;          // valid only during result_record
} BadResult;

typedef struct ResultRecord {
    BadResult result;
    LaunchInfo launch;
    Testimony testimony;  // only of the first few from a place
    bool stands_for_many; // its place has made too many to keep each
} ResultRecord;

// 0 if the result is not worth following.
Origin result_record(const BadResult *result);
// The origin that all further NaNs, or all other results, from a place share. 0 if there is none
// yet.
Origin result_shared(OriginKind kind, const Place *place, bool is_nan);
const ResultRecord *result_of(Origin origin);
u64 result_place_count(void); // how many places have made one so far
// The same for a NaN and for the infinity that it was made from.
u64 result_key(Origin origin);

// Whether results of that kind from a place are still to be followed, and the way to say no.
bool result_wanted(OriginKind kind, const Place *place);
void result_stop_following(Origin origin);
