// A product is computed in strips of 16 rows, each of which is one group of lanes. The layouts are
// those of PTX ISA, "Data Path Layout Organization", as CuTe's mma_traits_sm100_frag.hpp has them:
//
//   128 rows in a block                 row r is lane r
//   64 rows, if sparse or not shared    each quarter has 16 rows, in one half of its lanes
//   else                                D is cut into parts by columns, which lie one below another
#include "engine/cpu/operations/tmem/product.h"

#include "engine/cpu/operations/arith/format.h"
#include "engine/cpu/operations/matrix/bad_sums.h"
#include "engine/cpu/operations/tmem/copies.h"
#include "engine/cpu/operations/tmem/descriptors.h"
#include "engine/cpu/schedule/warp.h"

#include <math.h>
#include <string.h>

enum { STRIP = TMEM_GROUP_LANES, A_COLUMNS = 8 };

// The first column of each operand that is in a block's tensor memory.
typedef struct OperandColumns {
    u32 d, a, metadata, scales[2];
} OperandColumns;

typedef struct TmemProduct {
    const TmemJob *job;
    Bench *bench;
    ProductForm form;
    Product strip; // what the arithmetic takes
    Descriptor descriptors[2];
    Block *blocks[2];
    OperandColumns columns[2];
    u32 block_count;
    u32 rows, parts; // of a block
    u32 groups;      // those that hold D
    bool adds;
} TmemProduct;

// One group of lanes of one block.
typedef struct Strip {
    u32 block, lane, row;
    Tmem *tmem;
    const OperandColumns *columns;
} Strip;

static bool is_narrow(PtxType type) { return type >= PTX_E3M2 && type <= PTX_E2M1; }

// The bits of an element that shared memory holds with padding, else 0.
static u32 padded_bits(const ProductForm *form, u32 side) {
    if (form->bits != 8 || !is_narrow(form->types[side])) return 0;
    return form->types[side] == PTX_E2M1 ? 4 : 6;
}

static bool lay_out(TmemProduct *p) {
    const TmemJob *job = p->job;
    const TmemOp *op = job->op;
    p->rows = p->form.m >> op->pair;
    bool is_half = p->rows == 64 && !op->weight_stationary && (!op->pair || op->sparse);
    u32 d = tmem_source(job, SOURCE_D), half = d & STRIP << 16;
    p->parts = is_half ? 1 : TMEM_LANES / p->rows;
    p->groups = is_half ? HALF_GROUPS << (half != 0) : ALL_GROUPS;
    return tmem_check_start(job, d, is_half ? STRIP : 0) &&
           (!op->a_in_tmem || tmem_check_start(job, tmem_source(job, SOURCE_A) ^ half, 0)) &&
           (!op->sparse || tmem_check_start(job, tmem_source(job, SOURCE_METADATA) ^ half, 0));
}

static void describe_strip(TmemProduct *p) {
    const ProductForm *form = &p->form;
    const Fragment *factors[2];
    for (u32 side = 0; side < 2; side++)
        factors[side] = elements_of(is_narrow(form->types[side]) ? PTX_E4M3 : form->types[side]);
    p->strip = (Product){.rows = STRIP,
                         .columns = form->n / p->parts,
                         .depth = form->k,
                         .a = factors[0],
                         .b = factors[1],
                         .c = elements_of(form->sum_type),
                         .d = elements_of(form->sum_type),
                         .summation = form->bits == 4 ? SUM_OF_BLOCKS : SUM_FUSED,
                         .saturates = form->saturates,
                         .negated = form->negated,
                         .scale_count = p->job->op->scale_count,
                         .scale_type = form->scale_type,
                         .scales = {p->bench->scales[0], p->bench->scales[1]}};
}

static u32 feed(const TmemProduct *p, Block *block, u32 address, u32 columns) {
    return tmem_touch(p->job, block, TMEM_FEEDS,
                      (TmemArea){p->groups, tmem_column_of(address), columns});
}

// Each quarter has its own copy of the scales, 32 rows or columns to a column.
static OperandColumns touch_operands(const TmemProduct *p, Block *block) {
    const TmemJob *job = p->job;
    const TmemOp *op = job->op;
    OperandColumns columns = {0};
    if (op->a_in_tmem) columns.a = feed(p, block, tmem_source(job, SOURCE_A), A_COLUMNS);
    bool is_wide = p->form.bits >= 16;
    if (op->sparse)
        columns.metadata =
            feed(p, block, tmem_source(job, SOURCE_METADATA) + (is_wide ? p->form.selector : 0),
                 is_wide ? 1 : 2);
    for (u32 side = 0; op->scale_count && side < 2; side++)
        columns.scales[side] = feed(p, block, tmem_source(job, SOURCE_SCALES + side),
                                    ((side ? p->strip.columns : p->rows) + 31) / TMEM_QUARTER);
    columns.d = tmem_touch(
        job, block, TMEM_SUMS,
        (TmemArea){p->groups, tmem_column_of(tmem_source(job, SOURCE_D)), p->strip.columns});
    return columns;
}

