// Released files depend on every name and number here. Add to them only with a new version.
#include "finding/reproducer/layout.h"

enum { FEW = 1 << 16, MANY = 1 << 20, MOST_ARGUMENT_BYTES = 1 << 15 };
#define MOST_BUFFER_BYTES (UINT64_C(1) << 38)

#define FIELD_OF(Type, member, name, type, most, only_in_draft)                                    \
    {                                                                                              \
        name, type, offsetof(Type, member), sizeof(((Type *)0)->member) / sizeof(u64), most,       \
            only_in_draft                                                                          \
    }
#define NUMBER(member, name, most) FIELD_OF(RECORD, member, name, SAVED_NUMBER, most, false)
#define FLAG(member, name) NUMBER(member, name, 1)
#define PLACE(member, name) NUMBER(member, name, FEW)
#define HEX(member, name, most) FIELD_OF(RECORD, member, name, SAVED_HEX, most, false)
#define ADDRESS(member, name) HEX(member, name, SAVED_ADDRESS_END)
#define TEXT(member, name) FIELD_OF(RECORD, member, name, SAVED_TEXT, 0, false)
#define DRAFTED(member, name) FIELD_OF(RECORD, member, name, SAVED_NUMBER, UINT64_MAX, true)

// clang-format off
#define RECORD SavedFinding
static const SavedField finding[] = {
    TEXT(kind, "kind"), TEXT(severity, "severity"), DRAFTED(key, "key"),
    DRAFTED(likeness, "likeness"), DRAFTED(blocks, "blocks"), DRAFTED(is_own, "own"),
    DRAFTED(is_late, "late"), {0}};
#undef RECORD
#define RECORD SavedRun
static const SavedField run[] = {
    NUMBER(checks, "checks", 127), FLAG(seeded, "seeded"), NUMBER(seed, "seed", UINT64_MAX),
    NUMBER(draws, "draws", UINT64_MAX), NUMBER(stop_ms, "stop", 5000), {0}};
#undef RECORD
#define RECORD SavedCard
static const SavedField card[] = {
    NUMBER(arch, "arch", 999), NUMBER(multiprocessors, "multiprocessors", 1024),
    NUMBER(threads, "threads", 8192), NUMBER(blocks, "blocks", 128),
    NUMBER(shared_bytes, "shared", 232 << 10), NUMBER(reserved_shared, "reserved-shared", 4096),
    NUMBER(max_cluster, "cluster", 16), {0}};
#undef RECORD
#define RECORD SavedLaunch
static const SavedField launch[] = {
    TEXT(kernel, "kernel"), NUMBER(grid, "grid", UINT32_MAX), NUMBER(block, "block", UINT32_MAX),
    NUMBER(cluster, "cluster", UINT32_MAX), NUMBER(dynamic_shared, "shared", UINT64_MAX),
    FLAG(cooperative, "cooperative"), NUMBER(device, "device", 15),
    NUMBER(registers, "registers", 255), NUMBER(registers_arch, "registers-arch", 999),
    NUMBER(max_dynamic_shared, "shared-limit", 232 << 10), FLAG(large_clusters, "large-clusters"),
    NUMBER(heap_limit, "heap-limit", MOST_BUFFER_BYTES),
    NUMBER(stack_limit, "stack-limit", UINT32_MAX), PLACE(place, "at"),
    DRAFTED(polls, "polls"), {0}};
#undef RECORD
#define RECORD SavedSpan
static const SavedField clusters[] = {
    NUMBER(start, "first", INT64_MAX), NUMBER(size, "count", REPRODUCER_MOST_CLUSTERS), {0}};
static const SavedField arguments[] = {NUMBER(size, "size", MOST_ARGUMENT_BYTES), {0}};
static const SavedField span[] = {
    ADDRESS(start, "address"), NUMBER(size, "size", MOST_BUFFER_BYTES), {0}};
#undef RECORD
#define RECORD SavedPlace
static const SavedField place[] = {
    TEXT(call, "call"), TEXT(file, "file"), NUMBER(line, "line", UINT32_MAX),
    TEXT(function, "function"), {0}};
#undef RECORD
#define RECORD SavedFrame
static const SavedField frame[] = {
    DRAFTED(place, "of"), TEXT(module, "module"), DRAFTED(address, "address"), TEXT(file, "file"),
    DRAFTED(line, "line"), TEXT(function, "function"), {0}};
