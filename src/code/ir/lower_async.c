// mbarriers, asynchronous copies and their fences, and cluster launch control.
#include "code/ir/builder.h"
#include "code/ir/sync.h"

enum { MBARRIER_BYTES = 8, MOST_COORDINATES = 5 };

// The mbarrier that an mbarrier instruction works on.
static AccessAddress mbarrier_at(Lower *lower, u32 index) {
    return lower_address(lower, lower_operand(lower, index), lower->decoded->space, MBARRIER_BYTES);
}

// The mbarrier that a copy or a store signals when it is complete.
static AccessAddress signalled_mbarrier(Lower *lower, u32 index, PtxSpace space) {
    AccessAddress address =
        lower_address(lower, lower_operand(lower, index), space, MBARRIER_BYTES);
    address.site->semantics = SEMANTICS_RELEASE;
    address.site->scope = SCOPE_CLUSTER;
    address.site->combine = COMBINE_NONE;
    return address;
}

// Where a copy reads: the qualifiers that say how to write do not hold there.
static AccessAddress copy_source(Lower *lower, u32 size) {
    AccessAddress from =
        lower_address(lower, lower_operand(lower, 1), lower->decoded->source_space, size);
    from.site->semantics = SEMANTICS_WEAK;
    from.site->combine = COMBINE_NONE;
    return from;
}

// If the instruction has a result, that is the arrival's state or the test's predicate.
static Insn *emit_mbarrier(Lower *lower, MbarrierStep step, AccessAddress address, Value value) {
    Value state = {lower_temporary(lower), lower_temporary(lower)};
    Operand done = lower_temporary_predicate(lower);
    if (step == MBARRIER_TEST || step == MBARRIER_TEST_PARITY)
        done = lower_target(lower, lower_operand(lower, 0), PTX_PRED).lo;
    else if (lower->decoded->effects & EFFECT_ASSIGNS)
        state = lower_target(lower, lower_operand(lower, 0), PTX_B64);
    Insn *insn = EMIT(lower, OP_MBARRIER, 3, state.lo, state.hi, done, address.value.lo,
                      address.value.hi, value.lo, value.hi);
    insn->mode = step;
    insn->detail = address.site;
    return insn;
}

static Value one_word(Lower *lower, Operand word) {
    return (Value){word, lower_constant(lower, 0)};
}

static void lower_arrival(Lower *lower) {
    AccessAddress address = mbarrier_at(lower, 1);
    Value value = one_word(lower, lower_constant(lower, 1));
    if (lower_take(lower, "expect_tx"))
        value.hi = lower_word(lower, 2);
    else if (lower->instruction->operand_count > 2)
        value.lo = lower_word(lower, 2);
    MbarrierStep step = lower_is(lower, OPCODE_MBARRIER_ARRIVE) ? MBARRIER_ARRIVE : MBARRIER_DROP;
    Insn *insn = emit_mbarrier(lower, step, address, value);
    if (lower_take(lower, "noComplete")) insn->mode |= MBARRIER_NO_COMPLETE;
}

static void lower_test(Lower *lower) {
    AccessAddress address = mbarrier_at(lower, 1);
    emit_mbarrier(lower, lower_take(lower, "parity") ? MBARRIER_TEST_PARITY : MBARRIER_TEST,
                  address, one_word(lower, lower_word(lower, 2)));
}

static void lower_pending_count(Lower *lower) {
    EMIT(lower, OP_MOVE, 1, lower_target(lower, lower_operand(lower, 0), PTX_U32).lo,
         lower_source(lower, lower_operand(lower, 1), PTX_B64).hi);
}

// The steps that take one number and give nothing.
static void lower_mbarrier_count(Lower *lower) {
    MbarrierStep step = lower_is(lower, OPCODE_MBARRIER_INIT)        ? MBARRIER_INIT
                        : lower_is(lower, OPCODE_MBARRIER_EXPECT_TX) ? MBARRIER_EXPECT
                                                                     : MBARRIER_COMPLETE;
    AccessAddress address = mbarrier_at(lower, 0);
    emit_mbarrier(lower, step, address, one_word(lower, lower_word(lower, 1)));
}

static void lower_invalidate(Lower *lower) {
    emit_mbarrier(lower, MBARRIER_INVALIDATE, mbarrier_at(lower, 0),
                  one_word(lower, lower_constant(lower, 0)));
}