static u64 zero_columns(const TmemJob *job) {
    return source_wide(job->warp, job->insn, SOURCE_ZERO_COLUMNS, lowest_bit(job->lanes));
}

// Each block of a pair holds half of B's columns.
static void load_b(const TmemProduct *p, u32 part) {
    const ProductForm *form = &p->form;
    Dense *b = &p->bench->b;
    u32 count = p->strip.columns, held = form->n / p->block_count;
    u64 zeros = zero_columns(p->job);
    dense_begin(b, count, form->k, false);
    for (u32 done = 0; done < count; done += held) {
        u32 first = part * count + done;
        descriptor_load(p->job, &p->descriptors[1], p->blocks[first / held],
                        (MatrixPart){first % held + zero_columns_shift(zeros), MIN(count, held),
                                     form->k, form->bits, padded_bits(form, 1), done},
                        b);
    }
    if (is_narrow(form->types[1])) dense_to_e4m3(b, form->types[1], false);
    for (u32 at = 0; zeros && at < b->count; at++)
        if (is_zero_column(zeros, part, at % count)) b->bits[at] = b->origins[at] = 0;
}

static void read_a(const TmemProduct *p, const Strip *strip, Dense *a) {
    u32 bits = p->form.bits, mask = low_bits(bits), at = 0;
    for (u32 lane = strip->lane; lane < strip->lane + STRIP; lane++) {
        for (u32 i = 0; i < A_COLUMNS; i++) {
            HeldWord word = tmem_read(p->job, strip->tmem, lane, strip->columns->a + i);
            for (u32 shift = 0; shift < 32; shift += bits, at++) {
                a->bits[at] = word.value >> shift & mask;
                if (word.undefined >> shift & mask) dense_spoil(a, at, word.origin);
            }
        }
    }
}

// Of wide elements, a word has the first or the last four codes of rows r and r + 8.
static void expand_a(const TmemProduct *p, const Strip *strip) {
    u32 chunks = p->form.k / sparse_chunk(p->form.bits);
    bool is_wide = p->form.bits >= 16;
    Origin spoiled[STRIP] = {0};
    for (u32 row = 0; row < STRIP; row++) {
        for (u32 c = 0; c < chunks; c++) {
            u32 shift = (is_wide ? row / 8 * 4 + c % 4 : c % 8) * 4;
            HeldWord word =
                tmem_read(p->job, strip->tmem, strip->lane + (is_wide ? row % 8 + c / 4 * 8 : row),
                          strip->columns->metadata + c / 8);
            p->bench->codes[row * chunks + c] = (u8)(word.value >> shift);
            if (word.undefined >> shift & 15) spoiled[row] = word.origin;
        }
    }
    bench_expand(p->bench, &p->strip, p->form.bits);
    for (u32 row = 0; row < STRIP; row++)
        if (spoiled[row]) dense_spoil(&p->bench->a, row * p->form.k, spoiled[row]);
}

static void load_a(const TmemProduct *p, const Strip *strip) {
    const ProductForm *form = &p->form;
    const TmemOp *op = p->job->op;
    Dense *given = op->sparse ? &p->bench->packed : &p->bench->a;
    dense_begin(&p->bench->a, STRIP, form->k, true);
    dense_begin(given, STRIP, form->k >> op->sparse, true);
    if (op->a_in_tmem)
        read_a(p, strip, given);
    else
        descriptor_load(p->job, &p->descriptors[0], p->blocks[strip->block],
                        (MatrixPart){strip->row, STRIP, form->k >> op->sparse, form->bits,
                                     padded_bits(form, 0), 0},
                        given);
    if (is_narrow(form->types[0]))
        dense_to_e4m3(given, form->types[0], op->a_in_tmem && padded_bits(form, 0) == 4);
    if (op->sparse) expand_a(p, strip);
}

static void load_scales(const TmemProduct *p, const Strip *strip, u32 side) {
    u32 quarter = strip->lane / TMEM_QUARTER * TMEM_QUARTER, shift = p->form.first_scale[side] * 8;
    for (u32 i = 0; i < (side ? p->strip.columns : STRIP); i++) {
        u32 outer = side ? i : strip->row + i;
        HeldWord word = tmem_read(p->job, strip->tmem, quarter + outer % TMEM_QUARTER,
                                  strip->columns->scales[side] + outer / TMEM_QUARTER);
        bench_scale(p->bench, &p->strip, side, i,
                    (HeldWord){word.value >> shift, word.undefined >> shift, word.origin});
    }
}

