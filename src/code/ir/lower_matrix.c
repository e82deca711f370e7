// ldmatrix, stmatrix, movmatrix, mma, wmma and wgmma.
#include "code/ir/builder.h"
#include "code/ir/fragment.h"
#include "code/ir/sync.h"

typedef struct Sizes {
    u32 m, n, k;
} Sizes;

static Sizes checked_sizes(Lower *lower) {
    const u32 *shape = lower->decoded->shape;
    Sizes sizes = {shape[0], shape[1], shape[2] ? shape[2] : 8};
    if (sizes.m && sizes.m % 8 == 0 && sizes.m <= 64 && sizes.n && sizes.n % 8 == 0 &&
        sizes.n <= MOST_COLUMNS && sizes.k >= 4 && count_bits(sizes.k) == 1 &&
        sizes.k <= MOST_DEPTH)
        return sizes;
    lower_refuse(lower);
    return (Sizes){8, 8, 8};
}

// Returns how many words it added.
static u32 add_words(Lower *lower, Operands *words, u32 index, bool results, bool wide) {
    const PtxOperand *operand = lower_operand(lower, index);
    u32 count = lower_element_count(operand);
    for (u32 i = 0; i < count; i++) {
        const PtxOperand *item = operand->kind == PTX_OPERAND_VECTOR ? &operand->items[i] : operand;
        Value value =
            (results ? lower_target : lower_source)(lower, item, wide ? PTX_B64 : PTX_B32);
        VEC_PUSH(words, value.lo);
        if (wide) VEC_PUSH(words, value.hi);
    }
    return count << wide;
}

static u32 add_fragment(Lower *lower, Operands *words, u32 index, bool results,
                        const Fragment *fragment) {
    u32 count = add_words(lower, words, index, results, fragment->type == PTX_F64);
    u32 needed = fragment_words(fragment);
    if (!needed || count % needed || (count != needed && count != 8)) lower_refuse(lower);
    return count;
}

static Insn *emit(Lower *lower, Op op, u32 result_count, Operands *words) {
    lower_converge(lower);
    Insn *insn =
        lower_emit(lower, op, result_count, (u32)words->count - result_count, words->items);
    VEC_FREE(words);
    return insn;
}

// ldmatrix's m8n16 and m16n16, and stmatrix's m16n8. Those of 16 rows are always transposed.
static ByteRows *take_byte_rows(Lower *lower, Sizes sizes, bool loads) {
    ByteRows *rows = ARENA_NEW(lower_arena(lower), ByteRows, 1);
    bool transposed = lower_take(lower, "trans");
    u32 each = transposed ? sizes.n : sizes.m, count = lower->decoded->count;
    rows->rows = each * count;
    rows->bits = lower_take_padding(lower);
    if (sizes.m != (transposed ? 16 : 8) || sizes.n != (loads ? 16 : 8) || rows->rows > WARP_SIZE ||
        (rows->bits == 8 && lower_type(lower, 0) != PTX_B8))
        lower_refuse(lower);
    rows->fragment = fragment_of_bytes(lower, each, count, transposed);
    return rows;
}

u32 lower_take_padding(Lower *lower) {
    if (!lower_take(lower, "b8x16")) return 8;
    return lower_take_required(lower, "b4x16_p64 b6x16_p32") ? 6 : 4;
}

static void lower_rows(Lower *lower) {
    bool loads = lower_is(lower, OPCODE_LDMATRIX);
    Sizes sizes = checked_sizes(lower);
    ByteRows *bytes = sizes.m == 8 && sizes.n == 8 ? NULL : take_byte_rows(lower, sizes, loads);
    u32 count = bytes ? bytes->rows / 8 : lower->decoded->count;
    if (!bytes && lower_type(lower, 0) != PTX_B16) lower_refuse(lower);
    AccessAddress address = lower_address(lower, lower_operand(lower, loads), lower->decoded->space,
                                          lower->decoded->size);
    address.site->element_size = bytes ? 1 : 2;
    Operands words = {0};
    if (loads) add_words(lower, &words, 0, true, false);
    VEC_PUSH(&words, address.value.lo);
    VEC_PUSH(&words, address.value.hi);
    if (!loads) add_words(lower, &words, 1, false, false);
    if (words.count != count + 2) lower_refuse(lower);
    if (bytes) {
        bytes->site = address.site;
        emit(lower, OP_BYTE_ROWS, loads ? (u32)words.count - 2 : 0, &words)->detail = bytes;
        return;
    }
    Insn *insn =
        emit(lower, loads ? OP_ROWS_LOAD : OP_ROWS_STORE, loads ? (u32)words.count - 2 : 0, &words);
    insn->detail = address.site;
    insn->mode = lower_take(lower, "trans");
}