static void lower_arrival_after_copies(Lower *lower) {
    Value count = one_word(lower, lower_constant(lower, lower_take(lower, "noinc")));
    emit_mbarrier(lower, MBARRIER_AFTER_COPIES, mbarrier_at(lower, 0), count);
}

// st.async and red.async: the write, then a release of it as the bytes that the mbarrier expects.
static void lower_async_store(Lower *lower) {
    const Decoded *decoded = lower->decoded;
    PtxType type = lower_type(lower, 0);
    const PtxOperand *data = lower_operand(lower, 1);
    u32 size = decoded->size;
    if (decoded->semantics == SEMANTICS_RELEASE && lower->instruction->operand_count == 2) {
        memory_lowerings[decoded->combine ? OPCODE_RED : OPCODE_ST](lower);
        return;
    }
    if (!lower_take(lower, "mbarrier::complete_tx::bytes") || size < 4 || size > 16 ||
        decoded->count != lower_element_count(data) ||
        lower_is(lower, OPCODE_RED_ASYNC) != (decoded->combine != COMBINE_NONE)) {
        lower_refuse(lower);
        return;
    }
    AccessAddress address = lower_address(lower, lower_operand(lower, 0), decoded->space, size);
    AccessAddress mbarrier = signalled_mbarrier(lower, 2, decoded->space);
    Operand args[4 + MOST_ACCESS_WORDS] = {address.value.lo, address.value.hi, mbarrier.value.lo,
                                           mbarrier.value.hi};
    u32 count = 4 + lower_pack(lower, data, type, args + 4);
    AsyncCopy copy = {.to = address.site, .mbarrier = mbarrier.site};
    lower_emit(lower, OP_ASYNC_STORE, 0, count, args)->detail =
        arena_copy(lower_arena(lower), &copy, sizeof copy);
}

static void emit_special_fence(Lower *lower, SpecialFence fence) {
    lower_emit(lower, OP_SPECIAL_FENCE, 0, 0, NULL)->mode = fence;
}

static void lower_init_fence(Lower *lower) { emit_special_fence(lower, FENCE_MBARRIER_INIT); }

// One that acquires or releases is an ordinary fence too. The address and size that a fence of a
// tensor map may have are not looked at.
static void lower_proxy_fence(Lower *lower) {
    const Decoded *decoded = lower->decoded;
    if (decoded->effects & EFFECT_ORDERS) {
        const Site *site = lower_site(lower, PTX_GENERIC, 0);
        lower_emit(lower, OP_FENCE, 0, 0, NULL)->detail = site;
    }
    if (decoded->proxy == PROXY_TENSOR_MAP)
        emit_special_fence(lower,
                           releases(decoded->semantics) ? FENCE_MAP_RELEASE : FENCE_MAP_ACQUIRE);
    if (decoded->proxy != PROXY_ASYNC) return;
    if (decoded->space != PTX_GLOBAL) emit_special_fence(lower, FENCE_ASYNC_SHARED);
    if (decoded->space != PTX_SHARED) emit_special_fence(lower, FENCE_ASYNC_GLOBAL);
}

static void emit_commit(Lower *lower, AsyncKind kind) {
    lower_emit(lower, OP_ASYNC_COMMIT, 0, 0, NULL)->mode = kind;
}

static void emit_wait(Lower *lower, AsyncKind kind, Operand pending) {
    EMIT(lower, OP_ASYNC_WAIT, 0, pending)->mode = kind;
}

static void lower_commit(Lower *lower) { emit_commit(lower, ASYNC_PLAIN); }
static void lower_wait(Lower *lower) { emit_wait(lower, ASYNC_PLAIN, lower_word(lower, 0)); }

static void lower_wait_all(Lower *lower) {
    emit_commit(lower, ASYNC_PLAIN);
    emit_wait(lower, ASYNC_PLAIN, lower_constant(lower, 0));
}

static void lower_bulk_commit(Lower *lower) {
    emit_commit(lower, ASYNC_BULK_READS);
    emit_commit(lower, ASYNC_BULK);
}

static void lower_bulk_wait(Lower *lower) {
    emit_wait(lower, ASYNC_BULK_READS, lower_word(lower, 0));
    if (!lower_take(lower, "read")) emit_wait(lower, ASYNC_BULK, lower_word(lower, 0));
}

