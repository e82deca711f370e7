// Random traces that are free of races until their last access. The detector must report that one
// and no other, with and without its short cuts.
#include "check/race/flags.h"
#include "check/race/full_line.h"
#include "check/race/report.h"
#include "check/race/shared.h"
#include "oracle.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

enum { TRACES = 1200, LONGEST = 400, CROWDED_BYTES = 512 };

typedef struct Setting {
    bool shared, hand_offs, short_cuts, lanes_stay_apart, locked, lasting;
} Setting;

static u32 reports;
static u64 random_state;
// Most accesses of a trace have one style, so that lines keep their tables or their slices, and
// shared memory its log.
static enum {
    STYLE_MIXED,
    STYLE_SCATTERED,
    STYLE_SLICES,
    STYLE_ROWS,
    STYLE_TERRITORIES,
    STYLE_COUNT
} style;
static u32 slice_bytes, slices_start;
static Detector detector;
static BlockOrder teams[BLOCKS];
static WarpOrder warps[BLOCKS][WARPS];
static SharedRaces memory;

void race_report(const Race *race, u64 count) {
    reports += race->verdict && count;
    race->piece->access->order->block->raced = true;
}
bool race_count_again(const Piece *piece, u32 past_warp, u32 past_site, u64 count) {
    (void)past_warp, (void)past_site;
    // Every other trace takes all races for known ones.
    if (random_state >> 32 & 1) return false;
    reports += count;
    return piece->access->order->block->raced = true;
}
void race_report_lost(const Piece *piece) { fail_msg("line %lu was lost", piece->line); }

static u32 below(u32 limit) { return (u32)(hash_mix(++random_state, 1) >> 20) % limit; }

// A few lanes come up often, so that hand-offs between them do too.
static u32 random_lanes(void) {
    static const u32 masks[] = {UINT32_MAX, UINT32_MAX, UINT32_MAX, 1,          1,         2,
                                3,          6,          0xffff,     0xffff0000, 0x55555555};
    return masks[below(COUNT_OF(masks))];
}

// Each thread at one place in a slice of its own, or now and then of its neighbour's.
static Step sliced_step(Step step, Shape *shape) {
    while ((slice_bytes | slices_start) % step.size) step.size /= 2;
    u32 at = below(below(4) ? slice_bytes / step.size : slice_bytes / step.size + 1) * step.size;
    for (u32 lane = 0; lane < 32; lane++)
        step.offsets[lane] = slices_start + (step.first + lane) * slice_bytes + at;
    *shape = SHAPE_ANY;
    return step;
}

// Each thread at its own element of one of a few arrays, which may overlap; or all at one element.
static Step row_step(Step step, Shape *shape) {
    static const u32 starts[] = {0, 0, 0, 1, 16, 32, 64, 64, 128, 192, 256, 320};
    u32 start = starts[below(COUNT_OF(starts))];
    step.size = below(8) ? 4 : step.size;
    step.deed = below(32) ? (Deed)below(2) : step.deed;
    *shape = below(8) ? SHAPE_LINEAR : SHAPE_UNIFORM;
    for (u32 lane = 0; lane < 32; lane++)
        step.offsets[lane] =
            (start + (*shape == SHAPE_LINEAR ? step.first % BLOCK_THREADS + lane : 0)) * step.size;
    return step;
}

// Each warp within a part of its own, or now and then a little beyond.
static Step territorial_step(Step step, Shape *shape) {
    u32 elements = CROWDED_BYTES / step.size, start = below(elements - 31) + !below(16);
    *shape = step.deed == DEED_WRITE || below(2) ? SHAPE_LINEAR : SHAPE_ANY;
    for (u32 lane = 0; lane < 32; lane++)
        step.offsets[lane] = step.first % BLOCK_THREADS / 32 * CROWDED_BYTES +
                             (start + (*shape == SHAPE_LINEAR ? lane : below(32))) * step.size;
    if (step.deed != DEED_READ || below(4)) return step;
    *shape = SHAPE_UNIFORM;
    step.offsets[0] = below(4) ? WARPS * CROWDED_BYTES + below(4) * step.size : step.offsets[0];
    for (u32 lane = 0; lane < 32; lane++) step.offsets[lane] = step.offsets[0];
    return step;
}

