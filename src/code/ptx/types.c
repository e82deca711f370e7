// The names and widths of PTX's types.
#include "code/ptx/ptx.h"

#include <string.h>

typedef enum Class { PLAIN, SIGNED, FLOAT } Class;

static const struct {
    const char *name;
    u32 bits;
    Class class;
} types[PTX_TYPE_COUNT] = {
    [PTX_NO_TYPE] = {"", 0, PLAIN},
    [PTX_PRED] = {"pred", 1, PLAIN},
    [PTX_B8] = {"b8", 8, PLAIN},
    [PTX_B16] = {"b16", 16, PLAIN},
    [PTX_B32] = {"b32", 32, PLAIN},
    [PTX_B64] = {"b64", 64, PLAIN},
    [PTX_B128] = {"b128", 128, PLAIN},
    [PTX_U8] = {"u8", 8, PLAIN},
    [PTX_U16] = {"u16", 16, PLAIN},
    [PTX_U32] = {"u32", 32, PLAIN},
    [PTX_U64] = {"u64", 64, PLAIN},
    [PTX_S8] = {"s8", 8, SIGNED},
    [PTX_S16] = {"s16", 16, SIGNED},
    [PTX_S32] = {"s32", 32, SIGNED},
    [PTX_S64] = {"s64", 64, SIGNED},
    [PTX_F16] = {"f16", 16, FLOAT},
    [PTX_F16X2] = {"f16x2", 32, FLOAT},
    [PTX_BF16] = {"bf16", 16, FLOAT},
    [PTX_BF16X2] = {"bf16x2", 32, FLOAT},
    [PTX_TF32] = {"tf32", 32, FLOAT},
    [PTX_F32] = {"f32", 32, FLOAT},
    [PTX_F64] = {"f64", 64, FLOAT},
    [PTX_E4M3] = {"e4m3", 8, FLOAT},
    [PTX_E5M2] = {"e5m2", 8, FLOAT},
    [PTX_E4M3X2] = {"e4m3x2", 16, FLOAT},
    [PTX_E5M2X2] = {"e5m2x2", 16, FLOAT},
    [PTX_U16X2] = {"u16x2", 32, PLAIN},
    [PTX_S16X2] = {"s16x2", 32, SIGNED},
    [PTX_B1] = {"b1", 1, PLAIN},
    [PTX_U2] = {"u2", 2, PLAIN},
    [PTX_S2] = {"s2", 2, SIGNED},
    [PTX_U4] = {"u4", 4, PLAIN},
    [PTX_S4] = {"s4", 4, SIGNED},
    [PTX_F32X2] = {"f32x2", 64, FLOAT},
    [PTX_E3M2] = {"e3m2", 8, FLOAT},
    [PTX_E2M3] = {"e2m3", 8, FLOAT},
    [PTX_E2M1] = {"e2m1", 4, FLOAT},
    [PTX_UE8M0] = {"ue8m0", 8, FLOAT},
    [PTX_UE4M3] = {"ue4m3", 8, FLOAT},
    [PTX_E3M2X2] = {"e3m2x2", 16, FLOAT},
    [PTX_E2M3X2] = {"e2m3x2", 16, FLOAT},
    [PTX_E2M1X2] = {"e2m1x2", 8, FLOAT},
    [PTX_UE8M0X2] = {"ue8m0x2", 16, FLOAT},
    [PTX_E4M3X4] = {"e4m3x4", 32, FLOAT},
    [PTX_E5M2X4] = {"e5m2x4", 32, FLOAT},
    [PTX_E3M2X4] = {"e3m2x4", 32, FLOAT},
    [PTX_E2M3X4] = {"e2m3x4", 32, FLOAT},
    [PTX_E2M1X4] = {"e2m1x4", 16, FLOAT},
};

u32 ptx_type_bits(PtxType type) { return types[type].bits; }
bool ptx_type_is_signed(PtxType type) { return types[type].class == SIGNED; }
bool ptx_type_is_float(PtxType type) { return types[type].class == FLOAT; }
const char *ptx_type_name(PtxType type) { return types[type].name; }

PtxType ptx_type_element(PtxType type) {
    switch (type) {
    case PTX_F16X2: return PTX_F16;
    case PTX_BF16X2: return PTX_BF16;
    case PTX_F32X2: return PTX_F32;
    case PTX_E4M3X2:
    case PTX_E4M3X4: return PTX_E4M3;
    case PTX_E5M2X2:
    case PTX_E5M2X4: return PTX_E5M2;
    case PTX_E3M2X2:
    case PTX_E3M2X4: return PTX_E3M2;
    case PTX_E2M3X2:
    case PTX_E2M3X4: return PTX_E2M3;
    case PTX_E2M1X2:
    case PTX_E2M1X4: return PTX_E2M1;
    case PTX_UE8M0X2: return PTX_UE8M0;
    case PTX_U16X2: return PTX_U16;
    case PTX_S16X2: return PTX_S16;
    default: return type;
    }
}

PtxType ptx_type_named(const char *name, size_t length) {
    for (PtxType type = PTX_PRED; type < PTX_TYPE_COUNT; type++)
        if (!strncmp(types[type].name, name, length) && !types[type].name[length]) return type;
    return PTX_NO_TYPE;
}
