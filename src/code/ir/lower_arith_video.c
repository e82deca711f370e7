// Lowers the video instructions, which work on chosen bytes or halves of their operands.
#include "code/ir/lower_arith.h"

#include <string.h>

enum { COMPARES = VIDEO_EQ };

// The digits of a selector such as "b3210", lowest element first. Returns how many there are.
static u32 read_selector(Lower *lower, u32 operand_index, VideoPart *part, u32 words) {
    const PtxOperand *operand = lower_operand(lower, operand_index);
    part->negated = operand->negated;
    const char *name = operand->kind == PTX_OPERAND_REG ? operand->name : NULL;
    if (!name) return 0;
    u32 bits = name[0] == 'b' ? 8 : 16, count = (u32)strlen(name) - 1;
    bool valid = (name[0] == 'b' || name[0] == 'h') && count >= 1 && count <= 32 / bits &&
                 (part->bits == 32 ? count == 1 : part->bits == bits);
    for (u32 i = 0; valid && i < count; i++) {
        u32 index = (u32)(name[count - i] - '0');
        valid = index < words * 32 / bits;
        part->index[i] = (u8)index;
    }
    part->bits = (u8)bits;
    if (!valid) lower_refuse(lower);
    return valid ? count : 0;
}

static Video *start(Lower *lower, VideoOp op, u32 bits) {
    Video *video = ARENA_NEW(lower_arena(lower), Video, 1);
    video->op = op;
    video->d.bits = video->a.bits = video->b.bits = video->c.bits = (u8)bits;
    u32 first_source = lower_instruction(lower)->type_count - 2U;
    video->d.is_signed = first_source && lower_type(lower, 0) == PTX_S32;
    video->a.is_signed = lower_type(lower, first_source) == PTX_S32;
    video->b.is_signed = lower_type(lower, first_source + 1) == PTX_S32;
    if (op == (VideoOp)COMPARES) {
        video->op = (VideoOp)(VIDEO_EQ + lower_take_required(lower, "eq ne lt le gt ge"));
    } else {
        video->saturate = lower_take(lower, "sat");
    }
    return video;
}

// The register itself, without its selector and sign.
static PtxOperand bare_operand(Lower *lower, u32 index) {
    PtxOperand operand = *lower_operand(lower, index);
    if (operand.kind == PTX_OPERAND_REG) operand.name = NULL;
    operand.negated = false;
    return operand;
}

static void finish(Lower *lower, Op op, const Video *video) {
    Operand args[4];
    for (u32 i = 1; i < 4; i++) {
        bool present = i < lower_instruction(lower)->operand_count;
        PtxOperand operand =
            present ? bare_operand(lower, i) : (PtxOperand){.kind = PTX_OPERAND_INT};
        args[i] = lower_source(lower, &operand, PTX_U32).lo;
    }
    PtxOperand target = bare_operand(lower, 0);
    args[0] = lower_target(lower, &target, PTX_U32).lo;
    lower_emit(lower, op, 1, 3, args)->detail = video;
}

static Video *start_word(Lower *lower, VideoOp op) {
    Video *video = start(lower, op, 32);
    VideoPart *parts[] = {&video->d, &video->a, &video->b, &video->c};
    for (u32 i = 0; i < lower_instruction(lower)->operand_count; i++)
        read_selector(lower, i, parts[i], 1);
    return video;
}

static void lower_word(Lower *lower, PtxType type, u32 op) {
    (void)type;
    Video *video = start_word(lower, op);
    if (op == VIDEO_SHL || op == VIDEO_SHR) video->clamp = lower_take_one(lower, "wrap clamp") == 1;
    video->second = (VideoOp)(VIDEO_ADD + lower_take_one(lower, "add min max"));
    finish(lower, OP_VIDEO_WORD, video);
}

static void lower_mad(Lower *lower, PtxType type, u32 variant) {
    (void)type, (void)variant;
    Video *video = start_word(lower, VIDEO_NONE);
    video->plus_one = lower_take(lower, "po");
    video->scale = lower_take(lower, "shr7") ? 7 : lower_take(lower, "shr15") ? 15 : 0;
    finish(lower, OP_VIDEO_MAD, video);
}

static void lower_packed(Lower *lower, VideoOp op, u32 elements) {
    Video *video = start(lower, op, 32 / elements);
    for (u32 i = 0; i < elements; i++) {
        video->a.index[i] = (u8)i;
        video->b.index[i] = (u8)(elements + i);
    }
    read_selector(lower, 1, &video->a, 2);
    read_selector(lower, 2, &video->b, 2);
    u32 count = read_selector(lower, 0, &video->d, 1);
    video->written = count ? 0 : 0xf;
    for (u32 i = 0; i < count; i++) video->written |= 1U << video->d.index[i];
    video->second = lower_take(lower, "add") ? VIDEO_ADD : VIDEO_NONE;
    finish(lower, OP_VIDEO_PACKED, video);
}

static void lower_halves(Lower *lower, PtxType type, u32 op) {
    (void)type;
    lower_packed(lower, op, 2);
}

static void lower_bytes(Lower *lower, PtxType type, u32 op) {
    (void)type;
    lower_packed(lower, op, 4);
}

#define WORDS (TYPE_BIT(U32) | TYPE_BIT(S32))
#define WORD_FORMS(name, types, op)                                                                \
    {OPCODE_##name, WORDS, types, 3, lower_word, op}, {                                            \
        OPCODE_##name, WORDS, types, 4, lower_word, op                                             \
    }
#define PACKED_FORMS(name, types, op)                                                              \
    {OPCODE_##name##2, WORDS, types, 4, lower_halves, op}, {                                       \
        OPCODE_##name##4, WORDS, types, 4, lower_bytes, op                                         \
    }

const ArithForm arith_video_forms[] = {
    WORD_FORMS(VADD, 3, VIDEO_ADD),
    WORD_FORMS(VSUB, 3, VIDEO_SUB),
    WORD_FORMS(VABSDIFF, 3, VIDEO_ABSDIFF),
    WORD_FORMS(VMIN, 3, VIDEO_MIN),
    WORD_FORMS(VMAX, 3, VIDEO_MAX),
    WORD_FORMS(VSHL, 3, VIDEO_SHL),
    WORD_FORMS(VSHR, 3, VIDEO_SHR),
    WORD_FORMS(VSET, 2, COMPARES),
    {OPCODE_VMAD, WORDS, 3, 4, lower_mad, 0},
    PACKED_FORMS(VADD, 3, VIDEO_ADD),
    PACKED_FORMS(VSUB, 3, VIDEO_SUB),
    PACKED_FORMS(VAVRG, 3, VIDEO_AVERAGE),
    PACKED_FORMS(VABSDIFF, 3, VIDEO_ABSDIFF),
    PACKED_FORMS(VMIN, 3, VIDEO_MIN),
    PACKED_FORMS(VMAX, 3, VIDEO_MAX),
    PACKED_FORMS(VSET, 2, COMPARES),
    {0},
};