static Step random_step(u32 first, Shape *shape) {
    static const u32 sizes[] = {4, 4, 4, 4, 1, 2, 8, 16}, strides[] = {1, 1, 1, 0, 2, 3};
    Step step = {first, random_lanes(), sizes[below(COUNT_OF(sizes))], (Deed)(below(5) / 2), {0}};
    u32 elements = CROWDED_BYTES / step.size, stride = strides[below(COUNT_OF(strides))];
    u32 start = below(2) ? below(4) * 32 : below(8);
    bool scattered = !below(4);
    if (style == STYLE_SLICES && below(8)) return sliced_step(step, shape);
    if (style == STYLE_ROWS && below(32)) return row_step(step, shape);
    if (style == STYLE_TERRITORIES && below(64)) return territorial_step(step, shape);
    if (style == STYLE_SCATTERED) {
        scattered = below(2);
        stride = 2 + (below(2) ? 30 + below(2) : below(9));
        if (below(2)) step.lanes &= 0x11111111U << below(2) | 1U << lowest_bit(step.lanes);
    }
    u32 reach = below(2) ? 16 : elements;
    *shape = stride > 1 || scattered || start + 32 > elements ? SHAPE_ANY
             : stride                                         ? SHAPE_LINEAR
                                                              : SHAPE_UNIFORM;
    for (u32 lane = 0; lane < 32; lane++)
        step.offsets[lane] =
            (scattered ? below(reach) : (start + lane * stride) % elements) * step.size;
    return step;
}

static bool try_short_cut(const Setting *setting, const RaceAccess *access, Deed deed) {
    Claim claim = claim_of(access->order, access->lanes, access->shape,
                           access->offsets[lowest_bit(access->lanes)], access->size, access->flags);
    Logged *logged = !setting->shared      ? NULL
                     : deed == DEED_ATOMIC ? shared_races_log_update(&memory, 0)
                                           : shared_races_log(&memory, 0, claim);
    if (logged) {
        *logged = (Logged){access->order,
                           access->site,
                           access->order->block->clock,
                           access->lanes,
                           0,
                           0,
                           (u8)access->flags,
                           (u8)access->size,
                           (u8)access->shape,
                           access->offsets[lowest_bit(access->lanes)],
                           false};
        memcpy(memory.offsets[memory.logged - 1], access->offsets, sizeof *memory.offsets);
        if (!below(style >= STYLE_ROWS ? 60 : 3)) shared_races_fold(&memory);
        return true;
    }
    if (deed == DEED_ATOMIC || access->size != 4 || access->shape != SHAPE_LINEAR ||
        ~access->lanes || access->offsets[0] % LINE_BYTES || !memory.exact || setting->lasting)
        return false;
    Line *line = full_line_begin(&memory.shadow, access->offsets[0], access->order, access->site,
                                 access->flags);
    if (line) full_line_end(&memory.shadow, line);
    return line;
}

static void detect(const Setting *setting, WarpOrder *warp_order, const Step *step, Shape shape) {
    static const u32 flags[] = {0, ACCESS_WRITES,
                                ACCESS_WRITES | ACCESS_STRONG | LEVEL_DEVICE << ACCESS_LEVEL_SHIFT};
    RaceAccess access = {.order = warp_order,
                         .site = below(2),
                         .flags = flags[step->deed],
                         .lanes = step->lanes,
                         .size = step->size,
                         .shape = setting->short_cuts ? shape : SHAPE_ANY,
                         .offsets = step->offsets,
                         .object = {.size = BYTES}};
    if (!setting->short_cuts || !try_short_cut(setting, &access, step->deed))
        shared_races_check(&memory, 0, &access);
}

