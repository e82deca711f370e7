// Every operation gathers whole matrices, works on those, and spreads the result again.
#include "engine/cpu/operations/matrix/matrix.h"

#include "engine/cpu/fast.h"
#include "engine/cpu/operations/bulk.h"
#include "engine/cpu/operations/matrix/bad_sums.h"
#include "engine/cpu/operations/matrix/dot.h"
#include "engine/cpu/operations/matrix/registers.h"

#include <string.h>

static Multiply *multiply;
static QuickMultiply *quick_multiply;
static Fragment squares[2][5]; // 8 by 8 halves each; by whether they are transposed, and how many

typedef struct Bench {
    Dense a, b, sums, packed;
    ElementRun units[MOST_UNITS];
} Bench;

static Bench *bench_of(Warp *warp) {
    if (!warp->worker->bench) warp->worker->bench = xalloc(sizeof(Bench));
    return warp->worker->bench;
}

static const Insn *run_rows(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    Bench *bench = bench_of(warp);
    u32 count = insn->result_count + insn->source_count - 2U;
    const Fragment *fragment = &squares[insn->mode][count];
    Reference reference;
    u32 active = lanes->active;
    lanes->active &= low_bits(count * 8); // the other lanes' addresses are ignored
    reference_from(&reference, warp, insn, insn->detail, sources_of(insn));
    lanes->active = active;
    for (u32 row = 0; row < count * 8; row++)
        bench->units[row] = (ElementRun){reference.addresses[row], row * 8, 1};
    dense_begin(&bench->a, count * 8, 8, true);
    if (insn->op == OP_ROWS_LOAD) {
        dense_load(&bench->a, warp, insn->detail, AGENT_THREAD, 16, bench->units, count * 8);
        dense_to_registers(&bench->a, warp, fragment, insn->arg, count);
    } else {
        dense_from_registers(&bench->a, warp, fragment, insn->arg + 2);
        dense_store(&bench->a, warp, insn->detail, 16, bench->units, count * 8);
    }
    return insn + 1;
}

static const Insn *run_transpose(Lanes *lanes, const Insn *insn) {
    Dense *dense = &bench_of(warp_of(lanes))->a;
    dense_begin(dense, 8, 8, true);
    dense_from_registers(dense, warp_of(lanes), &squares[0][1], insn->arg + 1);
    dense_to_registers(dense, warp_of(lanes), &squares[1][1], insn->arg, 1);
    return insn + 1;
}

static const Insn *run_fragment(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    Bench *bench = bench_of(warp);
    const FragmentAccess *access = insn->detail;
    Reference reference;
    reference_from(&reference, warp, insn, access->site, sources_of(insn));
    taint_use(warp, insn, sources_of(insn)[2], USE_ADDRESS);
    u32 leader = lowest_bit(lanes->active), bits = ptx_type_bits(access->fragment->type), count = 0;
    u64 stride = lanes_source(lanes, sources_of(insn)[2])[leader];
    u32 line = access->transposed ? access->outer : access->inner;
    dense_begin(&bench->a, access->outer, access->inner, !access->transposed);
    u32 run = access->site->size * 8U / bits;
    for (u32 at = 0, row = 0; at < bench->a.count; at += line, row++)
        for (u32 i = 0; i < line; i += run)
            bench->units[count++] = (ElementRun){
                reference.addresses[leader] + (row * stride + i) * bits / 8, at + i, 1};
    if (insn->op == OP_FRAGMENT_LOAD) {
        dense_load(&bench->a, warp, access->site, AGENT_THREAD, bits, bench->units, count);
        dense_to_registers(&bench->a, warp, access->fragment, insn->arg, insn->result_count);
    } else {
        dense_from_registers(&bench->a, warp, access->fragment, insn->arg + 3);
        dense_store(&bench->a, warp, access->site, bits, bench->units, count);
    }
    return insn + 1;
}