static void lower_plain_copy(Lower *lower) {
    u32 size = 0;
    if (!lower_is_constant(lower, lower_word(lower, 2), &size) ||
        (size != 4 && size != 8 && size != 16)) {
        lower_refuse(lower);
        return;
    }
    AccessAddress to = lower_address(lower, lower_operand(lower, 0), lower->decoded->space, size);
    AccessAddress from = copy_source(lower, size);
    Operand bytes = lower_constant(lower, size);
    if (lower->instruction->operand_count > 3 + lower->decoded->has_policy) {
        const PtxOperand *limit = lower_operand(lower, 3);
        if (limit->kind == PTX_OPERAND_REG && lower->body->registers[limit->index] == PTX_PRED) {
            bytes = lower_temporary(lower);
            EMIT(lower, OP_SELECT_32, 1, bytes, lower_constant(lower, 0),
                 lower_constant(lower, size), lower_source(lower, limit, PTX_PRED).lo);
        } else {
            bytes = lower_word(lower, 3);
        }
    }
    AsyncCopy copy = {.to = to.site, .from = from.site};
    EMIT(lower, OP_ASYNC_COPY, 0, to.value.lo, to.value.hi, from.value.lo, from.value.hi, bytes)
        ->detail = arena_copy(lower_arena(lower), &copy, sizeof copy);
}

static u32 add_coordinates(Lower *lower, const PtxOperand *tensor, u32 rank, Operand *args) {
    if (tensor->kind != PTX_OPERAND_ADDRESS || tensor->count != 2 ||
        tensor->items[1].kind != PTX_OPERAND_VECTOR || tensor->items[1].count != rank) {
        lower_refuse(lower);
        return 0;
    }
    for (u32 i = 0; i < rank; i++)
        args[i] = lower_source(lower, &tensor->items[1].items[i], PTX_S32).lo;
    return rank;
}

static void lower_bulk_copy(Lower *lower) {
    const Decoded *decoded = lower->decoded;
    AsyncCopy copy = {0};
    if (decoded->effects & EFFECT_TENSOR_MAPS) {
        copy.rank = (u8)(lower_take_required(lower, "1d 2d 3d 4d 5d") + 1);
        copy.four_rows = lower_take_one(lower, "tile tile::gather4 tile::scatter4") > 0;
        copy.pair = decoded->effects & EFFECT_PAIRS;
        if (copy.four_rows && copy.rank != 2) lower_refuse(lower);
    }
    AccessAddress to = lower_address(lower, lower_operand(lower, 0), decoded->space, decoded->size);
    AccessAddress from = copy_source(lower, decoded->size);
    // A reduction needs a way to combine, and a type unless a tensor map gives that.
    if (decoded->semantics && (!decoded->combine || (!copy.rank && !to.site->type)))
        lower_refuse(lower);
    lower_take(lower, "noftz"); // half-precision reductions have no other form
    Operand zero = lower_constant(lower, 0);
    Operand args[8 + MOST_COORDINATES] = {to.value.lo, to.value.hi, from.value.lo, from.value.hi,
                                          zero,        zero,        zero,          zero};
    u32 next = 2;
    if (!copy.rank) args[6] = lower_word(lower, next++);
    if (lower_take(lower, "mbarrier::complete_tx::bytes")) {
        AccessAddress mbarrier = signalled_mbarrier(lower, next++, PTX_SHARED);
        copy.mbarrier = mbarrier.site;
        args[4] = mbarrier.value.lo;
    } else if (!lower_take(lower, "bulk_group")) {
        lower_refuse(lower);
    }
    if (lower_take(lower, "multicast::cluster")) args[7] = lower_word(lower, next);
    if ((copy.masks_bytes = lower_take(lower, "cp_mask")))
        args[7] = lower_word(lower, next + decoded->has_policy);
    const PtxOperand *tensor = lower_operand(lower, to.site->space == PTX_SHARED);
    u32 coordinates = copy.four_rows ? MOST_COORDINATES : copy.rank;
    u32 count = 8 + (copy.rank ? add_coordinates(lower, tensor, coordinates, args + 8) : 0);
    copy.to = to.site;
    copy.from = from.site;
    lower_emit(lower, OP_BULK_COPY, 0, count, args)->detail =
        arena_copy(lower_arena(lower), &copy, sizeof copy);
}