static void synchronise(const Setting *setting, u32 block, WarpOrder *warp_order, u32 first) {
    u32 lanes = random_lanes(), choice = below(setting->hand_offs ? 12 : 4);
    if (setting->lanes_stay_apart && choice) return;
    if (choice == 0) {
        block_order_barrier(&teams[block], NULL);
        if (setting->shared) shared_races_barrier(&memory, !setting->short_cuts);
        oracle_barrier(block);
    } else if (choice < 4) {
        warp_order_sync(warp_order, lanes);
        oracle_sync(first, lanes);
    } else if (choice < 7) {
        warp_order_fence(warp_order, lanes, LEVEL_DEVICE, true, true);
        oracle_fence(first, lanes);
    } else {
        u32 lane = below(2), flag = below(FLAGS);
        FlagAccess access = {.address = flag + 1,
                             .lanes = 1U << lane,
                             .level = LEVEL_DEVICE,
                             .reads = true,
                             .observes = true,
                             .writes = true};
        access.acquires = access.releases = below(2);
        flag_access(warp_order, &access);
        oracle_exchange(first + lane, flag, access.acquires, access.releases);
    }
}

// Returns whether the trace ended in a race.
static bool run_trace(const Setting *setting, u32 seed) {
    u32 length = below(LONGEST), calm = 2 + below(8), mostly = below(6);
    for (u32 i = 0; i < 2 * LONGEST; i++) {
        u32 block = setting->shared ? 0 : below(BLOCKS), warp = below(WARPS);
        u32 first = block * BLOCK_THREADS + warp * 32;
        if (!below(calm)) {
            synchronise(setting, block, &warps[block][warp], first);
            continue;
        }
        Shape shape;
        Step step = random_step(first, &shape);
        if (mostly <= DEED_ATOMIC && i < length) step.deed = (Deed)mostly;
        bool races = oracle_races(&step);
        if (races && i < length) continue;
        oracle_access(&step);
        detect(setting, &warps[block][warp], &step, shape);
        if (races != (reports > 0))
            fail_msg("trace %u, step %u: %s", seed, i, races ? "missed" : "false alarm");
        if (races) return true;
    }
    return false;
}

static void test_against_oracle(void **state) {
    const Setting *setting = *state;
    u32 racy = 0;
    static const LaunchInfo launch;
    detector = (Detector){.launch = &launch,
                          .warp_shift = 1,
                          .cluster_size = 1,
                          .plain = !setting->short_cuts,
                          .near_hand_offs = setting->hand_offs,
                          .far_hand_offs = setting->hand_offs,
                          .lanes_stay_apart = setting->lanes_stay_apart};
    shared_races_init(&memory, BYTES);
    memory.shadow.locked = setting->locked;
    for (u32 seed = 0; seed < TRACES; seed++) {
        random_state = (u64)seed << 32;
        reports = 0;
        style = seed % STYLE_COUNT;
        slice_bytes = 4U * (2 + below(below(2) ? 8 : 40));
        slices_start = 4 * below(2) * below(32);
        oracle_reset();
        detector_begin(&detector);
        shared_races_begin(&memory, setting->lasting, !setting->shared || !setting->short_cuts);
        for (u32 i = 0; i < BLOCKS; i++) {
            teams[i].warps = warps[i];
            block_order_begin(&teams[i], &detector, &teams[i], i, BLOCK_THREADS);
        }
        racy += run_trace(setting, seed);
        for (u32 i = 0; i < BLOCKS; i++) block_order_end(&teams[i]);
        detector_end(&detector);
    }
    shared_races_free(&memory);
    assert_true(racy > TRACES / 2);
}

#define TEST(name, ...)                                                                            \
    {                                                                                              \
        name, test_against_oracle, NULL, NULL, &(Setting) { __VA_ARGS__ }                          \
    }

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST("global", false, false, false, false, false, false),
        TEST("global, short cuts", false, false, true, false, false, false),
        TEST("global, short cuts, no warp barriers", false, false, true, true, true, false),
        TEST("global, hand-offs", false, true, false, false, false, false),
        TEST("global, hand-offs, short cuts", false, true, true, false, false, false),
        TEST("shared", true, false, false, false, false, false),
        TEST("shared, short cuts", true, false, true, false, false, false),
        TEST("shared, hand-offs, short cuts", true, true, true, false, false, false),
        TEST("shared, lasting, hand-offs, short cuts", true, true, true, false, false, true),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
