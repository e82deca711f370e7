#include "cuda/libraries/dense/element.h"
#include "engine/cpu/operations/arith/format.h"

#include <math.h>

Element element_real(Element type) {
    switch (type) {
    case ELEMENT_C16: return ELEMENT_F16;
    case ELEMENT_CBF16: return ELEMENT_BF16;
    case ELEMENT_C32: return ELEMENT_F32;
    case ELEMENT_C64: return ELEMENT_F64;
    default: return type;
    }
}

u32 element_bytes(Element type) {
    switch (element_real(type)) {
    case ELEMENT_I8:
    case ELEMENT_U8:
    case ELEMENT_E4M3:
    case ELEMENT_E5M2: return 1;
    case ELEMENT_F16:
    case ELEMENT_BF16: return 2 * element_parts(type);
    case ELEMENT_F32:
    case ELEMENT_I32: return 4 * element_parts(type);
    case ELEMENT_F64:
    case ELEMENT_I64: return 8 * element_parts(type);
    default: return 0;
    }
}

#define EACH_PART for (u64 i = 0, end = count * element_parts(type); i < end; i++)

void elements_read(Element type, const void *from, u64 count, double *to) {
    const u8 *bytes = from;
    const u16 *halves = from;
    switch (element_real(type)) {
    case ELEMENT_F32: EACH_PART to[i] = ((const float *)from)[i]; break;
    case ELEMENT_F16: EACH_PART to[i] = format_value(PTX_F16, halves[i]); break;
    case ELEMENT_BF16: EACH_PART to[i] = format_value(PTX_BF16, halves[i]); break;
    case ELEMENT_E4M3: EACH_PART to[i] = format_value(PTX_E4M3, bytes[i]); break;
    case ELEMENT_E5M2: EACH_PART to[i] = format_value(PTX_E5M2, bytes[i]); break;
    case ELEMENT_I8: EACH_PART to[i] = (i8)bytes[i]; break;
    case ELEMENT_U8: EACH_PART to[i] = bytes[i]; break;
    case ELEMENT_I32: EACH_PART to[i] = ((const i32 *)from)[i]; break;
    case ELEMENT_I64: EACH_PART to[i] = (double)((const i64 *)from)[i]; break;
    default: memcpy(to, from, count * element_bytes(type));
    }
}

void elements_write(Element type, const double *from, u64 count, void *to) {
    const u32 saturating = ROUND_NEAREST | MODE_FINITE;
    u8 *bytes = to;
    u16 *halves = to;
    switch (element_real(type)) {
    case ELEMENT_F32: EACH_PART((float *)to)[i] = (float)from[i]; break;
    case ELEMENT_F16: EACH_PART halves[i] = format_round(PTX_F16, from[i], ROUND_NEAREST); break;
    case ELEMENT_BF16: EACH_PART halves[i] = format_round(PTX_BF16, from[i], ROUND_NEAREST); break;
    case ELEMENT_E4M3: EACH_PART bytes[i] = format_round(PTX_E4M3, from[i], saturating); break;
    case ELEMENT_E5M2: EACH_PART bytes[i] = format_round(PTX_E5M2, from[i], saturating); break;
    case ELEMENT_I8: EACH_PART bytes[i] = (u8)llrint(fmin(fmax(from[i], -128), 127)); break;
    case ELEMENT_U8: EACH_PART bytes[i] = (u8)llrint(fmin(fmax(from[i], 0), 255)); break;
    case ELEMENT_I32: EACH_PART((i32 *)to)[i] = (i32)llrint(from[i]); break;
    case ELEMENT_I64: EACH_PART((i64 *)to)[i] = llrint(from[i]); break;
    default: memcpy(to, from, count * element_bytes(type));
    }
}
