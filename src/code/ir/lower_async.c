// mbarriers and asynchronous copies.
#include "code/ir/builder.h"
#include "code/ir/sync.h"

enum { MBARRIER_BYTES = 8, BULK_UNIT = 16, MOST_COORDINATES = 5 };

static Address mbarrier_at(Lower *lower, u32 index, PtxSpace space) {
    Address address = lower_address(lower, lower_operand(lower, index), space, MBARRIER_BYTES);
    address.site->semantics = SEMANTICS_RELAXED;
    address.site->scope = SCOPE_CLUSTER;
    return address;
}

// `result` is the arrival's state or the test's predicate, or NULL.
static void emit_mbarrier(Lower *lower, MbarrierStep step, const PtxOperand *result,
                          Address address, Value value) {
    Value state = {lower_temporary(lower), lower_temporary(lower)};
    Operand done = lower_temporary_predicate(lower);
    if (result && step >= MBARRIER_TEST)
        done = lower_target(lower, result, PTX_PRED).lo;
    else if (result)
        state = lower_target(lower, result, PTX_B64);
    Insn *insn = EMIT(lower, OP_MBARRIER, 3, state.lo, state.hi, done, address.value.lo,
                      address.value.hi, value.lo, value.hi);
    insn->mode = step;
    insn->detail = address.site;
}

static void lower_arrival(Lower *lower, MbarrierStep step, PtxSpace space) {
    Address address = mbarrier_at(lower, 1, space);
    Value value = {lower_constant(lower, 1), lower_constant(lower, 0)};
    lower_take(lower, "noComplete");
    lower_take_ordering(lower, address.site, SEMANTICS_RELEASE);
    if (lower_take(lower, "expect_tx"))
        value.hi = lower_word(lower, 2);
    else if (lower->instruction->operand_count > 2)
        value.lo = lower_word(lower, 2);
    emit_mbarrier(lower, step, lower_operand(lower, 0), address, value);
}

static void lower_test(Lower *lower, PtxSpace space) {
    Address address = mbarrier_at(lower, 1, space);
    lower_take_ordering(lower, address.site, SEMANTICS_ACQUIRE);
    Value value = {lower_word(lower, 2), lower_constant(lower, 0)};
    emit_mbarrier(lower, lower_take(lower, "parity") ? MBARRIER_TEST_PARITY : MBARRIER_TEST,
                  lower_operand(lower, 0), address, value);
}

static void lower_mbarrier(Lower *lower) {
    PtxSpace space = lower_take_space(lower);
    int arrival = lower_take_one(lower, "arrive arrive_drop");
    if (arrival >= 0) {
        lower_arrival(lower, arrival ? MBARRIER_DROP : MBARRIER_ARRIVE, space);
    } else if (lower_take_one(lower, "test_wait try_wait") >= 0) {
        lower_test(lower, space);
    } else if (lower_take(lower, "pending_count")) {
        EMIT(lower, OP_MOVE, 1, lower_target(lower, lower_operand(lower, 0), PTX_U32).lo,
             lower_source(lower, lower_operand(lower, 1), PTX_B64).hi);
    } else {
        int step = lower_take_one(lower, "init inval expect_tx complete_tx");
        Operand zero = lower_constant(lower, 0);
        Address address = mbarrier_at(lower, 0, space);
        if (step < 0) lower_refuse(lower);
        lower_take_ordering(lower, address.site,
                            step <= MBARRIER_INVALIDATE ? SEMANTICS_WEAK : SEMANTICS_RELAXED);
        emit_mbarrier(lower, (MbarrierStep)MAX(step, 0), NULL, address,
                      (Value){step == MBARRIER_INVALIDATE ? zero : lower_word(lower, 1), zero});
    }
}

// st.async and red.async: the write, then a release of it as the bytes that the mbarrier expects.
void lower_async_store(Lower *lower) {
    PtxType type = lower_type(lower, 0);
    PtxSpace space = lower_take_space(lower);
    const PtxOperand *data = lower_operand(lower, 1);
    u32 size = lower_element_count(data) * ptx_type_bits(type) / 8;
    if (!lower_take(lower, "mbarrier::complete_tx::bytes") || size < 4 || size > 16 ||
        size & (size - 1)) {
        lower_refuse(lower);
        return;
    }
    lower_take_one(lower, "v2 v4");
    lower_take_hints(lower);
    Address address = lower_address(lower, lower_operand(lower, 0), space, size);
    Site *site = address.site;
    site->combine = lower_take_combine(lower);
    site->type = type;
    lower_take_ordering(lower, site, site->combine ? SEMANTICS_RELAXED : SEMANTICS_WEAK);
    Operand args[2 + MOST_ACCESS_WORDS] = {address.value.lo, address.value.hi};
    u32 count = 2 + lower_pack(lower, data, type, args + 2);
    lower_emit(lower, site->combine ? OP_ATOMIC : OP_STORE, 0, count, args)->detail = site;
    Address mbarrier = mbarrier_at(lower, 2, space);
    mbarrier.site->semantics = SEMANTICS_RELEASE;
    emit_mbarrier(lower, MBARRIER_COMPLETE, NULL, mbarrier,
                  (Value){lower_constant(lower, size), lower_constant(lower, 0)});
}

