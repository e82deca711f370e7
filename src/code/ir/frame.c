// Finds a home for each local and parameter variable, and tells the local arrays apart.
#include "code/decode/definitions.h"
#include "code/ir/builder.h"

enum { MOST_HOME_BYTES = 1 << 17, MOST_LOCAL_BYTES = 1 << 19 };

Home *frame_home(const Lower *lower, const PtxVariable *variable) {
    return map_get(&lower->homes, (uintptr_t)variable);
}

Value frame_address(Lower *lower, u32 object, i64 offset) {
    Operand high = lower_temporary(lower);
    EMIT(lower, OP_LOCAL_WINDOW, 1, high)->mode = object;
    return (Value){lower_constant(lower, WINDOW_MIDDLE + (u32)offset), high};
}

static void put_in_memory(Lower *lower, Home *home) {
    if (home->in_memory) return;
    const PtxVariable *variable = home->variable;
    u64 offset = align_up(lower->local_bytes, MAX(variable->alignment, 4));
    if (offset + variable->size > MOST_LOCAL_BYTES) return;
    home->in_memory = true;
    home->offset = (u32)offset;
    home->object = (u32)lower->objects.count;
    VEC_PUSH(&lower->objects, (LocalObject){home->offset, (u32)variable->size});
    lower->local_bytes = (u32)align_up(offset + variable->size, 4);
}

static void add_home(Lower *lower, const PtxVariable *variable) {
    if (variable->space != PTX_LOCAL && variable->space != PTX_PARAM) return;
    Home *home = ARENA_NEW(&lower->scratch, Home, 1);
    home->variable = variable;
    map_put(&lower->homes, (uintptr_t)variable, home);
    if (variable->space == PTX_LOCAL) {
        put_in_memory(lower, home);
    } else if (variable->size <= MOST_HOME_BYTES) {
        u32 words = (u32)(variable->size + 3) / 4;
        home->first = lower_virtuals(lower, words);
        home->given = ARENA_NEW(&lower->scratch, bool, words + 1);
    }
}

// The object that starts at this offset of the depot; else the number of objects.
static u32 array_at(const Lower *lower, u32 offset) {
    u32 object = 2;
    while (object < lower->objects.count && lower->objects.items[object].offset != offset) object++;
    return object;
}

static void cut_depot(Lower *lower) {
    const PtxBody *body = lower->body;
    lower->depot_arrays =
        find_depot_arrays(body, lower->definitions, lower->objects.items[1].size, &lower->scratch);
    for (u32 i = 0; lower->depot_arrays && i < body->instruction_count; i++) {
        if (!lower->depot_arrays[i]) continue;
        LocalObject array = {(u32)body->instructions[i].operands[2].value, lower->depot_arrays[i]};
        if (array_at(lower, array.offset) == lower->objects.count) VEC_PUSH(&lower->objects, array);
    }
}

bool frame_lower_piece(Lower *lower) {
    if (!lower->depot_arrays ||
        !lower->depot_arrays[lower->instruction - lower->body->instructions])
        return false;
    u32 offset = (u32)lower->instruction->operands[2].value, object = array_at(lower, offset);
    Value address = frame_address(lower, object, offset);
    Value target = lower_target(lower, lower_operand(lower, 0), PTX_U64);
    EMIT(lower, OP_MOVE, 1, target.lo, address.lo);
    EMIT(lower, OP_MOVE, 1, target.hi, address.hi);
    return true;
}

// A device function's parameter whose address is taken lives in local memory.
static void move_addressed_params(Lower *lower) {
    for (u32 i = 0; i < lower->body->instruction_count; i++) {
        const PtxInstruction *instruction = &lower->body->instructions[i];
        if (instruction->operand_count != 2 ||
            instruction->operands[1].kind != PTX_OPERAND_VARIABLE)
            continue;
        Home *home = frame_home(lower, instruction->operands[1].variable);
        if (home) put_in_memory(lower, home);
    }
}

static void make_room_for_alloca(Lower *lower) {
    for (u32 i = 0; i < lower->body->instruction_count; i++)
        lower->has_alloca |= decode(&lower->body->instructions[i])->opcode == OPCODE_ALLOCA;
    if (!lower->has_alloca) return;
    LocalObject block = {(u32)align_up(lower->local_bytes, 16), 0};
    for (u32 i = 0; i < ALLOCA_BLOCKS; i++) VEC_PUSH(&lower->objects, block);
    lower->local_bytes = block.offset + ALLOCA_TABLE_BYTES + ALLOCA_BYTES;
}

void frame_lay_out(Lower *lower) {
    const PtxFunction *function = lower->function;
    VEC_PUSH(&lower->objects, (LocalObject){0, 0});
    for (u32 i = 0; i < lower->body->variable_count; i++)
        add_home(lower, lower->body->variables[i]);
    if (lower->objects.count == 2) cut_depot(lower);
    if (!function->is_kernel) {
        for (u32 i = 0; i < function->param_count; i++) add_home(lower, function->params[i]);
        for (u32 i = 0; i < function->result_count; i++) add_home(lower, function->results[i]);
        move_addressed_params(lower);
    }
    make_room_for_alloca(lower);
    lower->objects.items[0].size = lower->local_bytes;
}
