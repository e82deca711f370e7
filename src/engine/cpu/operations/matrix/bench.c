#include "engine/cpu/operations/matrix/bench.h"

#include "engine/cpu/fast.h"
#include "engine/cpu/operations/arith/format.h"
#include "engine/cpu/operations/matrix/dot.h"

#include <math.h>

static Multiply *multiply;
static QuickMultiply *quick_multiply;
static Fragment bare_types[PTX_TYPE_COUNT];

void bench_set_up(Simd simd) {
    multiply = FAST_FOR(simd, multiply);
    quick_multiply = FAST_FOR(simd, quick_multiply);
    for (PtxType type = 0; type < PTX_TYPE_COUNT; type++) bare_types[type].type = type;
}

Bench *bench_of(Warp *warp) {
    if (!warp->worker->bench) warp->worker->bench = xalloc(sizeof(Bench));
    return warp->worker->bench;
}

const Fragment *elements_of(PtxType type) { return &bare_types[type]; }

// PTX ISA, "Sparse matrix storage". Four bits say where the two halves of a chunk go.
void bench_expand(Bench *bench, const Product *p, u32 bits) {
    Dense *a = &bench->a;
    const Dense *packed = &bench->packed;
    u32 chunk = sparse_chunk(bits);
    memset(a->bits, ptx_type_is_float(p->a->type) ? (u8)ABSENT_ELEMENT : 0, a->count * sizeof(u64));
    for (u32 c = 0; c < a->count / chunk; c++) {
        u32 code = bench->codes[c];
        for (u32 i = 0; i < chunk / 2; i++) {
            u32 place = chunk == 2
                            ? code >> 1 & 1
                            : (code >> i * 4 / chunk * 2 & 3) * (chunk / 4) + i % (chunk / 4);
            u32 from = c * chunk / 2 + i, to = c * chunk + place;
            a->bits[to] = packed->bits[from];
            if (packed->undefined && packed->origins[from])
                dense_spoil(a, to, packed->origins[from]);
        }
    }
}

void bench_scale(Bench *bench, const Product *p, u32 side, u32 outer, HeldWord word) {
    Dense *dense = side ? &bench->b : &bench->a;
    u32 block = p->depth / p->scale_count;
    for (u32 i = 0; i < p->scale_count; i++) {
        u8 scale = bench->scales[side][outer * MOST_SCALES + i] = (u8)(word.value >> i * 8);
        u32 first = dense_at(dense, (Spot){(u16)outer, (u16)(i * block)});
        // A NaN among the factors tells the numeric check that the product did not make it.
        if (isnan(format_value(p->scale_type, scale))) dense->bits[first] = format_nan(PTX_E4M3);
        if ((u8)(word.undefined >> i * 8)) dense_spoil(dense, first, word.origin);
    }
}

// An undefined element of A spoils a row of the result, and one of B a column.
static void spoil_sums(const Product *p, Bench *bench) {
    Dense *sums = &bench->sums;
    for (u32 at = 0; at < sums->count; at++) {
        u32 row = at / p->columns, column = at % p->columns + (p->four_products ? row / 8 * 8 : 0);
        Origin origin = sums->undefined ? sums->origins[at] : 0;
        for (u32 k = 0; k < p->depth && !origin; k++) {
            if (bench->a.undefined) origin = bench->a.origins[row * p->depth + k];
            if (bench->b.undefined && !origin)
                origin = bench->b.origins[k * bench->b.inner_step + column];
        }
        if (origin) dense_spoil(sums, at, origin | ORIGIN_COMPUTED);
    }
}

void bench_multiply(Bench *bench, const Product *p, bool plain) {
    u32 rows = p->four_products ? 8 : p->rows;
    for (u32 row = 0; row < p->rows; row += rows) {
        const u64 *left = bench->a.bits + row * p->depth, *right = bench->b.bits + row;
        u64 *sums = bench->sums.bits + row * p->columns;
        if (plain || !quick_multiply(p, left, right, bench->b.inner_step, sums, rows))
            multiply(p, left, right, bench->b.inner_step, sums, rows);
    }
    if (bench->a.undefined || bench->b.undefined || bench->sums.undefined) spoil_sums(p, bench);
}
