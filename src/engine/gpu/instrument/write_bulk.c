// Writes bulk and tensor copies. The thread that issues one works out which bytes it will move, and
// checks and marks them. A bad copy would abort the kernel, so it is skipped and the launch
// stopped.
//
// The registers here are the copy's own. In global memory it has rows of `row_bytes`, which lie
// within `span` bytes from `first`. Along dimension D there are countD of them, strideD apart.
#include "check/access/bulk.h"
#include "code/ir/nvidia_map.h"
#include "engine/gpu/instrument/builder.h"

static bool is_tensor_copy(const KernelStep *step) {
    return step->decoded.effects & EFFECT_TENSOR_MAPS;
}

static u32 rank_of(const KernelStep *step) {
    return is_tensor_copy(step) ? address_of(step)->items[1].count : 1;
}

// `value` is a register of 32 bits.
static void require_clear(Builder *builder, const char *value, u32 bits) {
    put(builder, "and.b32 w5, %s, %u; setp.eq.and.u32 fine, w5, 0, fine;", value, bits);
}

// Only plain tiles are followed: no interleave, no steps between elements, and whole bytes.
static void read_tensor_map(Builder *builder, const KernelStep *step, const char *done) {
    const char *map = put_real_address(builder, address_of(step), PTX_GENERIC, 0);
    put(builder, "cvt.u32.u64 w0, %s;", map);
    require_clear(builder, "w0", TENSOR_MAP_ALIGNMENT - 1);
    put(builder, "@!fine bra %s;", done);
    for (u32 i = 0; i < NVIDIA_MAP_WORDS; i += 4)
        put(builder, "ld.v4.u32 {m%u, m%u, m%u, m%u}, [%s+%u];", i, i + 1, i + 2, i + 3, map,
            4 * i);
    put(builder, "xor.b32 w0, m%d, %u;", NVIDIA_MAP_MODES,
        (rank_of(step) - 1) << NVIDIA_RANK_SHIFT);
    require_clear(builder, "w0",
                  NVIDIA_IM2COL | 7U << NVIDIA_RANK_SHIFT | 3U << NVIDIA_INTERLEAVE_SHIFT);
    require_clear(builder, builder_format(builder, "m%d", NVIDIA_MAP_STEPS),
                  low_bits(3 * TENSOR_MAX_RANK));
    u32 shifts = 0;
    for (u32 type = 0; type < NVIDIA_TYPE_COUNT; type++)
        shifts |= lowest_bit(tensor_element_bytes(nvidia_map_element(type))) << 2 * type;
    put(builder, "bfe.u32 w0, m%d, %d, 4; setp.lt.and.u32 fine, w0, %d, fine;", NVIDIA_MAP_MODES,
        NVIDIA_TYPE_SHIFT, NVIDIA_TYPE_COUNT);
    put(builder, "shl.b32 w0, w0, 1; bfe.u32 w0, %u, w0, 2; shl.b32 bytes, 1, w0;", shifts);
    put(builder, "mov.b64 first, {m0, m1}; cvt.u64.u32 stride0, bytes; mov.u64 span, stride0;");
}

// Clips the tile to the tensor along one dimension.
static void put_dimension(Builder *builder, const KernelStep *step, u32 d) {
    if (d)
        put(builder,
            "bfe.u32 w0, m%d, %u, 4; mov.b64 stride%u, {m%u, w0}; shl.b64 stride%u, stride%u, 4;",
            NVIDIA_MAP_STRIDE_TOPS, 4 * (d - 1), d, NVIDIA_MAP_STRIDES + d - 1, d, d);
    u32 box = NVIDIA_MAP_BOX_BYTE + d;
    put(builder, "bfe.u32 w0, m%u, %u, 8; add.s32 w0, w0, 1; mul.lo.s32 bytes, bytes, w0;", box / 4,
        8 * (box % 4));
    put(builder, "mov.b32 w1, %s; cvt.s64.s32 d0, w1; cvt.u64.u32 d1, w0; add.s64 d1, d1, d0;",
        text_of_operand(builder, &address_of(step)->items[1].items[d]));
    if (access_stores(&step->access)) put(builder, "setp.ge.and.s32 fine, w1, 0, fine;");
    if (!d) {
        put(builder, "cvt.u32.u64 w0, stride0; mul.lo.s32 w0, w0, w1;");
        require_clear(builder, "w0", BULK_UNIT_BYTES - 1);
    }
    put(builder, "cvt.u64.u32 d2, m%u; add.s64 d2, d2, 1; min.s64 d1, d1, d2; max.s64 d0, d0, 0;",
        NVIDIA_MAP_EXTENTS + d);
    put(builder, "sub.s64 d1, d1, d0; setp.le.or.s64 empty, d1, 0, empty; cvt.u32.u64 count%u, d1;",
        d);
    put(builder,
        "mad.lo.s64 first, d0, stride%u, first; sub.s64 d1, d1, 1; mad.lo.s64 span, d1, stride%u, "
        "span;",
        d, d);
    if (!d) put(builder, "cvt.u32.u64 row_bytes, span;");
}

