// One thread issues the copy. Its units are dealt out to the lanes of as many accesses as it takes.
#include "engine/cpu/operations/bulk.h"

#include "code/ir/nvidia_map.h"
#include "engine/cpu/access/transfer.h"
#include "engine/cpu/operations/async.h"
#include "engine/cpu/operations/mbarrier.h"
#include "engine/cpu/schedule/warp.h"

#include <string.h>

enum { MOST_BULK_BYTES = 1 << 20 };

typedef struct Mover {
    Warp *warp;
    Site to_site, from_site;
    Reference to, from;
    u32 count;
    u32 filler; // for units that have no source
} Mover;

static void flush(Mover *mover) {
    Cargo cargo;
    cargo_define(&cargo);
    for (u32 i = 0; i < MOST_ACCESS_WORDS; i++)
        FOR_ALL_LANES (lane) cargo.words[i][lane] = mover->filler;
    transfer_load(mover->warp, &mover->from, &cargo);
    if (mover->to_site.combine)
        transfer_update(mover->warp, &mover->to, &cargo, NULL, NULL);
    else
        transfer_store(mover->warp, &mover->to, &cargo);
    mover->count = mover->to.lanes = mover->from.lanes = 0;
}

static void add_unit(Mover *mover, u32 size, u64 to, u64 from, bool has_source) {
    if (mover->count == WARP_SIZE || (mover->count && size != mover->to_site.size)) flush(mover);
    u32 lane = mover->count++;
    mover->to_site.size = mover->from_site.size = (u8)size;
    mover->to.addresses[lane] = to;
    mover->from.addresses[lane] = from;
    mover->to.lanes |= 1U << lane;
    mover->from.lanes |= (u32)has_source << lane;
}

// A tile is dense in shared memory, dimension 0 innermost.
typedef struct Tile {
    TensorMap map;
    i32 corner[TENSOR_MAX_RANK];
    u32 counts[TENSOR_MAX_RANK];
    u32 element, row_bytes;
    u64 rows;
    bool four_rows; // the corner's other coordinates are those of the rows
    u32 padding;    // bytes at the end of each unit of shared memory, which the copy leaves alone
} Tile;

static u32 place_in_tile(const TensorMap *map, u32 address) {
    static const u8 atoms[] = {
        [ATOM_16] = 16, [ATOM_32] = 32, [ATOM_32_FLIPPED] = 32, [ATOM_64] = 64};
    if (map->swizzle_atom == ATOM_32_FLIPPED && address / 128 % 2) address ^= 8;
    return swizzled(address, map->swizzle_bytes, atoms[map->swizzle_atom]);
}

// Such a row is a whole number of units, each wholly inside the tensor or outside it.
static void load_padded_row(Mover *mover, const Tile *tile, u64 global, u32 shared, bool inside) {
    u32 packed = BULK_UNIT_BYTES - tile->padding;
    for (u32 at = 0; at < tile->counts[0]; at += BULK_UNIT_BYTES) {
        i64 x = (i64)tile->corner[0] + at;
        for (u32 i = 0; i < packed; i += 4)
            add_unit(mover, 4, place_in_tile(&tile->map, shared + at + i),
                     global + (u64)(x / BULK_UNIT_BYTES * packed) + i,
                     inside && (u64)x < tile->map.extents[0]);
    }
}

static void move_row(Mover *mover, const Tile *tile, u64 row, u32 shared, bool loads) {
    const TensorMap *map = &tile->map;
    u64 global = map->address;
    bool inside = true;
    shared += (u32)row * tile->row_bytes;
    for (u32 d = 1; d < map->rank; d++) {
        i64 at = tile->four_rows
                     ? tile->corner[1 + row]
                     : tile->corner[d] + (i64)(row % tile->counts[d]) * map->element_steps[d];
        row /= tile->counts[d];
        inside &= at >= 0 && (u64)at < map->extents[d];
        global += (u64)at * map->strides[d];
    }
    if (tile->padding) {
        load_padded_row(mover, tile, global, shared, inside);
        return;
    }
    i64 extent = (i64)map->extents[0] * tile->element;
    for (u32 at = 0, size; at < tile->counts[0] * tile->element; at += size) {
        i64 x = (i64)tile->corner[0] * tile->element + at;
        bool whole = at % BULK_UNIT_BYTES == 0 && x % BULK_UNIT_BYTES == 0 &&
                     (!inside || x < 0 || x >= extent || x + BULK_UNIT_BYTES <= extent);
        bool present = inside && x >= 0 && x < extent;
        u32 near = place_in_tile(map, shared + at);
        size = whole && map->swizzle_atom != ATOM_32_FLIPPED ? BULK_UNIT_BYTES : tile->element;
        if (loads)
            add_unit(mover, size, near, global + (u64)x, present);
        else if (present)
            add_unit(mover, size, global + (u64)x, near, true);
    }
}

