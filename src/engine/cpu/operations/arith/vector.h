// How the *.simd.c files write a handler: as one expression over a chunk of lanes.
//
// A file lists its operations as X(operation, result, expression), where the result is WORD, WIDE,
// TRUTH (a vector) or MASK (the chunk's bits). The expression reads its sources through `step`, and
// may mark lanes as hard, which sends the whole instruction to the scalar code, or as odd, which
// sends it to the numeric check. Nothing is stored until every chunk is computed.
#pragma once
#include "engine/cpu/operations/arith/rounding.h"
#include "engine/cpu/operations/arith/scalar.h"
#include "engine/cpu/simd.h"

typedef u64 Longs __attribute__((vector_size(CHUNK_LANES * 4)));
typedef double Doubles __attribute__((vector_size(CHUNK_LANES * 4)));

// A chunk of 64-bit values as the slots hold them.
typedef struct Wide {
    Words lo, hi;
} Wide;

// The same as native numbers, in an order that only wide_of undoes.
typedef struct Joined {
    Longs first, second;
} Joined;

#define FOR_ELEMENTS(i, vector) for (u32 i = 0; (i) < sizeof(vector) / sizeof((vector)[0]); (i)++)

ALWAYS_INLINE Wide pick_wide(Ints truth, Wide yes, Wide no) {
    return (Wide){pick(truth, yes.lo, no.lo), pick(truth, yes.hi, no.hi)};
}
ALWAYS_INLINE Words sign_of(Words a) { return (Words)((Ints)a >> 31); }

ALWAYS_INLINE Joined joined(Wide a) {
#ifdef NATIVE
    return (Joined){(Longs)NATIVE(unpacklo_epi32)((NativeInts)a.lo, (NativeInts)a.hi),
                    (Longs)NATIVE(unpackhi_epi32)((NativeInts)a.lo, (NativeInts)a.hi)};
#else
    return (Joined){(Longs)(Words){a.lo[0], a.hi[0], a.lo[1], a.hi[1]},
                    (Longs)(Words){a.lo[2], a.hi[2], a.lo[3], a.hi[3]}};
#endif
}

ALWAYS_INLINE Wide wide_of(Longs first, Longs second) {
#ifdef NATIVE
    return (Wide){(Words)NATIVE(shuffle_ps)((NativeFloats)first, (NativeFloats)second, 0x88),
                  (Words)NATIVE(shuffle_ps)((NativeFloats)first, (NativeFloats)second, 0xdd)};
#else
    Words a = (Words)first, b = (Words)second;
    return (Wide){{a[0], a[2], b[0], b[2]}, {a[1], a[3], b[1], b[3]}};
#endif
}

enum { F32_NAN = 0x7fffffff, F32_INFINITY = 0x7f800000, F32_ONE = 0x3f800000 };
enum { F64_INFINITY = 0x7ff00000, F16_INFINITY = 0x7c00, BF16_INFINITY = 0x7f80 }; // top words
#define SIGN_BIT 0x80000000U

ALWAYS_INLINE Words size_of(Words a) { return a & ~SIGN_BIT; }
ALWAYS_INLINE Ints is_nan(Words a) { return (Ints)size_of(a) > F32_INFINITY; }
ALWAYS_INLINE Ints is_nan_wide(Wide a) {
    return (Ints)(size_of(a.hi) | min_unsigned(a.lo, splat(1))) > F64_INFINITY;
}

ALWAYS_INLINE Words flush(Words a, u32 mode) {
    return mode & MODE_FTZ ? pick((a & F32_INFINITY) == 0, a & SIGN_BIT, a) : a;
}

// An f32 result as the hardware delivers it.
ALWAYS_INLINE Words finish_f32(Floats value, u32 mode) {
    Words bits = (Words)value;
    if (mode & MODE_SATURATE)
        return flush(min_signed(bits, splat(F32_ONE)), mode) & (Words)(value > 0);
#if defined(__AVX512F__)
    __mmask16 nan = _mm512_cmp_ps_mask((__m512)value, (__m512)value, _CMP_UNORD_Q);
    bits = chunk_select(nan, 0, splat(F32_NAN), bits);
#else
    bits = pick(is_nan(bits), splat(F32_NAN), bits);
#endif
    return flush(bits, mode);
}

typedef struct ChunkStep {
    const Lanes *lanes;
    const Operand *sources;
    const Insn *insn;
    u32 mode, chunk;
    u32 hard, odd; // lane masks
    // A hopeful step takes f32 results to be finite, and keeps the largest size to be tested once.
    bool hopeful;
    Words largest;
} ChunkStep;

ALWAYS_INLINE Words step_word(const ChunkStep *step, u32 i) {
    return chunk_get(lanes_source(step->lanes, step->sources[i]), step->chunk);
}

ALWAYS_INLINE void step_mark_hard(ChunkStep *step, Ints truth) {
    step->hard |= chunk_mask(truth, step->chunk);
}

