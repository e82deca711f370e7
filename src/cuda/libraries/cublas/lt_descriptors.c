// Making cuBLASLt's descriptors, and their attributes.
#include "cuda/libraries/cublas/lt.h"

#include <string.h>

// None of these has an effect, since there is only one algorithm.
typedef struct LtPreference {
    u32 mark, search_mode, reduction_schemes, alignments[4];
    float most_waves;
    u64 most_workspace, implementations;
} LtPreference;

_Static_assert(sizeof(LtLayout) <= 64 && sizeof(LtPreference) <= 64 && sizeof(LtProduct) <= 256,
               "the sizes of NVIDIA's opaque structures");

static u32 mark_of(HandleKind kind) { return (u32)hash_mix(0, kind); }

// One that the library has made follows a Handle.
static void *handle_of(const void *descriptor) {
    return descriptor ? (Handle *)descriptor - 1 : NULL;
}

Status lt_check(const void *descriptor, HandleKind kind) {
    bool is_programs = !handle_known(handle_of(descriptor)) &&
                       memory_range_is_host((uintptr_t)descriptor, sizeof(u32)) &&
                       *(const u32 *)descriptor == mark_of(kind);
    return is_programs ? STATUS_OK : session_check(handle_of(descriptor), kind);
}

static Status initialize(void *descriptor, HandleKind kind, const void *first, size_t size) {
    REQUIRE_POINTER(descriptor);
    memcpy(descriptor, first, size);
    *(u32 *)descriptor = mark_of(kind);
    return STATUS_OK;
}

static Status create(void **descriptor, HandleKind kind, const void *first, size_t size) {
    REQUIRE_POINTER(descriptor);
    *descriptor = (Handle *)handle_new(kind, sizeof(Handle) + size) + 1;
    return initialize(*descriptor, kind, first, size);
}

static Status destroy(void *descriptor, HandleKind kind) {
    return descriptor ? session_destroy(handle_of(descriptor), kind) : STATUS_OK;
}

typedef struct LtField {
    u32 offset, size; // the size is 0 if there is no such attribute
} LtField;

#define FIELD(Type, name)                                                                          \
    { offsetof(Type, name), sizeof(((Type *)NULL)->name) }

// By NVIDIA's numbers of the attributes.
static const LtField layout_fields[] = {
    FIELD(LtLayout, type),       FIELD(LtLayout, order),        FIELD(LtLayout, rows),
    FIELD(LtLayout, columns),    FIELD(LtLayout, step),         FIELD(LtLayout, batch),
    FIELD(LtLayout, batch_step), FIELD(LtLayout, plane_offset), FIELD(LtLayout, batch_mode),
};
static const LtField product_fields[] = {
    [0] = FIELD(LtProduct, compute),
    [1] = FIELD(LtProduct, scale_type),
    [2] = FIELD(LtProduct, pointer_mode),
    [3] = FIELD(LtProduct, use_a),
    [4] = FIELD(LtProduct, use_b),
    [5] = FIELD(LtProduct, use_c),
    [6] = FIELD(LtProduct, fill),
    [7] = FIELD(LtProduct, epilogue),
    [8] = FIELD(LtProduct, bias),
    [10] = FIELD(LtProduct, bias_batch_step),
    [11] = FIELD(LtProduct, aux),
    [12] = FIELD(LtProduct, aux_step),
    [13] = FIELD(LtProduct, aux_batch_step),
    [14] = FIELD(LtProduct, alpha_batch_step),
    [15] = FIELD(LtProduct, multiprocessors),
    [17] = FIELD(LtProduct, scales[LT_A]),
    [18] = FIELD(LtProduct, scales[LT_B]),
    [19] = FIELD(LtProduct, scales[LT_C]),
    [20] = FIELD(LtProduct, scales[LT_D]),
    [21] = FIELD(LtProduct, d_largest),
    [22] = FIELD(LtProduct, aux_type),
    [23] = FIELD(LtProduct, scales[LT_AUX]),
    [24] = FIELD(LtProduct, aux_largest),
    [25] = FIELD(LtProduct, fast_sums),
    [26] = FIELD(LtProduct, bias_type),
    [31] = FIELD(LtProduct, scale_modes[LT_A]),
    [32] = FIELD(LtProduct, scale_modes[LT_B]),
    [33] = FIELD(LtProduct, scale_modes[LT_C]),
    [34] = FIELD(LtProduct, scale_modes[LT_D]),
    [35] = FIELD(LtProduct, scale_modes[LT_AUX]),
    [36] = FIELD(LtProduct, scales[LT_D_OUT]),
    [37] = FIELD(LtProduct, scale_modes[LT_D_OUT]),
};
static const LtField transform_fields[] = {
    FIELD(LtTransform, scale_type),
    FIELD(LtTransform, pointer_mode),
    FIELD(LtTransform, use_a),
    FIELD(LtTransform, use_b),
};
static const LtField preference_fields[] = {
    [0] = FIELD(LtPreference, search_mode),       [1] = FIELD(LtPreference, most_workspace),
    [3] = FIELD(LtPreference, reduction_schemes), [5] = FIELD(LtPreference, alignments[0]),
    [6] = FIELD(LtPreference, alignments[1]),     [7] = FIELD(LtPreference, alignments[2]),
    [8] = FIELD(LtPreference, alignments[3]),     [9] = FIELD(LtPreference, most_waves),
    [12] = FIELD(LtPreference, implementations),
};