static bool read_tile(Warp *warp, const Insn *insn, u32 lane, u64 address, Tile *tile) {
    const AsyncCopy *copy = insn->detail;
    const Site *site = copy->to->space == PTX_SHARED ? copy->from : copy->to;
    Site plain = {.number = site->number,
                  .index = site->index,
                  .proxy = PROXY_TENSOR_MAP,
                  .place = site->place};
    u64 words[sizeof(TensorMap) / 8];
    for (u32 i = 0; i < COUNT_OF(words); i++)
        if (!transfer_read(warp, &plain, lane, address + i * 8, 8, USE_ADDRESS, &words[i]))
            return false;
    TensorMap *map = memcpy(&tile->map, words, sizeof words);
    if (map->magic != TENSOR_MAP_MAGIC) nvidia_map_read((const u32 *)words, map);
    map->rank += !map->rank; // a kernel made it from zeros, which stand for one dimension
    if (map->magic != TENSOR_MAP_MAGIC || map->rank != copy->rank || map->interleave_bytes ||
        map->element >= TENSOR_ELEMENT_COUNT || map->swizzle_atom > ATOM_64)
        return false;
    if (map->swizzle_bytes != 128) map->swizzle_atom = ATOM_16;
    tile->padding = map->element == TENSOR_U4_PADDED ? 8 : map->element == TENSOR_U6_PADDED ? 4 : 0;
    tile->four_rows = copy->four_rows;
    tile->element = tensor_element_bytes(map->element);
    tile->rows = 1;
    for (u32 i = 8; i < insn->source_count; i++)
        tile->corner[i - 8] = (i32)source_word(warp, insn, i, lane);
    if (map->element == TENSOR_U4) map->extents[0] /= 2, map->box[0] /= 2, tile->corner[0] /= 2;
    for (u32 d = 0; d < map->rank; d++) {
        u32 step = d ? MAX(map->element_steps[d], 1) : 1;
        tile->counts[d] = d && tile->four_rows ? 4 : (map->box[d] + step - 1) / step;
        if (d) tile->rows *= tile->counts[d];
    }
    tile->row_bytes = MAX(tile->counts[0] * tile->element, map->swizzle_bytes);
    return tile->rows * tile->row_bytes <= MOST_BULK_BYTES;
}

static void describe_elements(Mover *mover, const Tile *tile) {
    static const u8 types[TENSOR_ELEMENT_COUNT] = {
        PTX_U8,  PTX_U16,  PTX_U32, PTX_S32, PTX_U64, PTX_S64, PTX_F16, PTX_F32,
        PTX_F64, PTX_BF16, PTX_F32, PTX_F32, PTX_F32, PTX_U8,  PTX_U8,  PTX_U8};
    mover->to_site.type = types[tile->map.element];
    mover->to_site.element_size = mover->from_site.element_size = (u8)tile->element;
    mover->filler = tile->map.fill_with_nan ? 0x7ff77ff7 : 0;
}

static void copy_once(Warp *warp, const Insn *insn, u32 lane, const Tile *tile, u64 to, u64 from,
                      u32 barrier_address) {
    const AsyncCopy *copy = insn->detail;
    Mbarrier *mbarrier = copy->mbarrier ? mbarrier_find(warp, copy->mbarrier, lane, barrier_address,
                                                        AGENT_BULK_SIGNAL)
                                        : NULL;
    if (copy->mbarrier && !mbarrier) return;
    Mover mover = {.warp = warp, .to_site = *copy->to, .from_site = *copy->from};
    mover.to.site = &mover.to_site;
    mover.from.site = &mover.from_site;
    mover.to.issuer = mover.from.issuer = (u8)(lane + 1);
    warp->order->issuers |= 1U << lane;
    if (mbarrier) {
        mover.to.agent = mover.from.agent = mbarrier_agent(mbarrier, AGENT_BULK_SIGNAL);
    } else {
        mover.to.agent = agent_of(AGENT_BULK_WRITES, lane);
        mover.from.agent = agent_of(AGENT_BULK_READS, lane);
        batches_of(warp)->bulk_lanes |= 1U << lane;
    }
    u32 bytes = MIN(lanes_source(&warp->lanes, insn->arg[6])[lane], MOST_BULK_BYTES);
    if (tile) {
        bool loads = copy->to->space == PTX_SHARED;
        describe_elements(&mover, tile);
        for (u64 row = 0; row < tile->rows; row++)
            move_row(&mover, tile, row, (u32)(loads ? to : from), loads);
        bytes = (u32)tile->rows * tile->counts[0] * tile->element;
        bytes -= bytes / BULK_UNIT_BYTES * tile->padding;
    } else if (copy->masks_bytes) {
        u32 mask = source_word(warp, insn, 7, lane);
        for (u32 at = 0; at < bytes; at++)
            if (mask >> at % BULK_UNIT_BYTES & 1) add_unit(&mover, 1, to + at, from + at, true);
    } else {
        u32 whole = bytes / BULK_UNIT_BYTES * BULK_UNIT_BYTES;
        for (u32 at = 0; at < whole; at += BULK_UNIT_BYTES)
            add_unit(&mover, BULK_UNIT_BYTES, to + at, from + at, true);
        // An odd size has been reported. Copying the rest too spares the user its consequences.
        for (u32 at = whole; at < bytes && !copy->to->combine; at++)
            add_unit(&mover, 1, to + at, from + at, true);
    }
    flush(&mover);
    if (mbarrier) mbarrier_complete_copy(warp, mbarrier, AGENT_BULK_SIGNAL, bytes);
}