static void read_plain_operands(Builder *builder, const KernelStep *step) {
    put(builder,
        "mov.b32 bytes, %s; mov.b32 row_bytes, bytes; cvt.u64.u32 span, bytes; setp.eq.u32 empty, "
        "bytes, 0;",
        text_of_operand(builder, &step->instruction.operands[2]));
    require_clear(builder, "bytes", BULK_UNIT_BYTES - 1);
    if (step->access.space == PTX_GLOBAL)
        put(builder, "mov.u64 first, %s;",
            put_real_address(builder, address_of(step), PTX_GLOBAL, 0));
}

// The sample checks it against its own array.
static void check_shared_side(Builder *builder, const KernelStep *step, u32 operand) {
    put(builder, "mov.b32 w0, %s;",
        put_real_address(builder, &step->instruction.operands[operand], PTX_SHARED, 0));
    require_clear(builder, "w0", (is_tensor_copy(step) ? TILE_ALIGNMENT : BULK_UNIT_BYTES) - 1);
    put(builder, builder->clusters
                     ? "mapa.shared::cluster.u32 w0, w0, own_rank; sub.s32 w0, w0, own_shared;"
                     : "sub.s32 w0, w0, shared_data;");
    PUT_TABLE_LOAD(builder, "w1", control_at);
    put(builder, "setp.le.and.u32 fine, w0, w1, fine; sub.s32 w1, w1, w0; setp.le.and.u32 fine, "
                 "bytes, w1, fine;");
}

// Turns `first` into an offset in the window, which it returns.
static const char *check_global_side(Builder *builder, const KernelStep *step) {
    put(builder, "mov.u64 d0, first; mov.pred p0, 1; cvt.u32.u64 w0, first;");
    require_clear(builder, "w0", BULK_UNIT_BYTES - 1);
    const char *window = put_window_search(builder, step);
    PUT_WINDOW_LOAD(builder, window, "d1", base);
    PUT_WINDOW_LOAD(builder, window, "d2", size);
    put(builder,
        "sub.s64 first, first, d1; setp.lt.and.u64 p0, first, d2, p0; sub.s64 d2, d2, first;");
    put(builder,
        "setp.le.and.u64 p0, span, d2, p0; or.pred p0, p0, empty; and.pred fine, fine, p0;");
    return window;
}

// If p0, marks every row in the map at d3, or tests that it is defined there.
static void visit_rows(Builder *builder, const KernelStep *step, bool marks) {
    const char *end = new_label(builder), *loops[TENSOR_MAX_RANK];
    u32 rank = rank_of(step);
    put(builder, "@!p0 bra %s; mov.u64 row%u, first;", end, rank - 1);
    for (u32 d = rank - 1; d; d--)
        put(builder, "mov.u32 left%u, count%u; %s: .pragma \"nounroll\"; mov.u64 row%u, row%u;", d,
            d, loops[d] = new_label(builder), d - 1, d);
    put(builder, "call (w0), visit_bytes, (d3, row0, row_bytes, %d); setp.ne.u32 p0, w0, 0;",
        marks);
    if (!marks) put_suspicion(builder, SUSPECT_UNWRITTEN, "p0");
    for (u32 d = 1; d < rank; d++)
        put(builder,
            "add.s64 row%u, row%u, stride%u; sub.s32 left%u, left%u, 1; setp.ne.u32 p0, left%u, 0; "
            "@p0 bra %s;",
            d, d, d, d, d, d, loops[d]);
    put(builder, "%s:", end);
}

