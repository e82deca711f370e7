// Reads fatbins. The layout is undocumented; it is as nvcc 12 and 13 write it.
#include "code/image/fatbin.h"
#include "code/image/image.h"

#include <lz4.h>
#include <string.h>
#include <zstd.h>

typedef struct FatbinHeader {
    u32 magic;
    u16 version, header_size;
    u64 size; // of the entries
} FatbinHeader;

typedef struct FatbinEntry {
    u16 kind, version;
    u32 header_size;
    u64 padded_size;
    u32 compressed_size, options_offset;
    u16 minor, major;
    u32 arch, name_offset, name_size;
    u64 flags, reserved, plain_size;
} FatbinEntry;

enum {
    ENTRY_LZ4 = 0x2000,
    ENTRY_ZSTD = 0x8000,
    ENTRY_ARCH_SPECIFIC = 0x100000,
    ENTRY_FAMILY = 0x200000
};

bool fatbin_recognise(Bytes bytes) {
    return bytes.size >= sizeof(FatbinHeader) &&
           strncmp((const char *)bytes.data, "\x50\xed\x55\xba", 4) == 0;
}

static BuildTarget target_of(const FatbinEntry *entry) {
    char suffix = entry->flags & ENTRY_ARCH_SPECIFIC ? 'a' : entry->flags & ENTRY_FAMILY ? 'f' : 0;
    return (BuildTarget){entry->arch, suffix, entry->kind == FATBIN_PTX};
}

typedef struct FatbinCursor {
    const u8 *next, *payload;
    u64 left;
    FatbinEntry entry;
} FatbinCursor;

static bool first_entry(Bytes fatbin, FatbinCursor *cursor) {
    FatbinHeader header;
    memcpy(&header, fatbin.data, sizeof header);
    if (header.header_size < sizeof header || header.header_size > fatbin.size ||
        header.size > fatbin.size - header.header_size)
        return false;
    *cursor = (FatbinCursor){.next = fatbin.data + header.header_size, .left = header.size};
    return true;
}

// False after the last, or with bytes left if the next overruns the fatbin.
static bool next_entry(FatbinCursor *cursor) {
    FatbinEntry entry = {0};
    memcpy(&entry, cursor->next, MIN(cursor->left, sizeof entry));
    if (entry.header_size < sizeof entry || entry.header_size > cursor->left ||
        entry.padded_size > cursor->left - entry.header_size)
        return false;
    cursor->entry = entry;
    cursor->payload = cursor->next + entry.header_size;
    cursor->next = cursor->payload + entry.padded_size;
    cursor->left -= entry.header_size + entry.padded_size;
    return true;
}

void fatbin_targets(Bytes fatbin, BuildTargets *targets) {
    FatbinCursor cursor;
    if (!first_entry(fatbin, &cursor)) return;
    while (next_entry(&cursor))
        if (cursor.entry.kind == FATBIN_PTX || cursor.entry.kind == FATBIN_CUBIN)
            VEC_PUSH(targets, target_of(&cursor.entry));
}

static bool decompress(const FatbinEntry *entry, const u8 *payload, FatbinChoice *choice,
                       Error *error) {
    bool compressed = entry->flags & (ENTRY_LZ4 | ENTRY_ZSTD);
    u64 size = compressed ? entry->plain_size : entry->padded_size;
    if (size > IMAGE_MAX_BYTES)
        return error_set(error, "its device code is larger than the limit of 1 GiB");
    if (compressed && entry->compressed_size > MIN(entry->padded_size, IMAGE_MAX_BYTES))
        return error_set(error, "its fatbin is damaged: compressed code overruns its entry");
    u8 *data = xalloc(size + 1);
    size_t made = size;
    if (entry->flags & ENTRY_ZSTD)
        made = ZSTD_decompress(data, size, payload, entry->compressed_size);
    else if (entry->flags & ENTRY_LZ4)
        made = (size_t)LZ4_decompress_safe((const char *)payload, (char *)data,
                                           (int)entry->compressed_size, (int)size);
    else
        memcpy(data, payload, size);
    if (made > size) {
        free(data);
        return error_set(error, "its fatbin is damaged: the code does not decompress");
    }
    // They follow the name of the source file, in the rest of the header.
    size_t start = MAX((size_t)entry->name_offset + entry->name_size, sizeof *entry);
    size_t extra = entry->header_size - MIN(start, entry->header_size);
    *choice = (FatbinChoice){data, made, {payload - extra, extra}};
    return true;
}

bool fatbin_extract(Bytes fatbin, FatbinKind kind, u32 arch, FatbinChoice *choice, Error *error) {
    *choice = (FatbinChoice){0};
    FatbinCursor cursor, best = {0};
    if (!first_entry(fatbin, &cursor)) return error_set(error, "its fatbin is cut short");
    while (next_entry(&cursor))
        if (cursor.entry.kind == kind && target_runs_on(target_of(&cursor.entry), arch) &&
            (!best.payload ||
             target_rank(target_of(&cursor.entry)) > target_rank(target_of(&best.entry))))
            best = cursor;
    if (cursor.left) return error_set(error, "its fatbin is damaged: an entry overruns it");
    return !best.payload || decompress(&best.entry, best.payload, choice, error);
}