ALWAYS_INLINE void step_mark_odd(ChunkStep *step, Ints truth) {
    step->odd |= chunk_mask(truth, step->chunk);
}

// Marks the lanes that make a NaN or an infinity from better sources. These have `words` words
// each, and the result's format. `size` is the result's top word, without the sign.
ALWAYS_INLINE void watch_float(ChunkStep *step, Words size, u32 infinity, u32 words) {
    if (LIKELY(!chunk_below(splat(infinity - 1), size, step->chunk))) return;
    Words worst = splat(infinity - 1);
    u32 first =
        step->insn->op == OP_EX2 ? step->insn->source_count - 1U : words - 1; // see MathCall
    for (u32 i = first; i < step->insn->source_count; i += words)
        worst = max_signed(worst, step_word(step, i) & (infinity >> 16 ? INT32_MAX : INT16_MAX));
    step_mark_odd(step, (Ints)min_signed(size, splat(infinity + 1)) > (Ints)worst);
}

// finish_f32 for the result of f32 sources. A finite one, as most are, needs no more than this
// test.
ALWAYS_INLINE Words finish_watched(ChunkStep *step, Floats value, u32 mode) {
    if (step->hopeful) {
        step->largest = max_signed(step->largest, size_of((Words)value));
        return (Words)value;
    }
    bool finite = chunk_is_zero((Words)((Ints)size_of((Words)value) >= F32_INFINITY));
    if (LIKELY(finite && !(mode & MODE_SATURATE))) return flush((Words)value, mode);
    Words bits = finish_f32(value, mode);
    watch_float(step, size_of(bits), F32_INFINITY, 1);
    return bits;
}

// Whether to flush a result that may have been rounded up to a normal is for the scalar code to
// say.
ALWAYS_INLINE Words finish_rounded(ChunkStep *step, Floats value) {
    if (step->mode & MODE_FTZ) step_mark_hard(step, size_of((Words)value) == 1 << 23);
    return finish_watched(step, value, step->mode);
}

#define WORD(i) step_word(step, i)
#define INT(i) ((Ints)WORD(i))
#define WIDE(i) ((Wide){WORD(i), WORD((i) + 1)})
#define F32(i) ((Floats)flush(WORD(i), step->mode))

ALWAYS_INLINE void store_words(Lanes *lanes, Operand result, const Words *chunks) {
    u32 *slot = lanes_result(lanes, result), active = lanes->active;
    if (LIKELY(active == ALL_LANES)) {
        FOR_CHUNKS (c) chunk_set(slot, c, chunks[c]);
    } else {
        FOR_CHUNKS (c) chunk_set(slot, c, chunk_select(active, c, chunks[c], chunk_get(slot, c)));
    }
}

typedef struct ChunkResults {
    Words lo[CHUNKS], hi[CHUNKS];
    u32 truth;
} ChunkResults;

ALWAYS_INLINE void keep_WORD(ChunkResults *results, u32 chunk, Words a) { results->lo[chunk] = a; }
ALWAYS_INLINE void keep_WIDE(ChunkResults *results, u32 chunk, Wide a) {
    results->lo[chunk] = a.lo;
    results->hi[chunk] = a.hi;
}
ALWAYS_INLINE void keep_MASK(ChunkResults *results, u32 chunk, u32 bits) {
    results->truth = (chunk ? results->truth : 0) | bits;
}
#define keep_TRUTH(results, place, a) keep_MASK(results, place, chunk_mask(a, step->chunk))

ALWAYS_INLINE const Insn *after(Lanes *lanes, const Insn *next, bool goes_on) {
    return goes_on ? lanes_go(lanes, next) : next;
}

// These take the one chunk that has been computed, which is then first in `results`, or CHUNKS.
ALWAYS_INLINE const Insn *store_WORD(Lanes *lanes, const Insn *insn, const ChunkResults *results,
                                     bool goes_on, u32 only) {
    if (only < CHUNKS)
        chunk_blend(lanes_result(lanes, insn->arg[0]), only, lanes->active, results->lo[0]);
    else
        store_words(lanes, insn->arg[0], results->lo);
    return after(lanes, insn + 1, goes_on);
}
ALWAYS_INLINE const Insn *store_WIDE(Lanes *lanes, const Insn *insn, const ChunkResults *results,
                                     bool goes_on, u32 only) {
    u32 *low = lanes_result(lanes, insn->arg[0]), *high = lanes_result(lanes, insn->arg[1]);
    u32 active = lanes->active;
    if (only < CHUNKS) {
        chunk_blend(low, only, active, results->lo[0]);
        chunk_blend(high, only, active, results->hi[0]);
    } else if (LIKELY(active == ALL_LANES)) {
        FOR_CHUNKS (c) chunk_set(low, c, results->lo[c]), chunk_set(high, c, results->hi[c]);
    } else {
        FOR_CHUNKS (c)
            chunk_put(low, c, active, results->lo[c]), chunk_put(high, c, active, results->hi[c]);
    }
    return after(lanes, insn + 1, goes_on);
}
// A branch that splits the lanes, or must yield, is left to its own handler.
ALWAYS_INLINE const Insn *store_TRUTH(Lanes *lanes, const Insn *insn, const ChunkResults *results,
                                      bool goes_on, u32 only) {
    (void)only;
    u32 truth = results->truth ^ (insn->mode & MODE_INVERT ? ALL_LANES : 0), active = lanes->active;
    lanes_set_predicate(lanes, insn->arg[0], truth);
    if (!insn->decides) return after(lanes, insn + 1, goes_on);
    u32 taken = (insn[1].op == OP_BRANCH_IF ? truth : ~truth) & active;
    const Insn *target = insn[1].detail;
    if (!taken) return after(lanes, insn + 2, goes_on);
    if (taken == active && target > insn + 1) return after(lanes, target, goes_on);
    if (taken != active || lanes->fuel <= 1) return after(lanes, insn + 1, goes_on);
    lanes->fuel--;
    return target;
}
#define store_MASK store_TRUTH

