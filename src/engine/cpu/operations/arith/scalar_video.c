// The video instructions, for one lane.
#include "engine/cpu/operations/arith/scalar.h"

#include <stdlib.h>

static i64 element(const VideoPart *part, u64 source, u32 i) {
    return scalar_extend(source >> part->index[i] * part->bits, part->bits, part->is_signed);
}

static i64 apply(VideoOp op, i64 a, i64 b) {
    switch (op) {
    case VIDEO_NONE: return a;
    case VIDEO_ADD: return a + b;
    case VIDEO_SUB: return a - b;
    case VIDEO_MIN: return MIN(a, b);
    case VIDEO_MAX: return MAX(a, b);
    case VIDEO_ABSDIFF: return llabs(a - b);
    case VIDEO_AVERAGE: return (a + b + (a + b >= 0)) >> 1;
    case VIDEO_SHL: return scalar_extend((u64)a << b, 34, true);
    case VIDEO_SHR: return a >> b;
    case VIDEO_EQ: return a == b;
    case VIDEO_NE: return a != b;
    case VIDEO_LT: return a < b;
    case VIDEO_LE: return a <= b;
    case VIDEO_GT: return a > b;
    default: return a >= b;
    }
}

static i64 saturate(__int128 value, u32 bits, bool is_signed) {
    i64 largest = ((i64)1 << (bits - is_signed)) - 1, least = is_signed ? -largest - 1 : 0;
    return (i64)MAX(MIN(value, largest), least);
}

static u32 merge(u32 base, i64 value, u32 bits, u32 index) {
    u32 mask = UINT32_MAX >> (32 - bits) << index * bits;
    return (base & ~mask) | ((u32)value << index * bits & mask);
}

static u32 video_word(const Video *video, const u32 *in) {
    i64 a = element(&video->a, in[0], 0), b = element(&video->b, in[1], 0);
    if (video->op == VIDEO_SHL || video->op == VIDEO_SHR) b = video->clamp ? MIN(b, 32) : b & 31;
    i64 result = apply(video->op, a, b);
    if (video->saturate) result = saturate(result, video->d.bits, video->d.is_signed);
    result = apply(video->second, result, scalar_extend(in[2], 32, video->d.is_signed));
    return merge(in[2], result, video->d.bits, video->d.index[0]);
}

static u32 video_mad(const Video *video, const u32 *in) {
    bool negated = video->a.negated != video->b.negated;
    bool is_signed = video->a.is_signed || video->b.is_signed || negated || video->c.negated;
    __int128 product = (__int128)element(&video->a, in[0], 0) * element(&video->b, in[1], 0);
    i64 c = scalar_extend(in[2], 32, is_signed);
    __int128 sum = (negated ? -product : product) + (video->c.negated ? -c : c) + video->plus_one;
    sum >>= video->scale;
    return (u32)(video->saturate ? saturate(sum, 32, is_signed) : sum);
}

static u32 video_packed(const Video *video, const u32 *in) {
    u32 bits = video->d.bits, result = in[2];
    u64 sources = scalar_wide(in);
    for (u32 i = 0; i < 32 / bits; i++) {
        if (!(video->written >> i & 1)) continue;
        i64 value =
            apply(video->op, element(&video->a, sources, i), element(&video->b, sources, i));
        if (video->saturate) value = saturate(value, bits, video->d.is_signed);
        result = video->second ? result + (u32)value : merge(result, value, bits, i);
    }
    return result;
}

u64 scalar_video(const Insn *insn, const u32 *in) {
    if (insn->op == OP_VIDEO_WORD) return video_word(insn->detail, in);
    return (insn->op == OP_VIDEO_MAD ? video_mad : video_packed)(insn->detail, in);
}