static void put_mix(Builder *builder, const char *value) {
    put(builder, "xor.b64 d0, d0, %s; mul.lo.s64 d0, d0, 0x9e3779b97f4a7c15;", value);
    put(builder, "shr.u64 d1, d0, 32; xor.b64 d0, d0, d1;");
}

// Clears p0 if another thread has claimed the tile, in the map at d3.
static void claim_tile(Builder *builder, const KernelStep *step) {
    const char *end = new_label(builder);
    put(builder, "@!p0 bra %s; mov.u64 d0, 0;", end);
    PUT_TABLE_LOAD(builder, "d2", serial);
    static const char *const parts[] = {"d2", "d3", "first", "span"};
    for (u32 i = 0; i < COUNT_OF(parts); i++) put_mix(builder, parts[i]);
    for (u32 d = 1; d < rank_of(step); d++) {
        put(builder, "cvt.u64.u32 d2, count%u;", d);
        put_mix(builder, "d2");
        put_mix(builder, builder_format(builder, "stride%u", d));
    }
    PUT_TABLE_LOAD(builder, "d2", claims);
    put(builder, "shr.u64 d1, d0, %d; mad.lo.s64 d2, d1, 8, d2;", 64 - CLAIM_BITS);
    put(builder, "atom.global.exch.b64 d1, [d2], d0; setp.ne.u64 p0, d1, d0; %s:", end);
}

// Unless all reads are wanted, the two ends of each tile do.
static void mark_reads(Builder *builder, const KernelStep *step, const char *window) {
    PUT_WINDOW_LOAD(builder, window, "d3", read);
    PUT_TABLE_LOAD(builder, "w3", all_reads);
    put(builder, "setp.ne.and.u64 p2, d3, 0, marks_reads; setp.ne.and.u32 p0, w3, 0, p2;");
    claim_tile(builder, step);
    visit_rows(builder, step, true);
    put(builder, "setp.eq.and.u32 p2, w3, 0, p2;");
    put(builder, "@p2 call (w0), visit_bytes, (d3, first, 1, 1);");
    put(builder, "add.s64 d0, first, span; sub.s64 d0, d0, 1; and.b64 d0, d0, %d;",
        -BULK_UNIT_BYTES);
    put(builder, "@p2 call (w0), visit_bytes, (d3, d0, 1, 1);");
}

static void write_bulk_maps(Builder *builder, const KernelStep *step, const char *window) {
    Touch touch = step->access.touch;
    PUT_WINDOW_LOAD(builder, window, "d3", written);
    if (touch != TOUCH_WRITE && checks(builder, CHECK_INIT)) {
        PUT_WINDOW_LOAD(builder, window, "w0", uses);
        put(builder, "and.b32 w0, w0, %d; setp.ne.u32 p0, w0, 0;", USE_UNWRITTEN);
        visit_rows(builder, step, false);
    }
    if (touch != TOUCH_READ) {
        put(builder, "mov.pred p0, 1;");
        visit_rows(builder, step, true);
    } else if (checks(builder, CHECK_RACE)) {
        mark_reads(builder, step, window);
    }
}

void write_bulk(Builder *builder, const KernelStep *step) {
    const char *checked = new_label(builder);
    put(builder, "{ .reg .pred empty; .reg .b32 m<%d>, bytes, row_bytes, count<%d>, left<%d>;",
        NVIDIA_MAP_WORDS, TENSOR_MAX_RANK, TENSOR_MAX_RANK);
    put(builder, ".reg .b64 first, span, stride<%d>, row<%d>; mov.pred empty, 0;", TENSOR_MAX_RANK,
        TENSOR_MAX_RANK);
    if (is_tensor_copy(step)) {
        read_tensor_map(builder, step, checked);
        for (u32 d = 0; d < rank_of(step); d++) put_dimension(builder, step, d);
    } else {
        read_plain_operands(builder, step);
    }
    check_shared_side(builder, step, !step->access.address);
    if (step->access.space == PTX_GLOBAL) {
        const char *window = check_global_side(builder, step);
        put(builder, "or.pred p0, empty, !fine; @p0 bra %s;", checked);
        write_bulk_maps(builder, step, window);
    } else {
        check_shared_side(builder, step, step->access.address);
    }
    put(builder, "%s: }", checked);
    put_with_real_addresses(builder, step, "fine");
    put_stop(builder, "!fine");
    put(builder, "mov.pred fine, 1;");
}