static void lower_movmatrix(Lower *lower) {
    Operands words = {0};
    Sizes sizes = checked_sizes(lower);
    if (sizes.m != 8 || sizes.n != 8 || lower_type(lower, 0) != PTX_B16) lower_refuse(lower);
    if (add_words(lower, &words, 0, true, false) + add_words(lower, &words, 1, false, false) != 2)
        lower_refuse(lower);
    emit(lower, OP_TRANSPOSE, 1, &words);
}

static bool is_factor_type(PtxType type) {
    return type == PTX_F16 || type == PTX_BF16 || type == PTX_TF32 || type == PTX_F64 ||
           type == PTX_E4M3 || type == PTX_E5M2 || type == PTX_U8 || type == PTX_S8 ||
           type == PTX_U4 || type == PTX_S4 || type == PTX_B1 || type == PTX_E2M1;
}

static bool is_sum_type(PtxType type) {
    return type == PTX_F16 || type == PTX_F32 || type == PTX_F64 || type == PTX_S32;
}

static bool is_wmma(const Lower *lower) {
    return lower_is(lower, OPCODE_WMMA_LOAD) || lower_is(lower, OPCODE_WMMA_STORE) ||
           lower_is(lower, OPCODE_WMMA_MMA);
}

static const Fragment *checked_fragment(Lower *lower, Role role, PtxType type, u32 outer,
                                        u32 inner) {
    if (!(role == ROLE_SUMS ? is_sum_type : is_factor_type)(type))
        lower_refuse(lower), type = PTX_F16;
    const Fragment *fragment = fragment_of(lower, role, type, outer, inner, is_wmma(lower));
    if (outer > MOST_ROWS || fragment->element_count * WARP_SIZE != outer * inner)
        lower_refuse(lower);
    return fragment;
}

static void lower_fragment_access(Lower *lower) {
    bool loads = lower_is(lower, OPCODE_WMMA_LOAD);
    Sizes sizes = checked_sizes(lower);
    u32 letter = lower_take_choice(lower, "a b c d");
    Role role = (Role)MIN(letter, ROLE_SUMS);
    PtxType type = lower_type(lower, 0);
    FragmentAccess access = {.outer = role == ROLE_B ? sizes.n : sizes.m,
                             .inner = role == ROLE_SUMS ? sizes.n : sizes.k};
    access.transposed = lower->decoded->by_columns[0] != (role == ROLE_B);
    access.fragment = checked_fragment(lower, role, type, access.outer, access.inner);
    u32 line = access.transposed ? access.outer : access.inner,
        bits = ptx_type_bits(access.fragment->type);
    if (line * bits < 32 || access.inner * access.outer * bits > 8192) lower_refuse(lower);
    AccessAddress address = lower_address(lower, lower_operand(lower, loads), lower->decoded->space,
                                          MIN(line * bits / 8, 16));
    address.site->element_size = (u8)MAX(bits / 8, 1);
    access.site = address.site;
    Operands words = {0};
    u32 results = loads ? add_fragment(lower, &words, 0, true, access.fragment) : 0;
    VEC_PUSH(&words, address.value.lo);
    VEC_PUSH(&words, address.value.hi);
    VEC_PUSH(&words, lower->instruction->operand_count > 2 ? lower_word(lower, 2)
                                                           : lower_constant(lower, line));
    if (!loads) add_fragment(lower, &words, 1, false, access.fragment);
    emit(lower, loads ? OP_FRAGMENT_LOAD : OP_FRAGMENT_STORE, results, &words)->detail =
        arena_copy(lower_arena(lower), &access, sizeof access);
}

static Product take_product(Lower *lower) {
    Sizes sizes = checked_sizes(lower);
    Product product = {.rows = sizes.m, .columns = sizes.n, .depth = sizes.k};
    product.sparse = lower_take_one(lower, "sp sp::ordered_metadata") >= 0;
    product.saturates = lower_take(lower, "satfinite");
    product.counts_xor = lower_take_one(lower, "and xor") == 1;
    product.rounding = (Rounding)lower_take_choice(lower, "rn rz rm rp");
    lower_take(lower, "popc"); // single bits have no other sum
    return product;
}

static i32 take_constant(Lower *lower, u32 index) {
    const PtxOperand *operand = lower_operand(lower, index);
    if (operand->kind != PTX_OPERAND_INT) lower_refuse(lower);
    return (i32)operand->value;
}

