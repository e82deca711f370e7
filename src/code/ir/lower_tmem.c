// The tcgen05 instructions. PTX ISA, "TensorCore 5th Generation Family Instructions".
#include "code/ir/builder.h"
#include "code/ir/fragment.h"
#include "code/ir/tmem.h"

enum { MOST_MOVED_WORDS = 128, SHARED_UNIT_BYTES = 16 };

static TmemOp *new_op(Lower *lower, const Site *site) {
    TmemOp *op = ARENA_NEW(lower_arena(lower), TmemOp, 1);
    op->site = site ? site : lower_site(lower, PTX_SHARED, SHARED_UNIT_BYTES);
    op->pair = lower->decoded->effects & EFFECT_PAIRS;
    return op;
}

static Operand tmem_address(Lower *lower, u32 index) {
    const PtxOperand *operand = lower_operand(lower, index);
    if (operand->kind != PTX_OPERAND_ADDRESS) {
        lower_refuse(lower);
        return lower_constant(lower, 0);
    }
    Operand base = lower_source(lower, operand->items, PTX_U32).lo;
    if (!operand->value) return base;
    return lower_operation(lower, OP_ADD_32, 0, base, lower_constant(lower, (u32)operand->value));
}

static u32 immediate(Lower *lower, u32 index) {
    u32 value = 0;
    if (!lower_is_constant(lower, lower_word(lower, index), &value)) lower_refuse(lower);
    return value;
}

static void put_wide(Lower *lower, u32 index, Operand *words) {
    Value value = lower_source(lower, lower_operand(lower, index), PTX_B64);
    words[0] = value.lo;
    words[1] = value.hi;
}

static void lower_allocate(Lower *lower) {
    AccessAddress to = lower_address(lower, lower_operand(lower, 0), lower->decoded->space, 4);
    Operand columns = lower_word(lower, 1);
    to.site->allocates = true;
    TmemOp *op = new_op(lower, to.site);
    lower_converge(lower);
    EMIT(lower, OP_TMEM_ALLOCATE, 0, to.value.lo, to.value.hi, columns)->detail = op;
}

static void lower_free(Lower *lower) {
    Operand address = lower_word(lower, 0), columns = lower_word(lower, 1);
    TmemOp *op = new_op(lower, NULL);
    lower_converge(lower);
    EMIT(lower, OP_TMEM_FREE, 0, address, columns)->detail = op;
}

static void lower_relinquish(Lower *lower) {
    TmemOp *op = new_op(lower, NULL);
    lower_converge(lower);
    lower_emit(lower, OP_TMEM_RELINQUISH, 0, 0, NULL)->detail = op;
}

// Returns how many registers it moves; 0 after a refusal.
static u32 take_shape(Lower *lower, TmemOp *op, const PtxOperand *registers, u32 split_index) {
    op->shape = lower_take_required(lower, "32x32b 16x64b 16x128b 16x256b 16x32bx2");
    op->halves = lower_take_one(lower, "pack::16b unpack::16b") >= 0;
    if (op->shape == TMEM_16X32X2) op->split = immediate(lower, split_index);
    u32 count = lower->decoded->count * (op->shape == TMEM_16X256   ? 4
                                         : op->shape == TMEM_16X128 ? 2
                                                                    : 1);
    if (count != lower_element_count(registers) || count > MOST_MOVED_WORDS) lower_refuse(lower);
    return lower->refusal ? 0 : count;
}

// tcgen05.ld.red also gives each thread the least or the greatest of its words.
static void reduce_words(Lower *lower, const Operand *words, u32 count) {
    static const Op ops[][2] = {
        {OP_MIN_U32, OP_MAX_U32}, {OP_MIN_S32, OP_MAX_S32}, {OP_MIN_F32, OP_MAX_F32}};
    PtxType type = lower_type(lower, 0);
    bool is_float = type == PTX_F32, sizes = is_float && lower_take(lower, "abs");
    Op op = ops[is_float ? 2 : type == PTX_S32][lower_take_required(lower, "min max")];
    u32 mode = is_float && lower_take(lower, "NaN") ? MODE_NAN : 0;
    Operand extreme = lower_constant(lower, 0);
    for (u32 i = 0; i < count; i++) {
        Operand word = sizes ? lower_unary(lower, OP_ABS_F32, 0, words[i]) : words[i];
        extreme = i ? lower_operation(lower, op, mode, extreme, word) : word;
    }
    EMIT(lower, OP_MOVE, 1, lower_target(lower, lower_operand(lower, 1), type).lo, extreme);
}

static void lower_load(Lower *lower) {
    TmemOp *op = new_op(lower, NULL);
    u32 reduces = lower_take(lower, "red");
    const PtxOperand *registers = lower_operand(lower, 0);
    u32 count = take_shape(lower, op, registers, 2 + reduces);
    if (!count) return;
    Operand args[MOST_MOVED_WORDS + 1];
    for (u32 i = 0; i < count; i++) args[i] = lower_temporary(lower);
    args[count] = tmem_address(lower, 1 + reduces);
    lower_converge(lower);
    lower_emit(lower, OP_TMEM_LOAD, count, 1, args)->detail = op;
    lower_unpack(lower, registers, PTX_B32, args, 0);
    if (reduces) reduce_words(lower, args, count);
}

static void lower_store(Lower *lower) {
    TmemOp *op = new_op(lower, NULL);
    const PtxOperand *registers = lower_operand(lower, lower->instruction->operand_count - 1U);
    u32 count = take_shape(lower, op, registers, 1);
    if (!count) return;
    Operand args[1 + MOST_MOVED_WORDS] = {tmem_address(lower, 0)};
    lower_pack(lower, registers, PTX_B32, args + 1);
    lower_converge(lower);
    lower_emit(lower, OP_TMEM_STORE, 0, 1 + count, args)->detail = op;
}