static bool lower_group_step(Lower *lower, AsyncKind kind) {
    int step = lower_take_one(lower, "commit_group wait_group wait_all");
    if (step < 0) return false;
    lower_take(lower, "read");
    if (step != 1) lower_emit(lower, OP_ASYNC_COMMIT, 0, 0, NULL)->mode = kind;
    if (step != 0)
        EMIT(lower, OP_ASYNC_WAIT, 0, step == 1 ? lower_word(lower, 0) : lower_constant(lower, 0))
            ->mode = kind;
    return true;
}

static void lower_plain_copy(Lower *lower) {
    u32 size = 0;
    if (!lower_is_constant(lower, lower_word(lower, 2), &size) ||
        (size != 4 && size != 8 && size != 16)) {
        lower_refuse(lower);
        return;
    }
    bool has_policy = lower_take(lower, "L2::cache_hint");
    Address to = lower_address(lower, lower_operand(lower, 0), lower_take_space(lower), size);
    Address from = lower_address(lower, lower_operand(lower, 1), lower_take_space(lower), size);
    Operand bytes = lower_constant(lower, size);
    if (lower->instruction->operand_count > 3 + has_policy) {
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

static void lower_bulk_copy(Lower *lower, bool reduces) {
    AsyncCopy copy = {0};
    if (lower_take(lower, "tensor")) {
        copy.rank = (u8)(lower_take_one(lower, "1d 2d 3d 4d 5d") + 1);
        if (!copy.rank) lower_refuse(lower);
        lower_take(lower, "tile");
    }
    Address to = lower_address(lower, lower_operand(lower, 0), lower_take_space(lower), BULK_UNIT);
    Address from =
        lower_address(lower, lower_operand(lower, 1), lower_take_space(lower), BULK_UNIT);
    if (reduces) {
        to.site->combine = lower_take_combine(lower);
        to.site->type = copy.rank ? PTX_NO_TYPE : lower_type(lower, 0);
        to.site->semantics = SEMANTICS_RELAXED;
        to.site->scope = SCOPE_DEVICE;
        if (!to.site->combine) lower_refuse(lower);
    }
    Operand zero = lower_constant(lower, 0);
    Operand args[8 + MOST_COORDINATES] = {to.value.lo, to.value.hi, from.value.lo, from.value.hi,
                                          zero,        zero,        zero,          zero};
    u32 next = 2;
    if (!copy.rank) args[6] = lower_word(lower, next++);
    if (lower_take(lower, "mbarrier::complete_tx::bytes")) {
        Address mbarrier = mbarrier_at(lower, next++, PTX_SHARED);
        copy.mbarrier = mbarrier.site;
        args[4] = mbarrier.value.lo;
    } else if (!lower_take(lower, "bulk_group")) {
        lower_refuse(lower);
    }
    if (lower_take(lower, "multicast::cluster")) args[7] = lower_word(lower, next);
    const PtxOperand *tensor = lower_operand(lower, to.site->space == PTX_SHARED);
    u32 count = 8 + (copy.rank ? add_coordinates(lower, tensor, copy.rank, args + 8) : 0);
    copy.to = to.site;
    copy.from = from.site;
    lower_emit(lower, OP_BULK_COPY, 0, count, args)->detail =
        arena_copy(lower_arena(lower), &copy, sizeof copy);
}

static void lower_cp(Lower *lower) {
    bool reduces = lower_take(lower, "reduce"), bulk = lower_take(lower, "bulk");
    if (!lower_take(lower, "async")) lower_refuse(lower);
    if (lower_group_step(lower, bulk ? ASYNC_BULK : ASYNC_PLAIN)) return;
    if (lower_take(lower, "prefetch")) {
        lower_take_all(lower);
    } else if (bulk) {
        lower_bulk_copy(lower, reduces);
    } else if (lower_take(lower, "mbarrier")) {
        lower_take(lower, "arrive");
        Value count = {lower_constant(lower, lower_take(lower, "noinc")), lower_constant(lower, 0)};
        emit_mbarrier(lower, MBARRIER_AFTER_COPIES, NULL,
                      mbarrier_at(lower, 0, lower_take_space(lower)), count);
    } else {
        lower_plain_copy(lower);
    }
    lower_take_hints(lower);
}

bool lower_async(Lower *lower) {
    static const Form forms[] = {{"mbarrier", lower_mbarrier}, {"cp", lower_cp}, {0}};
    return lower_by_form(lower, forms);
}