static void emit_product(Lower *lower, const Product *product, u32 results, Operands *words) {
    PtxType a = product->a->type, b = product->b->type;
    bool floats = ptx_type_is_float(a);
    if (ptx_type_bits(a) != ptx_type_bits(b) || floats != ptx_type_is_float(b) ||
        floats != ptx_type_is_float(product->c->type) ||
        floats != ptx_type_is_float(product->d->type) ||
        (a == PTX_F64) != (product->d->type == PTX_F64) || (floats && product->saturates) ||
        (a != PTX_F64 && product->rounding) ||
        (product->sparse && (a == PTX_F64 || a == PTX_B1 || product->rows != 16)) ||
        product->depth * ptx_type_bits(a) > 1024)
        lower_refuse(lower);
    emit(lower, OP_PRODUCT, results, words)->detail =
        arena_copy(lower_arena(lower), product, sizeof *product);
}

u32 lower_take_scale_count(Lower *lower, ProductKind kind) {
    if (kind < KIND_MXF8F6F4) return 0;
    static const u8 counts[] = {1, 2, 4, 4, 0};
    int given = lower_take_one(lower, "scale_vec::1X scale_vec::2X scale_vec::4X block16 block32");
    u32 usual = kind == KIND_MXF8F6F4 ? 1 : 2, count = given < 0 ? usual : counts[given] ?: usual;
    if (!lower_take(lower, "block_scale") ||
        (count != usual && (count != 4 || kind != KIND_MXF4NVF4)))
        lower_refuse(lower);
    return count;
}

// Blackwell's kinds. Returns whether it has one, and leaves in `types` those of the fragments.
static bool take_narrow_kind(Lower *lower, Product *p, PtxType types[2]) {
    int index = lower_take_one(lower, "kind::f8f6f4 kind::mxf8f6f4 kind::mxf4 kind::mxf4nvf4");
    if (index < 0) {
        if (types[0] == PTX_E2M1 || types[1] == PTX_E2M1) lower_refuse(lower);
        return false;
    }
    ProductKind kind = KIND_F8F6F4 + index;
    p->summation = kind >= KIND_MXF4 ? SUM_OF_BLOCKS : SUM_FUSED;
    if ((p->scale_count = lower_take_scale_count(lower, kind)))
        p->scale_type = lower_type(lower, 4);
    if (p->scale_count && p->scale_type != PTX_UE8M0 && p->scale_type != PTX_UE4M3)
        lower_refuse(lower);
    for (u32 i = 0; i < 2; i++) {
        if (types[i] == PTX_E3M2 || types[i] == PTX_E2M3 || types[i] == PTX_E2M1)
            p->narrow[i] = types[i];
        if (p->narrow[i] && kind < KIND_MXF4) types[i] = PTX_E4M3;
        if (kind >= KIND_MXF4 ? types[i] != PTX_E2M1 : types[i] != PTX_E4M3 && types[i] != PTX_E5M2)
            lower_refuse(lower);
    }
    if (p->rows != 16 || p->columns != 8 || p->depth * ptx_type_bits(types[0]) != 256U << p->sparse)
        lower_refuse(lower);
    return true;
}

static void add_scales(Lower *lower, Operands *words, u32 first) {
    for (u32 i = first; i < first + 4; i += 2) {
        if (add_words(lower, words, i, false, false) != 1 ||
            add_words(lower, words, i + 1, false, false) != 2)
            lower_refuse(lower);
    }
}

static void lower_mma(Lower *lower) {
    Product p = take_product(lower);
    bool implied = lower->instruction->type_count == 2;
    const u32 *by_columns = lower->decoded->by_columns;
    PtxType d = lower_type(lower, 0), c = lower_type(lower, implied ? 1 : 3);
    PtxType a = implied ? PTX_F16 : lower_type(lower, 1),
            b = implied ? PTX_F16 : lower_type(lower, 2);
    p.four_products = a == PTX_F16 && p.depth == 4 && p.rows == 8 && p.columns == 8 &&
                      is_sum_type(c) && is_sum_type(d);
    if (p.four_products) {
        p.rows = 32;
        p.summation = SUM_IN_ORDER;
        p.a = fragment_of_quarters(lower, ROLE_A, a, !by_columns[0]);
        p.b = fragment_of_quarters(lower, ROLE_B, a, by_columns[1]);
        p.c = fragment_of_quarters(lower, ROLE_SUMS, c, true);
        p.d = fragment_of_quarters(lower, ROLE_SUMS, d, true);
    } else {
        PtxType types[] = {a, b};
        // Before sm_120, mma has no 8-bit floats of its own.
        if (!take_narrow_kind(lower, &p, types) && (a == PTX_E4M3 || a == PTX_E5M2) &&
            lower->function->module->target < 120)
            p.summation = SUM_THROUGH_F16;
        if (a == PTX_TF32 && is_wmma(lower)) p.summation = SUM_FUSED_HALVES;
        p.a = checked_fragment(lower, ROLE_A, types[0], p.rows, p.depth >> p.sparse);
        p.b = checked_fragment(lower, ROLE_B, types[1], p.columns, p.depth);
        p.c = checked_fragment(lower, ROLE_SUMS, c, p.rows, p.columns);
        p.d = checked_fragment(lower, ROLE_SUMS, d, p.rows, p.columns);
    }
    Operands words = {0};
    u32 results = add_fragment(lower, &words, 0, true, p.d);
    p.a_words = add_fragment(lower, &words, 1, false, p.a);
    p.b_words = add_fragment(lower, &words, 2, false, p.b);
    p.c_words = add_fragment(lower, &words, 3, false, p.c);
    if (p.sparse) VEC_PUSH(&words, lower_word(lower, 4));
    if (p.sparse) p.selector = (u32)take_constant(lower, 5);
    if (p.scale_count) add_scales(lower, &words, p.sparse ? 6 : 4);
    emit_product(lower, &p, results, &words);
}