static void check_operands(const Warp *warp, const Insn *insn, u32 lane, const Tile *tile, u64 to,
                           u64 from) {
    const AsyncCopy *copy = insn->detail;
    BulkIssue issue = bulk_issue(warp, insn, lane);
    if (!tile) {
        bulk_check_size(&issue, lanes_source(&warp->lanes, insn->arg[6])[lane]);
        return;
    }
    bool loads = copy->to->space == PTX_SHARED;
    bulk_check_map(&issue, loads ? from : to);
    i32 corner[TENSOR_MAX_RANK] = {0}; // as the program gave it
    for (u32 i = 8; i < insn->source_count; i++)
        corner[i - 8] = (i32)source_word(warp, insn, i, lane);
    u32 bits = tile->map.element == TENSOR_U4 ? 4 : tile->element * 8;
    bulk_check_tile(&issue, &(TileOperands){(u32)(loads ? to : from), insn->source_count - 8U, bits,
                                            corner, !loads});
}

// CUTLASS lets every lane of a warp issue one and the same store. The first stands for the others.
static bool repeats_first_lane(const Warp *warp, const Insn *insn, u32 lane) {
    const AsyncCopy *copy = insn->detail;
    u32 first = lowest_bit(warp->lanes.active);
    if (lane == first || copy->mbarrier || copy->to->combine) return false;
    for (u32 i = 0; i < insn->source_count; i++)
        if (source_word(warp, insn, i, lane) != source_word(warp, insn, i, first)) return false;
    return true;
}

const Insn *run_bulk_copy(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    const AsyncCopy *copy = insn->detail;
    Reference to, from;
    for (u32 i = 0; i < insn->source_count; i++) taint_use(warp, insn, insn->arg[i], USE_ADDRESS);
    reference_from(&to, warp, insn, copy->to, insn->arg);
    reference_from(&from, warp, insn, copy->from, insn->arg + 2);
    FOR_EACH_LANE (lane, lanes->active) {
        if (repeats_first_lane(warp, insn, lane)) continue;
        Tile tile, *chosen = copy->rank ? &tile : NULL;
        u64 target = to.addresses[lane], source = from.addresses[lane];
        if (chosen &&
            !read_tile(warp, insn, lane, copy->to->space == PTX_SHARED ? source : target, &tile))
            return warp_refuse(warp, insn,
                               "a tensor map that is interleaved, or was never encoded");
        if (chosen && tile.padding && copy->to->space != PTX_SHARED)
            return warp_refuse(warp, insn, "a tensor store of padded 4-bit or 6-bit elements");
        check_operands(warp, insn, lane, chosen, target, source);
        u32 barrier = lanes_source(lanes, insn->arg[4])[lane] +
                      (copy->mbarrier ? (u32)copy->mbarrier->offset : 0);
        u32 blocks = copy->masks_bytes ? 0 : source_word(warp, insn, 7, lane);
        u32 signalled = shared_rank_of(barrier, warp->block->rank);
        if (!(blocks &= low_bits(warp->run->cluster_size))) {
            u32 distance = signalled ^ shared_rank_of(target, warp->block->rank);
            if (chosen && copy->mbarrier && distance > copy->pair) {
                BulkIssue issue = bulk_issue(warp, insn, lane);
                bulk_report_foreign_mbarrier(&issue, copy->pair);
            }
            copy_once(warp, insn, lane, chosen, target, source, barrier);
        }
        FOR_EACH_BIT (rank, blocks) {
            u32 owner = copy->pair ? (rank & ~1U) | signalled % 2 : rank;
            copy_once(warp, insn, lane, chosen, shared_in_block((u32)target, rank), source,
                      (u32)shared_in_block(barrier, owner));
        }
    }
    return insn + 1;
}
