// Writes the steps that make or convert an address, which is virtual as builder.h says.
#include "code/decode/special.h"
#include "engine/gpu/instrument/builder.h"

#include <inttypes.h>

static void put_root_base(Builder *builder, u32 root) {
    put_table_load(builder, "d0", offsetof(Table, windows) + root * sizeof(Window), 8);
}

void write_address(Builder *builder, const KernelStep *step) {
    const PtxOperand *to = step->instruction.operands, *from = to + 1;
    const char *target = text_of_operand(builder, to);
    PtxSpace space = from->variable->space;
    u32 bits = register_bits(builder, to);
    if (space == PTX_GLOBAL || space == PTX_CONST) {
        put_root_base(builder, step->index);
        put(builder, "setp.eq.u64 p0, d0, 0; add.s64 %s, d0, %" PRId64 ";", target,
            (i64)from->value);
        put_suspicion(builder, SUSPECT_BOUNDS, "p0");
        return;
    }
    i64 address = (i64)(virtual_address(builder, step->index) + from->value);
    if (has_real_addresses(builder, space))
        put(builder, "add.s32 w0, shared_data, %" PRId64 "; cvt.u%u.u32 %s, w0;", address, bits,
            target);
    else
        put(builder, "mov.b%u %s, %" PRId64 ";", bits, target,
            address + (i64)(space == PTX_SHARED || bits < 64 ? 0 : window_of(space)));
}

void write_grid_barrier_address(Builder *builder, const KernelStep *step) {
    const PtxOperand *operands = step->instruction.operands;
    u32 axis;
    put_root_base(builder, step->index);
    put(builder, "mov.b64 {w0, w1}, d0; mov.b32 %s, w%d;", text_of_operand(builder, operands),
        decode_special(operands[1].name, &axis) == SPECIAL_WORKSPACE_HIGH);
}

static void write_space_test(Builder *builder, const KernelStep *step, const char *to,
                             const char *from) {
    PtxSpace space = step->decoded.space;
    if (space == PTX_GLOBAL) {
        put(builder, "setp.lt.u64 %s, %s, %" PRIu64 ";", to, from, window_of(PTX_GENERIC));
        return;
    }
    put(builder, "shr.u64 d0, %s, 48; setp.eq.u64 %s, d0, %" PRIu64 ";", from, to,
        window_of(space) >> 48);
    if (space != PTX_SHARED || !builder->clusters || step->decoded.effects & EFFECT_ANY_BLOCK)
        return;
    put(builder, "cvt.u32.u64 w0, %s; @%s getctarank.shared::cluster.u32 w0, w0;", from, to);
    put(builder, "setp.eq.and.u32 %s, w0, own_rank, %s;", to, to);
}

// Shared addresses differ from their generic form. So do local and parameter ones that have been
// kept in 32 bits.
void write_conversion(Builder *builder, const KernelStep *step) {
    const PtxOperand *operands = step->instruction.operands;
    const char *to = text_of_operand(builder, operands),
               *from = text_of_operand(builder, operands + 1);
    switch (step->decoded.opcode) {
    case OPCODE_ISSPACEP: write_space_test(builder, step, to, from); break;
    case OPCODE_GETCTARANK:
        put(builder, "cvt.u32.u64 w0, %s; getctarank.shared::cluster.u32 %s, w0;", from, to);
        break;
    case OPCODE_MAPA:
        put(builder,
            "mov.b64 {w0, w1}, %s; mapa.shared::cluster.u32 w0, w0, %s; mov.b64 %s, {w0, w1};",
            from, text_of_operand(builder, operands + 2), to);
        break;
    default:
        if (step->decoded.opcode == OPCODE_CVTA &&
            (step->decoded.space == PTX_LOCAL || step->decoded.space == PTX_PARAM))
            return put(builder, "or.b64 %s, %s, %" PRIu64 ";", to, from,
                       window_of(step->decoded.space));
        put(builder, "%s.s64 %s, %s, %" PRIu64 ";",
            step->decoded.opcode == OPCODE_CVTA_TO ? "sub" : "add", to, from,
            step->decoded.space == PTX_SHARED ? window_of(PTX_SHARED) : 0);
    }
}

// From the virtual address in w0, which is known to be inside an object.
static void put_real_shared(Builder *builder) {
    if (!has_real_addresses(builder, PTX_SHARED))
        put(builder, "and.b32 w0, w0, %u; add.s32 w0, w0, shared_data;", low_bits(OBJECT_SHIFT));
}

const char *put_real_address(Builder *builder, const PtxOperand *address, PtxSpace space,
                             u32 slot) {
    if (address->items->kind != PTX_OPERAND_REG) {
        refuse(builder, "has an operand that cannot be rewritten");
        return "";
    }
    const char *at = builder_format(builder, "at%u", slot);
    put(builder, "cvt.u64.u%u %s, %s; add.s64 %s, %s, %" PRId64 ";",
        register_bits(builder, address->items), at, text_of_operand(builder, address->items), at,
        at, (i64)address->value);
    if (space == PTX_SHARED) {
        put(builder, "cvt.u32.u64 w0, %s;", at);
        put_real_shared(builder);
        put(builder, "mov.b32 near%u, w0;", slot);
        return builder_format(builder, "near%u", slot);
    }
    if (space != PTX_GENERIC) return at;
    put(builder, "mov.b64 {w0, w1}, %s;", at);
    if (objects_in(builder, PTX_PARAM)) {
        put(builder, "and.b32 w2, w0, %u; cvt.u64.u32 d0, w2; add.s64 d0, d0, param_data;",
            low_bits(OBJECT_SHIFT));
        put(builder, "setp.eq.u32 p1, w1, %" PRIu64 "; @p1 cvta.param.u64 %s, d0;",
            window_of(PTX_PARAM) >> 32, at);
    }
    put_real_shared(builder);
    put(builder,
        "setp.eq.u32 p1, w1, %" PRIu64 "; cvt.u64.u32 d0, w0; @p1 cvta.shared%s.u64 %s, d0;",
        window_of(PTX_SHARED) >> 32, builder->clusters ? "::cluster" : "", at);
    return at;
}