// A product is one operation of four warps. An H200 starts it only when all have come, and ends it
// for all at once, though the PTX manual promises to wait only for the one warp.
static void join_warpgroup(Lower *lower) {
    Operand threads = lower_constant(lower, WARPGROUP_WARPS * WARP_SIZE);
    EMIT(lower, OP_BARRIER, 0, lower_constant(lower, 0), threads)->mode =
        BARRIER_SYNC | BARRIER_COUNTED | BARRIER_WARPGROUP;
}

static void lower_group_product(Lower *lower) {
    join_warpgroup(lower);
    Product p = take_product(lower);
    if (p.rows != 64) lower_refuse(lower);
    p.rows = 16;
    PtxType a = lower_type(lower, 1);
    p.summation = a == PTX_E4M3 || a == PTX_E5M2 ? SUM_FUSED_FP8 : SUM_FUSED;
    p.a = checked_fragment(lower, ROLE_A, a, p.rows, p.depth >> p.sparse);
    p.b = checked_fragment(lower, ROLE_B, lower_type(lower, 2), 8, p.depth); // only for its type
    p.c = p.d = checked_fragment(lower, ROLE_SUMS, lower_type(lower, 0), p.rows, p.columns);
    if (p.depth * ptx_type_bits(a) != 256U << p.sparse || a == PTX_E2M1) lower_refuse(lower);
    p.site = lower_site(lower, PTX_SHARED, 16);
    p.a_in_memory = lower_operand(lower, 1)->kind != PTX_OPERAND_VECTOR;
    Operands words = {0};
    u32 results = add_fragment(lower, &words, 0, true, p.d), next = 3;
    p.a_words = p.a_in_memory ? add_words(lower, &words, 1, false, true)
                              : add_fragment(lower, &words, 1, false, p.a);
    p.b_words = add_words(lower, &words, 2, false, true);
    p.c_words = add_fragment(lower, &words, 0, false, p.c);
    if (p.sparse) VEC_PUSH(&words, lower_word(lower, next++));
    if (p.sparse) p.selector = (u32)take_constant(lower, next++);
    VEC_PUSH(&words, lower_source(lower, lower_operand(lower, next++), PTX_PRED).lo);
    if (ptx_type_is_float(a))
        p.negated = take_constant(lower, next) != take_constant(lower, next + 1);
    if (a == PTX_F16 || a == PTX_BF16) {
        p.a_transposed = p.a_in_memory && take_constant(lower, next + 2);
        p.b_transposed = take_constant(lower, next + 2 + p.a_in_memory);
    }
    emit_product(lower, &p, results, &words);
}

static void lower_group_commit(Lower *lower) {
    lower_converge(lower);
    lower_emit(lower, OP_ASYNC_COMMIT, 0, 0, NULL)->mode = ASYNC_MATRIX;
}

static void lower_group_wait(Lower *lower) {
    lower_converge(lower);
    EMIT(lower, OP_ASYNC_WAIT, 0, lower_word(lower, 0))->mode = ASYNC_MATRIX;
    join_warpgroup(lower);
}

Lowering *const matrix_lowerings[OPCODE_COUNT] = {
    [OPCODE_LDMATRIX] = lower_rows,
    [OPCODE_STMATRIX] = lower_rows,
    [OPCODE_MOVMATRIX] = lower_movmatrix,
    [OPCODE_MMA] = lower_mma,
    [OPCODE_WMMA_MMA] = lower_mma,
    [OPCODE_WMMA_LOAD] = lower_fragment_access,
    [OPCODE_WMMA_STORE] = lower_fragment_access,
    [OPCODE_WGMMA_MMA_ASYNC] = lower_group_product,
    [OPCODE_WGMMA_COMMIT_GROUP] = lower_group_commit,
    [OPCODE_WGMMA_WAIT_GROUP] = lower_group_wait,
};