static void load_sums(const TmemProduct *p, const Strip *strip, Dense *sums) {
    PtxType type = p->form.sum_type;
    u32 count = p->strip.columns, first = strip->columns->d, mask = low_bits(ptx_type_bits(type));
    dense_begin(sums, STRIP, count, true);
    if (!p->adds) memset(sums->bits, 0, sums->count * sizeof(u64));
    for (u32 row = 0; p->adds && row < STRIP; row++) {
        u32 lane = strip->lane + row, any = 0;
        const u32 *words = &strip->tmem->words[lane][first],
                  *undefined = &strip->tmem->undefined[lane][first];
        u64 *to = sums->bits + row * count;
        for (u32 n = 0; n < count; n += 8)
            for (u32 i = n; i < n + 8; i++) to[i] = words[i] & mask, any |= undefined[i];
        for (u32 n = 0; any && n < count; n++)
            if (undefined[n] & mask)
                dense_spoil(sums, row * count + n,
                            strip->tmem->origins[lane][first + n]
                                ?: tmem_first_read(p->job, STORAGE_SUMS, lane, first + n));
    }
    u32 shift = p->job->op->sums_shift;
    for (u32 at = 0; shift && at < sums->count; at++)
        sums->bits[at] =
            format_round(type, ldexp(format_value(type, sums->bits[at]), -(int)shift), 0);
}

static void store_sums(const TmemProduct *p, const Strip *strip) {
    const Dense *sums = &p->bench->sums;
    u32 count = p->strip.columns, first = strip->columns->d;
    u32 kept = tmem_source(p->job, SOURCE_KEPT_LANES + strip->block * 4 + strip->lane / 32);
    for (u32 row = 0; row < STRIP; row++) {
        u32 lane = strip->lane + row;
        if (kept >> lane % 32 & 1) continue;
        u32 *words = &strip->tmem->words[lane][first],
            *undefined = &strip->tmem->undefined[lane][first];
        const u64 *from = sums->bits + row * count;
        for (u32 n = 0; n < count; n += 8)
            for (u32 i = n; i < n + 8; i++) words[i] = (u32)from[i];
        memset(undefined, 0, count * sizeof(u32));
        for (u32 n = 0; sums->undefined && n < count; n++)
            if ((strip->tmem->origins[lane][first + n] = sums->origins[row * count + n]))
                undefined[n] = low_bits(ptx_type_bits(p->form.sum_type));
    }
}

static void compute_strip(const TmemProduct *p, const Strip *strip) {
    Warp *warp = p->job->warp;
    Bench *bench = p->bench;
    load_a(p, strip);
    for (u32 side = 0; p->strip.scale_count && side < 2; side++) load_scales(p, strip, side);
    load_sums(p, strip, &bench->sums);
    bench_multiply(bench, &p->strip, warp->run->plain);
    if (warp->lanes.watches && !sums_are_finite(&p->strip, &bench->sums)) {
        load_sums(p, strip, &bench->packed);
        sums_judge(warp, p->job->insn->place, &p->strip, &bench->a, &bench->b, &bench->packed,
                   &bench->sums);
    }
    store_sums(p, strip);
}

static void compute_part(const TmemProduct *p, u32 part) {
    load_b(p, part);
    for (u32 block = 0; block < p->block_count; block++) {
        u32 position = 0; // among the rows of all parts
        FOR_EACH_BIT (group, p->groups) {
            if (position / p->rows == part)
                compute_strip(p, &(Strip){block, group * STRIP, position % p->rows,
                                          p->blocks[block]->tmem, &p->columns[block]});
            position += STRIP;
        }
    }
}

void tmem_product(const TmemJob *job) {
    const TmemOp *op = job->op;
    TmemProduct p = {.job = job, .bench = bench_of(job->warp)};
    p.adds = lanes_predicate(&job->warp->lanes, job->insn->arg[SOURCE_ADDS]) & job->lanes;
    if (!(p.block_count = tmem_blocks(job, p.blocks)) || !form_read(job, &p.form) || !lay_out(&p))
        return;
    for (u32 side = op->a_in_tmem; side < 2; side++)
        if (!descriptor_read(job, side ? SOURCE_B : SOURCE_A, p.form.transposed[side], p.form.bits,
                             &p.descriptors[side]))
            return;
    if (p.form.transposed[1] && zero_columns_shift(zero_columns(job)) * p.form.bits % 128) {
        warp_report_unsupported(job->warp, job->insn, "a shift of the columns of a transposed B");
        return;
    }
    describe_strip(&p);
    for (u32 i = 0; i < p.block_count; i++) p.columns[i] = touch_operands(&p, p.blocks[i]);
    for (u32 part = 0; part < p.parts; part++) compute_part(&p, part);
    for (u32 i = 0; op->shifts_a && i < p.block_count; i++)
        tmem_shift_rows(job, p.blocks[i], p.columns[i].a);
}