#undef RECORD
#define RECORD SavedBuffer
static const SavedField buffer[] = {
    ADDRESS(start, "address"), NUMBER(size, "size", MOST_BUFFER_BYTES), NUMBER(kind, "kind", 6),
    NUMBER(reach, "reach", SAVED_ADDRESS_END), TEXT(name, "name"), NUMBER(unit, "unit", FEW),
    FLAG(is_freed, "freed"), FLAG(is_read_only, "read-only"), FLAG(is_excused, "excused"),
    FLAG(is_reserved, "reserved"), NUMBER(foreign_device, "foreign", 16),
    NUMBER(pitch, "pitch", MOST_BUFFER_BYTES), NUMBER(filled, "filled", MOST_BUFFER_BYTES),
    NUMBER(fills, "fills", 2), PLACE(allocated_place, "at"), PLACE(freed_place, "freed-at"),
    PLACE(filled_place, "filled-at"), {0}};
#undef RECORD
#define RECORD SavedFunction
static const SavedField function[] = {
    HEX(address, "address", UINT64_MAX), NUMBER(unit, "unit", FEW), TEXT(name, "name"), {0}};
#undef RECORD
#define RECORD SavedTexture
static const SavedField texture[] = {
    NUMBER(handle, "handle", MANY - 2), FLAG(surface, "surface"), FLAG(linear_memory, "linear"),
    FLAG(layered, "layered"), FLAG(cubemap, "cubemap"), NUMBER(dimensions, "dimensions", 3),
    NUMBER(kind, "kind", 2), NUMBER(channels, "channels", 4),
    NUMBER(channel_bytes, "channel-bytes", 4), NUMBER(edges, "edges", 3), FLAG(filter, "filter"),
    FLAG(level_filter, "level-filter"), FLAG(normalized, "normalized"),
    FLAG(read_as_float, "as-float"), FLAG(srgb, "srgb"), FLAG(seamless, "seamless"),
    HEX(border, "border", UINT32_MAX), HEX(level_bias, "level-bias", UINT32_MAX),
    HEX(min_level, "min-level", UINT32_MAX), HEX(max_level, "max-level", UINT32_MAX),
    NUMBER(level_count, "levels", SAVED_TEXTURE_LEVELS), ADDRESS(addresses, "addresses"),
    NUMBER(sizes, "sizes", 1 << 30), NUMBER(pitches, "pitches", MOST_BUFFER_BYTES),
    PLACE(created_place, "at"), PLACE(destroyed_place, "destroyed-at"), {0}};
#undef RECORD
#define RECORD SavedDownload
static const SavedField download[] = {
    ADDRESS(start, "address"), NUMBER(width, "width", MOST_BUFFER_BYTES),
    NUMBER(height, "height", MANY), NUMBER(depth, "depth", MANY),
    NUMBER(row_pitch, "row-pitch", MOST_BUFFER_BYTES),
    NUMBER(slice_pitch, "slice-pitch", MOST_BUFFER_BYTES), FLAG(is_read, "read"),
    PLACE(place, "at"), {0}};
#undef RECORD
#define RECORD SavedUnit
static const SavedField unit[] = {FLAG(unfused, "unfused"), DRAFTED(text.size, "size"), {0}};

#define ONE(member) offsetof(Reproducer, member), sizeof(((Reproducer *)0)->member), .most = 0
#define LIST(member, limit)                                                                        \
    offsetof(Reproducer, member), sizeof(*((Reproducer *)0)->member.items), .most = limit

const SavedLine saved_lines[] = {
    {"finding", finding, LIST(findings, 1)},
    {"run", run, ONE(run)},
    {"card", card, ONE(card)},
    {"launch", launch, ONE(launch)},
    {"clusters", clusters, LIST(clusters, MANY)},
    {"arguments", arguments, ONE(arguments), .contents = CONTENTS_BYTES},
    {"place", place, LIST(places, FEW)},
    {"frame", frame, LIST(frames, MANY), .only_in_draft = true},
    {"buffer", buffer, LIST(buffers, FEW)},
    {"bytes", span, LIST(bytes, MANY), .contents = CONTENTS_BYTES},
    {"unwritten", span, LIST(unwritten, MANY)},
    {"pool", span, LIST(pools, FEW)},
    {"piece", span, LIST(pieces, FEW)},
    {"freed-piece", span, LIST(freed_pieces, FEW)},
    {"host", span, LIST(host, FEW)},
    {"function", function, LIST(functions, FEW)},
    {"texture", texture, LIST(textures, FEW)},
    {"download", download, LIST(downloads, FEW)},
    {"ptx", unit, LIST(units, FEW), .contents = CONTENTS_TEXT},
    {0},
};
// clang-format on

u32 saved_crc32(u32 so_far, const void *bytes, size_t size) {
    static u32 table[256];
    if (!table[1]) {
        for (u32 i = 0; i < COUNT_OF(table); i++) {
            table[i] = i;
            for (int bit = 0; bit < 8; bit++)
                table[i] = table[i] >> 1 ^ (table[i] & 1) * 0xedb88320;
        }
    }
    u32 crc = ~so_far;
    for (size_t i = 0; i < size; i++) crc = crc >> 8 ^ table[(u8)crc ^ ((const u8 *)bytes)[i]];
    return ~crc;
}