static void lower_try_cancel(Lower *lower) {
    const Decoded *decoded = lower->decoded;
    AccessAddress to = lower_address(lower, lower_operand(lower, 0), decoded->space, 16);
    AccessAddress mbarrier = signalled_mbarrier(lower, 1, decoded->space);
    AsyncCopy copy = {.to = to.site, .mbarrier = mbarrier.site};
    Insn *insn = EMIT(lower, OP_TRY_CANCEL, 0, to.value.lo, to.value.hi, mbarrier.value.lo,
                      mbarrier.value.hi);
    insn->mode = lower_take(lower, "multicast::cluster::all");
    insn->detail = arena_copy(lower_arena(lower), &copy, sizeof copy);
}

static void lower_query_cancel(Lower *lower) {
    enum { IS_CANCELLED = 3, ALL_AXES };
    u32 query = lower_take_required(lower, "get_first_ctaid::x get_first_ctaid::y "
                                           "get_first_ctaid::z is_canceled get_first_ctaid");
    const PtxOperand *result = lower_operand(lower, 0), *given = lower_operand(lower, 1);
    Operand response[MOST_ACCESS_WORDS], axes[MOST_ACCESS_WORDS];
    if (lower_element_count(given) != 1 ||
        lower_element_count(result) != (query == ALL_AXES ? MOST_ACCESS_WORDS : 1)) {
        lower_refuse(lower);
        return;
    }
    lower_pack(lower, given, PTX_B128, response);
    if (query == IS_CANCELLED) {
        EMIT(lower, OP_IS_CANCELLED, 1, lower_target(lower, result, PTX_PRED).lo, response[3]);
        return;
    }
    for (u32 i = 0; i < lower_element_count(result); i++)
        axes[i] = lower_operation(lower, OP_CANCELLED_BLOCK, 0,
                                  response[query == ALL_AXES ? i : query], response[3]);
    lower_unpack(lower, result, PTX_B32, axes, 0);
}

Lowering *const async_lowerings[OPCODE_COUNT] = {
    [OPCODE_MBARRIER_INIT] = lower_mbarrier_count,
    [OPCODE_MBARRIER_EXPECT_TX] = lower_mbarrier_count,
    [OPCODE_MBARRIER_COMPLETE_TX] = lower_mbarrier_count,
    [OPCODE_MBARRIER_INVAL] = lower_invalidate,
    [OPCODE_MBARRIER_ARRIVE] = lower_arrival,
    [OPCODE_MBARRIER_ARRIVE_DROP] = lower_arrival,
    [OPCODE_MBARRIER_TEST_WAIT] = lower_test,
    [OPCODE_MBARRIER_TRY_WAIT] = lower_test,
    [OPCODE_MBARRIER_PENDING_COUNT] = lower_pending_count,
    [OPCODE_FENCE_MBARRIER_INIT] = lower_init_fence,
    [OPCODE_FENCE_PROXY] = lower_proxy_fence,
    [OPCODE_MEMBAR_PROXY] = lower_proxy_fence,
    [OPCODE_ST_ASYNC] = lower_async_store,
    [OPCODE_RED_ASYNC] = lower_async_store,
    [OPCODE_CP_ASYNC] = lower_plain_copy,
    [OPCODE_CP_ASYNC_COMMIT_GROUP] = lower_commit,
    [OPCODE_CP_ASYNC_WAIT_GROUP] = lower_wait,
    [OPCODE_CP_ASYNC_WAIT_ALL] = lower_wait_all,
    [OPCODE_CP_ASYNC_MBARRIER_ARRIVE] = lower_arrival_after_copies,
    [OPCODE_CP_ASYNC_BULK] = lower_bulk_copy,
    [OPCODE_CP_ASYNC_BULK_TENSOR] = lower_bulk_copy,
    [OPCODE_CP_REDUCE_ASYNC_BULK] = lower_bulk_copy,
    [OPCODE_CP_REDUCE_ASYNC_BULK_TENSOR] = lower_bulk_copy,
    [OPCODE_CP_ASYNC_BULK_COMMIT_GROUP] = lower_bulk_commit,
    [OPCODE_CP_ASYNC_BULK_WAIT_GROUP] = lower_bulk_wait,
    [OPCODE_TRY_CANCEL] = lower_try_cancel,
    [OPCODE_QUERY_CANCEL] = lower_query_cancel,
};
