#include "engine/cpu/operations/matrix/bad_sums.h"

#include "engine/cpu/access/bad_results.h"
#include "engine/cpu/operations/matrix/dot.h"

#include <math.h>

static Rank rank_at(const Dense *dense, u32 at, PtxType type) {
    u64 bits = dense->bits[at];
    if (bits == ABSENT_ELEMENT) return RANK_FINITE;
    // The 8-bit formats are not followed, so a NaN among them must pass for an input.
    if (type == PTX_E4M3 || type == PTX_E5M2) return (bits & 0x7c) == 0x7c ? RANK_NAN : RANK_FINITE;
    return rank_of(type, (u32)(type == PTX_F64 ? bits >> 32 : bits));
}

bool sums_are_finite(const Product *product, const Dense *sums) {
    PtxType type = product->d->type;
    u64 exponent = type == PTX_F16 ? 0x7c00 : type == PTX_F32 ? 0x7f800000 : UINT64_C(0x7ff) << 52;
    // Only an exponent of all ones carries into the sign.
    u64 unit = exponent & -exponent, carries = 0;
    for (u32 at = 0; at < sums->count; at += 8)
        for (u32 i = 0; i < 8; i++) carries |= (sums->bits[at + i] & exponent) + unit;
    return !(carries & (exponent + unit)) || !ptx_type_is_float(type);
}

void sums_judge(const Warp *warp, const Place *place, const Product *p, const Dense *a,
                const Dense *b, const Dense *addends, Dense *sums) {
    Origin made[RANK_NAN + 1] = {0};
    for (u32 at = 0; at < sums->count; at++) {
        u32 row = at / p->columns, column = at % p->columns + (p->four_products ? row / 8 * 8 : 0);
        Rank rank = rank_at(sums, at, p->d->type), worst = rank_at(addends, at, p->c->type);
        if (sums->undefined && sums->origins[at]) continue;
        for (u32 k = 0; k < p->depth && worst < rank; k++) {
            worst = MAX(worst, rank_at(a, row * p->depth + k, p->a->type));
            worst = MAX(worst, rank_at(b, k * b->inner_step + column, p->b->type));
        }
        if (worst >= rank) continue;
        BadResult result = {.kind = ORIGIN_NOT_FINITE,
                            .op = OP_PRODUCT,
                            .type = p->d->type,
                            .value = rank == RANK_NAN ? NAN : INFINITY};
        if (!made[rank])
            made[rank] = bad_result_origin(warp, place, lowest_bit(warp->lanes.active), result);
        if (made[rank]) dense_spoil(sums, at, made[rank]);
    }
}