// PTX ISA, "Shared Memory Matrix Layout".
typedef struct Descriptor {
    u32 start, leading, stride, base, width;
    bool transposed;
} Descriptor;

static u32 address_in(const Descriptor *d, u32 outer, u32 k, u32 bits) {
    u32 line = d->transposed ? k : outer, byte = (d->transposed ? outer : k) * bits / 8;
    bool swapped = d->transposed && d->width == UNIT_BYTES;
    u32 address = d->start + line % 8 * d->width + line / 8 * (swapped ? d->leading : d->stride) +
                  (byte >> lowest_bit(d->width)) * (swapped ? d->stride : d->leading) +
                  (byte & (d->width - 1));
    return swizzled(address - d->base, d->width) + d->base;
}

static void load_described(Warp *warp, const Insn *insn, const Operand *words, Dense *dense,
                           u32 first, u32 outer, u32 depth, bool transposed) {
    const Product *p = insn->detail;
    ElementRun *units = bench_of(warp)->units;
    taint_use(warp, insn, words[0], USE_ADDRESS);
    taint_use(warp, insn, words[1], USE_ADDRESS);
    u32 leader = lowest_bit(warp->lanes.active), bits = ptx_type_bits(p->a->type),
        run = UNIT_BYTES * 8 / bits, count = 0;
    u32 low = lanes_source(&warp->lanes, words[0])[leader],
        high = lanes_source(&warp->lanes, words[1])[leader];
    Descriptor descriptor = {(low & 0x3fff) << 4,
                             (low >> 16 & 0x3fff) << 4,
                             (high & 0x3fff) << 4,
                             (high >> 17 & 7) << 7,
                             high >> 30 ? 256U >> (high >> 30) : UNIT_BYTES,
                             transposed};
    for (u32 i = 0; i < outer; i += transposed ? run : 1)
        for (u32 k = 0; k < depth; k += transposed ? 1 : run)
            units[count++] = (ElementRun){address_in(&descriptor, first + i, k, bits),
                                          dense_at(dense, (Spot){(u16)i, (u16)k}),
                                          transposed ? dense->outer_step : dense->inner_step};
    dense_load(dense, warp, p->site, AGENT_PRODUCT, bits, units, count);
}