#define FIELD_OF(fields) (attribute < COUNT_OF(fields) ? (fields)[attribute] : (LtField){0})

static Status check_field(const void *descriptor, HandleKind kind, u32 attribute, LtField field) {
    enum { NO_ATTRIBUTE_YET = 64 }; // other versions of the library have some below it
    TRY(lt_check(descriptor, kind));
    REQUIRE(attribute < NO_ATTRIBUTE_YET, "there is no attribute %d", (int)attribute);
    return field.size ? STATUS_OK
                      : call_unsupported("attribute %u in %s", attribute, call_occasion().call);
}

static Status check_value(LtField field, const void *value, size_t size) {
    REQUIRE(value, "its `buf` argument is a null pointer");
    REQUIRE(size == field.size, "the attribute has %u bytes, not %zu", field.size, size);
    return STATUS_OK;
}

static Status set(void *descriptor, LtField field, const void *value, size_t size) {
    TRY(check_value(field, value, size));
    memcpy((u8 *)descriptor + field.offset, value, size);
    return STATUS_OK;
}

// With a size of 0, it only tells the attribute's own.
static Status get(const void *descriptor, LtField field, void *value, size_t size,
                  size_t *written) {
    if (!size) GIVE(written, field.size);
    TRY(check_value(field, value, MIN(size, field.size)));
    memcpy(value, (const u8 *)descriptor + field.offset, field.size);
    if (written) *written = field.size;
    return STATUS_OK;
}

// `first` is the new descriptor, made from the further parameters.
#define DESCRIPTOR(Name, kind, fields, first, ...)                                                 \
    EXPORT BlasStatus cublasLt##Name##Create(void *made, ##__VA_ARGS__) {                          \
        BLAS_CALL(create(made, kind, &(first), sizeof(first)));                                    \
    }                                                                                              \
    EXPORT BlasStatus cublasLt##Name##Init_internal(void *it, size_t room, ##__VA_ARGS__) {        \
        BLAS_CALL(room < sizeof(first)                                                             \
                      ? call_misuse(STATUS_INVALID_VALUE, "the descriptor is too small")           \
                      : initialize(it, kind, &(first), sizeof(first)));                            \
    }                                                                                              \
    EXPORT BlasStatus cublasLt##Name##Destroy(void *it) { BLAS_CALL(destroy(it, kind)); }          \
    EXPORT BlasStatus cublasLt##Name##SetAttribute(void *it, u32 attribute, const void *value,     \
                                                   size_t size) {                                  \
        BLAS_CALL(check_field(it, kind, attribute, FIELD_OF(fields))                               \
                      ?: set(it, FIELD_OF(fields), value, size));                                  \
    }                                                                                              \
    EXPORT BlasStatus cublasLt##Name##GetAttribute(void *it, u32 attribute, void *value,           \
                                                   size_t size, size_t *written) {                 \
        BLAS_CALL(check_field(it, kind, attribute, FIELD_OF(fields))                               \
                      ?: get(it, FIELD_OF(fields), value, size, written));                         \
    }

DESCRIPTOR(MatrixLayout, HANDLE_LT_LAYOUT, layout_fields,
           ((LtLayout){.type = type, .rows = rows, .columns = columns, .step = step, .batch = 1}),
           Element type, i64 rows, i64 columns, i64 step)
DESCRIPTOR(MatmulDesc, HANDLE_LT_PRODUCT, product_fields,
           ((LtProduct){.compute = compute,
                        .scale_type = scale,
                        .fill = 2,
                        .epilogue = 1,
                        .aux_type = -1,
                        .bias_type = -1}),
           int compute, Element scale)
DESCRIPTOR(MatrixTransformDesc, HANDLE_LT_TRANSFORM, transform_fields,
           ((LtTransform){.scale_type = scale}), Element scale)
DESCRIPTOR(MatmulPreference, HANDLE_LT_PREFERENCE, preference_fields,
           ((LtPreference){.reduction_schemes = 7,
                           .alignments = {256, 256, 256, 256},
                           .implementations = UINT64_MAX}))

Status lt_operand(const char *name, const void *address, const LtLayout *layout, Matrix *matrix) {
    TRY(lt_check(layout, HANDLE_LT_LAYOUT));
    if (!element_bytes(layout->type))
        return call_unsupported("cuBLASLt's matrices of data type %d", layout->type);
    if ((u32)layout->order > STORED_BY_ROWS || layout->plane_offset)
        return call_unsupported("cuBLASLt's tiled and planar layouts");
    *matrix = matrix_at(name, layout->type, address, layout->step);
    matrix->storage = layout->order;
    matrix->indirect = layout->batch_mode;
    matrix->batch_step = layout->batch_mode ? 0 : layout->batch_step;
    return matrix_shape(matrix, AS_STORED, layout->rows, layout->columns);
}
