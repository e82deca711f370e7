// Reads fatbins. The layout is undocumented; it is as nvcc 12 and 13 write it.
#include "code/image/fatbin.h"
#include "code/image/image.h"

#include <lz4.h>
#include <string.h>
#include <zstd.h>

typedef struct Header {
    u32 magic;
    u16 version, header_size;
    u64 size; // of the entries
} Header;

typedef struct Entry {
    u16 kind, version;
    u32 header_size;
    u64 padded_size;
    u32 compressed_size, options_offset;
    u16 minor, major;
    u32 arch, name_offset, name_size;
    u64 flags, reserved, plain_size;
} Entry;

enum { ENTRY_LZ4 = 0x2000, ENTRY_ZSTD = 0x8000, ENTRY_ARCH_SPECIFIC = 0x100000 };

bool fatbin_recognise(Bytes bytes) {
    return bytes.size >= sizeof(Header) &&
           strncmp((const char *)bytes.data, "\x50\xed\x55\xba", 4) == 0;
}

// Higher is better: the newest that the GPU runs, else the oldest of those for newer GPUs.
static i64 suitability(const Entry *entry, u32 arch) {
    if (entry->arch > arch) return -(i64)entry->arch;
    bool specific = entry->flags & ENTRY_ARCH_SPECIFIC;
    return 2 * (i64)entry->arch + (specific && entry->arch == arch) -
           (specific && entry->arch != arch);
}

static bool decompress(const Entry *entry, const u8 *payload, FatbinChoice *choice, Error *error) {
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
    *choice = (FatbinChoice){data, made, entry->arch};
    return true;
}

bool fatbin_extract(Bytes fatbin, FatbinKind kind, u32 arch, FatbinChoice *choice, Error *error) {
    *choice = (FatbinChoice){0};
    Header header;
    memcpy(&header, fatbin.data, sizeof header);
    if (header.header_size < sizeof header || header.header_size > fatbin.size ||
        header.size > fatbin.size - header.header_size)
        return error_set(error, "its fatbin is cut short");

    Entry best = {0};
    const u8 *payload = NULL, *next = fatbin.data + header.header_size;
    for (u64 left = header.size; left > 0;) {
        Entry entry = {0};
        memcpy(&entry, next, MIN(left, sizeof entry));
        if (entry.header_size < sizeof entry || entry.header_size > left ||
            entry.padded_size > left - entry.header_size)
            return error_set(error, "its fatbin is damaged: an entry overruns it");
        if (entry.kind == kind &&
            (!payload || suitability(&entry, arch) > suitability(&best, arch))) {
            best = entry;
            payload = next + entry.header_size;
        }
        next += entry.header_size + entry.padded_size;
        left -= entry.header_size + entry.padded_size;
    }
    return !payload || decompress(&best, payload, choice, error);
}