// PTX ISA, "Sparse matrix storage". Four bits of metadata say where two halves of a chunk go.
static void expand(const Product *p, const u32 *metadata, const Dense *packed, Dense *a) {
    u32 bits = ptx_type_bits(p->a->type),
        chunk = bits == 32  ? 2
                : bits == 4 ? 8
                            : 4,
        chunks = p->depth / chunk;
    memset(a->bits, ptx_type_is_float(p->a->type) ? (u8)ABSENT_ELEMENT : 0, a->count * sizeof(u64));
    for (u32 row = 0; row < p->rows; row++) {
        for (u32 c = 0; c < chunks; c++) {
            u32 nibble =
                bits >= 16 ? c / 4 * 8 + row / 8 * 4 + c % 4 : c / 8 * 16 + row / 8 * 8 + c % 8;
            u32 lane = row % 8 * 4 + (p->selector * chunks / 4 + nibble / 8) % 4;
            u32 code = metadata[lane] >> nibble % 8 * 4;
            for (u32 i = 0; i < chunk / 2; i++) {
                u32 place = chunk == 2
                                ? code >> 1 & 1
                                : (code >> i * 4 / chunk * 2 & 3) * (chunk / 4) + i % (chunk / 4);
                u32 from = row * p->depth / 2 + c * chunk / 2 + i,
                    to = row * p->depth + c * chunk + place;
                a->bits[to] = packed->bits[from];
                if (packed->undefined && packed->origins[from])
                    dense_spoil(a, to, packed->origins[from]);
            }
        }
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

// With no registers, they are zeros.
static void load_addends(const Warp *warp, const Product *p, const Operand *registers, Dense *to) {
    dense_begin(to, p->rows, p->columns, true);
    if (registers)
        dense_from_registers(to, warp, p->c, registers);
    else
        memset(to->bits, 0, to->count * sizeof(u64));
}

static const Insn *run_product(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    Bench *bench = bench_of(warp);
    const Product *p = insn->detail;
    const Operand *a = sources_of(insn), *b = a + p->a_words, *c = b + p->b_words,
                  *rest = c + p->c_words;
    Dense *given = p->sparse ? &bench->packed : &bench->a;
    if (p->site) product_starts(warp, insn);
    dense_begin(&bench->a, p->rows, p->depth, true);
    dense_begin(given, p->rows, p->depth >> p->sparse, true);
    dense_begin(&bench->b, p->four_products ? 32 : p->columns, p->depth, false);
    if (p->a_in_memory)
        load_described(warp, insn, a, given, warp->index % 4 * p->rows, p->rows,
                       p->depth >> p->sparse, p->a_transposed);
    else
        dense_from_registers(given, warp, p->a, a);
    if (p->sparse) expand(p, lanes_source(lanes, *rest++), given, &bench->a);
    if (p->site)
        load_described(warp, insn, b, &bench->b, 0, p->columns, p->depth, p->b_transposed);
    else
        dense_from_registers(&bench->b, warp, p->b, b);
    bool adds = !p->site || lanes_predicate(lanes, *rest) & lanes->active;
    load_addends(warp, p, adds ? c : NULL, &bench->sums);

    u32 rows = p->four_products ? 8 : p->rows;
    for (u32 row = 0; row < p->rows; row += rows) {
        const u64 *left = bench->a.bits + row * p->depth, *right = bench->b.bits + row;
        u64 *sums = bench->sums.bits + row * p->columns;
        if (warp->run->plain || !quick_multiply(p, left, right, bench->b.inner_step, sums, rows))
            multiply(p, left, right, bench->b.inner_step, sums, rows);
    }
    if (bench->a.undefined || bench->b.undefined || bench->sums.undefined) spoil_sums(p, bench);
    if (lanes->watches && !sums_are_finite(p, &bench->sums)) {
        load_addends(warp, p, adds ? c : NULL, &bench->packed);
        sums_judge(warp, insn, &bench->a, &bench->b, &bench->packed, &bench->sums);
    }
    dense_to_registers(&bench->sums, warp, p->d, insn->arg, insn->result_count);
    return insn + 1;
}

static Fragment squares_of(u32 count, bool transposed) {
    Fragment fragment = {.type = PTX_B16, .element_count = count * 2};
    FOR_ALL_LANES (lane) {
        u16 row = (u16)(lane / 4), column = (u16)(lane % 4 * 2);
        fragment.lanes[lane] = transposed ? (Spot){column, row} : (Spot){row, column};
    }
    for (u32 e = 0; e < count * 2; e++)
        fragment.elements[e] =
            (Spot){(u16)(e / 2 * 8 + (transposed ? e % 2 : 0)), (u16)(transposed ? 0 : e % 2)};
    return fragment;
}

void matrix_handlers(Handler *table, Simd simd) {
    multiply = FAST_FOR(simd, multiply);
    quick_multiply = FAST_FOR(simd, quick_multiply);
    for (u32 count = 1; count <= 4; count++)
        for (u32 transposed = 0; transposed < 2; transposed++)
            squares[transposed][count] = squares_of(count, transposed);
    table[OP_ROWS_LOAD] = table[OP_ROWS_STORE] = run_rows;
    table[OP_TRANSPOSE] = run_transpose;
    table[OP_FRAGMENT_LOAD] = table[OP_FRAGMENT_STORE] = run_fragment;
    table[OP_PRODUCT] = run_product;
    table[OP_PRODUCT_FENCE] = run_product_fence;
    table[OP_PRODUCT_USE] = run_product_use;
}