enum { WORD_RESULTS = 1, WIDE_RESULTS = 2, TRUTH_RESULTS = 1, MASK_RESULTS = 1 };

// Unrolling eight narrow chunks would cost more to compile than it saves.
#ifdef NATIVE
#define EACH_CHUNK FOR_CHUNKS
#else
#define EACH_CHUNK(c) for (u32 c = 0; (c) < CHUNKS; (c)++)
#endif

// Whether the active lanes all lie in one chunk, as those of a serial stretch do.
ALWAYS_INLINE bool lanes_are_few(const Lanes *lanes) {
#ifdef NATIVE
    u32 active = lanes->active;
    return UNLIKELY(active != ALL_LANES) &&
           (lowest_bit(active) ^ highest_bit(active)) < CHUNK_LANES;
#else
    (void)lanes;
    return false;
#endif
}

#define DEFINE_BODY(op, result, expression)                                                        \
    ALWAYS_INLINE const Insn *body_##op(Lanes *lanes, const Insn *insn, u32 mode, bool goes_on,    \
                                        Handler if_not_finite, bool few) {                         \
        ChunkStep state = {lanes, insn->arg + result##_RESULTS, insn,    mode, 0, 0,               \
                           0,     if_not_finite != NULL,        splat(0)},                         \
                  *step = &state;                                                                  \
        ChunkResults results;                                                                      \
        u32 only = few ? lowest_bit(lanes->active) % WARP_SIZE / CHUNK_LANES : CHUNKS;             \
        EACH_CHUNK(c) {                                                                            \
            step->chunk = few ? only : c;                                                          \
            keep_##result(&results, c, expression);                                                \
            if (few) break;                                                                        \
        }                                                                                          \
        if (if_not_finite &&                                                                       \
            UNLIKELY(!chunk_is_zero((Words)((Ints)step->largest >= F32_INFINITY))))                \
            return if_not_finite(lanes, insn);                                                     \
        if (UNLIKELY(step->odd & lanes->active) && lanes->watches)                                 \
            return taint_watch(lanes, insn);                                                       \
        if (UNLIKELY(step->hard & lanes->active)) return scalar_run(lanes, insn);                  \
        return store_##result(lanes, insn, &results, goes_on, only);                               \
    }

#define DEFINE_HANDLER(op, result, expression)                                                     \
    DEFINE_BODY(op, result, expression)                                                            \
    static const Insn *run_##op(Lanes *lanes, const Insn *insn) {                                  \
        if (lanes_are_few(lanes)) return body_##op(lanes, insn, insn->mode, true, NULL, true);     \
        return body_##op(lanes, insn, insn->mode, true, NULL, false);                              \
    }

// The same, compiled apart for the usual mode of 0. The rest run in their rounding direction.
#define DEFINE_ROUNDED_HANDLER(op, result, expression)                                             \
    DEFINE_BODY(op, result, expression)                                                            \
    static __attribute__((noinline)) const Insn *general_##op(Lanes *lanes, const Insn *insn) {    \
        Rounding rounding = mode_rounding(insn->mode);                                             \
        if (rounding) rounding_set(rounding);                                                      \
        body_##op(lanes, insn, insn->mode, false, NULL, false);                                    \
        if (rounding) rounding_set(ROUND_NEAREST);                                                 \
        return lanes_go(lanes, insn + 1);                                                          \
    }                                                                                              \
    static const Insn *run_##op(Lanes *lanes, const Insn *insn) {                                  \
        if (UNLIKELY(insn->mode)) return general_##op(lanes, insn);                                \
        if (lanes_are_few(lanes)) return body_##op(lanes, insn, 0, true, NULL, true);              \
        return body_##op(lanes, insn, 0, true, general_##op, false);                               \
    }

#define ENTER_HANDLER(op, result, expression) table[OP_##op] = run_##op;