static void lower_wait(Lower *lower) {
    lower_converge(lower);
    lower_emit(lower, OP_TMEM_WAIT, 0, 0, NULL)->mode =
        lower_is(lower, OPCODE_TCGEN05_WAIT_LD) ? OP_TMEM_LOAD : OP_TMEM_STORE;
}

static void lower_copy(Lower *lower) {
    static const u8 rows[] = {128, 4, 128, 64, 32};
    TmemOp *op = new_op(lower, NULL);
    u32 shape = lower_take_required(lower, "128x256b 4x256b 128x128b 64x128b 32x128b");
    op->rows = rows[shape];
    op->row_bytes = shape < 2 ? 32 : 16;
    op->element_bits = lower_take_padding(lower);
    if (op->rows == 64)
        op->multicast = TMEM_TO_02_13 + lower_take_required(lower, "warpx2::02_13 warpx2::01_23");
    if (op->rows == 32) op->multicast = TMEM_TO_ALL + lower_take_required(lower, "warpx4");
    Operand args[3] = {tmem_address(lower, 0)};
    put_wide(lower, 1, args + 1);
    lower_emit(lower, OP_TMEM_COPY, 0, COUNT_OF(args), args)->detail = op;
}

static void lower_shift(Lower *lower) {
    Operand address = tmem_address(lower, 0);
    TmemOp *op = new_op(lower, NULL);
    EMIT(lower, OP_TMEM_SHIFT, 0, address)->detail = op;
}

// The operands that follow the instruction descriptor, from `next` on.
static void put_options(Lower *lower, TmemOp *op, u32 next, Operand *args) {
    for (u32 i = 0; op->scale_count && i < 2; i++)
        args[SOURCE_SCALES + i] = tmem_address(lower, next++);
    const PtxOperand *kept = lower_operand(lower, next);
    if (kept->kind == PTX_OPERAND_VECTOR && kept->count == 4U << op->pair) {
        lower_pack(lower, kept, PTX_B32, args + SOURCE_KEPT_LANES);
        next++;
    }
    args[SOURCE_ADDS] = lower_source(lower, lower_operand(lower, next++), PTX_PRED).lo;
    if (next == lower->instruction->operand_count) return;
    if (op->weight_stationary)
        put_wide(lower, next, args + SOURCE_ZERO_COLUMNS);
    else if ((op->sums_shift = immediate(lower, next)) > 15 || op->kind > KIND_TF32)
        lower_refuse(lower);
}

static void lower_product(Lower *lower) {
    TmemOp *op = new_op(lower, NULL);
    op->kind = lower_take_required(
        lower,
        "kind::f16 kind::tf32 kind::i8 kind::f8f6f4 kind::mxf8f6f4 kind::mxf4 kind::mxf4nvf4");
    op->scale_count = lower_take_scale_count(lower, op->kind);
    op->sparse = lower_take(lower, "sp");
    op->weight_stationary = !op->pair && !op->scale_count && lower_take(lower, "ws");
    op->a_in_tmem = lower_operand(lower, 1)->kind == PTX_OPERAND_ADDRESS;
    op->shifts_a = op->a_in_tmem && lower_take(lower, "ashift");
    Operand args[TMEM_SOURCES];
    for (u32 i = 0; i < TMEM_SOURCES; i++) args[i] = lower_constant(lower, 0);
    args[SOURCE_D] = tmem_address(lower, 0);
    if (op->a_in_tmem)
        args[SOURCE_A] = tmem_address(lower, 1);
    else
        put_wide(lower, 1, args + SOURCE_A);
    put_wide(lower, 2, args + SOURCE_B);
    if (op->sparse) args[SOURCE_METADATA] = tmem_address(lower, 3);
    args[SOURCE_INSTRUCTION] = lower_word(lower, 3 + op->sparse);
    put_options(lower, op, 4 + op->sparse, args);
    lower_emit(lower, OP_TMEM_PRODUCT, 0, TMEM_SOURCES, args)->detail = op;
}

static void lower_tensor_commit(Lower *lower) {
    AccessAddress to = lower_address(lower, lower_operand(lower, 0), lower->decoded->space, 8);
    TmemOp *op = new_op(lower, to.site);
    if (lower_take(lower, "multicast::cluster")) op->multicast = TMEM_TO_ALL;
    Operand blocks = op->multicast ? lower_word(lower, 1) : lower_constant(lower, 0);
    EMIT(lower, OP_TMEM_COMMIT, 0, to.value.lo, to.value.hi, blocks)->detail = op;
}

static void lower_nothing(Lower *lower) { (void)lower; }

Lowering *const tmem_lowerings[OPCODE_COUNT] = {
    [OPCODE_TCGEN05_ALLOC] = lower_allocate,
    [OPCODE_TCGEN05_DEALLOC] = lower_free,
    [OPCODE_TCGEN05_RELINQUISH] = lower_relinquish,
    [OPCODE_TCGEN05_LD] = lower_load,
    [OPCODE_TCGEN05_ST] = lower_store,
    [OPCODE_TCGEN05_WAIT_LD] = lower_wait,
    [OPCODE_TCGEN05_WAIT_ST] = lower_wait,
    [OPCODE_TCGEN05_CP] = lower_copy,
    [OPCODE_TCGEN05_SHIFT] = lower_shift,
    [OPCODE_TCGEN05_MMA] = lower_product,
    [OPCODE_TCGEN05_COMMIT] = lower_tensor_commit,
    [OPCODE_TCGEN05_FENCE_BEFORE] = lower_nothing,
};
