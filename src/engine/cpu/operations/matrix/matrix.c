// Every operation gathers whole matrices, works on those, and spreads the result again.
#include "engine/cpu/operations/matrix/matrix.h"

#include "engine/cpu/operations/matrix/bad_sums.h"
#include "engine/cpu/operations/matrix/bench.h"
#include "engine/cpu/operations/matrix/descriptor.h"
#include "engine/cpu/operations/matrix/registers.h"

#include <string.h>

static Fragment squares[2][5]; // 8 by 8 halves each; by whether they are transposed, and how many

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

static const Insn *run_byte_rows(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    Bench *bench = bench_of(warp);
    const ByteRows *rows = insn->detail;
    Reference reference;
    u32 active = lanes->active;
    lanes->active &= low_bits(rows->rows);
    reference_from(&reference, warp, insn, rows->site, sources_of(insn));
    lanes->active = active;
    for (u32 row = 0; row < rows->rows; row++)
        bench->units[row] = (ElementRun){reference.addresses[row], row * UNIT_BYTES, 1};
    dense_begin(&bench->a, rows->rows, UNIT_BYTES, true);
    if (insn->result_count) {
        dense_load(&bench->a, warp, rows->site, AGENT_THREAD, 8, bench->units, rows->rows);
        dense_unpad(&bench->a, rows->bits, bench->units, rows->rows);
        dense_to_registers(&bench->a, warp, rows->fragment, insn->arg, insn->result_count);
    } else {
        dense_from_registers(&bench->a, warp, rows->fragment, insn->arg + 2);
        dense_store(&bench->a, warp, rows->site, 8, bench->units, rows->rows);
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

static void load_described(Warp *warp, const Insn *insn, const Operand *words, Dense *dense,
                           u32 first, u32 outer, u32 depth, bool transposed) {
    const Product *p = insn->detail;
    taint_use(warp, insn, words[0], USE_ADDRESS);
    taint_use(warp, insn, words[1], USE_ADDRESS);
    u32 leader = lowest_bit(warp->lanes.active), bits = ptx_type_bits(p->a->type);
    u32 low = lanes_source(&warp->lanes, words[0])[leader],
        high = lanes_source(&warp->lanes, words[1])[leader];
    Descriptor descriptor = descriptor_of(warp->run, low, high, transposed);
    ElementRun *units = bench_of(warp)->units;
    u32 count = descriptor_units(&descriptor, dense, first, outer, depth, bits, units);
    dense_load(dense, warp, p->site, AGENT_PRODUCT, bits, units, count);
}

// PTX ISA, "Sparse matrix storage".
static void expand(const Product *p, const u32 *metadata, Bench *bench) {
    u32 bits = ptx_type_bits(p->a->type), chunks = p->depth / sparse_chunk(bits);
    for (u32 row = 0; row < p->rows; row++) {
        for (u32 c = 0; c < chunks; c++) {
            u32 nibble =
                bits >= 16 ? c / 4 * 8 + row / 8 * 4 + c % 4 : c / 8 * 16 + row / 8 * 8 + c % 8;
            u32 lane = row % 8 * 4 + (p->selector * chunks / 4 + nibble / 8) % 4;
            bench->codes[row * chunks + c] = (u8)(metadata[lane] >> nibble % 8 * 4);
        }
    }
    bench_expand(bench, p, bits);
}

// PTX ISA, "Block Scaling for mma.sync". A pair of each four lanes has the scales of two rows of A,
// and one of them those of a column of B.
static void take_scales(Warp *warp, const Insn *insn, const Operand *words, Bench *bench) {
    const Product *p = insn->detail;
    u32 leader = lowest_bit(warp->lanes.active);
    for (u32 side = 0; side < 2; side++, words += 3) {
        taint_use(warp, insn, words[1], USE_ADDRESS);
        taint_use(warp, insn, words[2], USE_ADDRESS);
        u32 shift = lanes_source(&warp->lanes, words[1])[leader] % 4 * 8,
            chosen = lanes_source(&warp->lanes, words[2])[leader];
        Taint taint;
        taint_get(warp, words[0], &taint);
        for (u32 i = 0; i < (side ? p->columns : p->rows); i++) {
            u32 lane = i % 8 * 4 + (side ? chosen : chosen * 2 + i / 8) % 4;
            HeldWord word = {.value = lanes_source(&warp->lanes, words[0])[lane] >> shift};
            if (taint.lanes >> lane & 1)
                word.undefined = taint.bits[lane] >> shift, word.origin = taint.origins[lane];
            bench_scale(bench, p, side, i, word);
        }
    }
}

// Gives the product in the form that the arithmetic takes.
static const Product *widen_factors(Warp *warp, const Insn *insn, const Operand *scales,
                                    Product *room) {
    const Product *p = insn->detail;
    Bench *bench = bench_of(warp);
    *room = *p;
    for (u32 side = 0; side < 2; side++) {
        if (!p->narrow[side]) continue;
        bool in_middle = p->narrow[side] == PTX_E2M1 && p->summation != SUM_OF_BLOCKS;
        dense_to_e4m3(side ? &bench->b : &bench->a, p->narrow[side], in_middle);
        *(side ? &room->b : &room->a) = elements_of(PTX_E4M3);
    }
    if (p->scale_count) take_scales(warp, insn, scales, bench);
    for (u32 side = 0; side < 2; side++) room->scales[side] = bench->scales[side];
    return room;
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
    if (p->sparse) expand(p, lanes_source(lanes, *rest++), bench);
    if (p->site)
        load_described(warp, insn, b, &bench->b, 0, p->columns, p->depth, p->b_transposed);
    else
        dense_from_registers(&bench->b, warp, p->b, b);
    bool adds = !p->site || lanes_predicate(lanes, *rest) & lanes->active;
    load_addends(warp, p, adds ? c : NULL, &bench->sums);

    Product widened;
    if (p->narrow[0] || p->narrow[1] || p->scale_count)
        p = widen_factors(warp, insn, rest, &widened);
    bench_multiply(bench, p, warp->run->plain);
    if (lanes->watches && !sums_are_finite(p, &bench->sums)) {
        load_addends(warp, p, adds ? c : NULL, &bench->packed);
        sums_judge(warp, insn->place, p, &bench->a, &bench->b, &bench->packed, &bench->sums);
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
    bench_set_up(simd);
    for (u32 count = 1; count <= 4; count++)
        for (u32 transposed = 0; transposed < 2; transposed++)
            squares[transposed][count] = squares_of(count, transposed);
    table[OP_ROWS_LOAD] = table[OP_ROWS_STORE] = run_rows;
    table[OP_BYTE_ROWS] = run_byte_rows;
    table[OP_TRANSPOSE] = run_transpose;
    table[OP_FRAGMENT_LOAD] = table[OP_FRAGMENT_STORE] = run_fragment;
    table[OP_PRODUCT] = run_product;
    table[OP_PRODUCT_FENCE] = run_product_fence;
    table[OP_PRODUCT_USE] = run_product_use;
}
