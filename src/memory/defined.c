// Definedness at three levels, each consulted only where the one above says so: a state for each
// line, a bit for each byte, and exact bits with origins. A line's state byte doubles as its lock
// while part of the line changes, so threads meet only when they write one half-written line.
#include "memory/defined.h"

#include "memory/pattern.h"
#include "memory/zeroed.h"

#include <sched.h>
#include <string.h>

enum {
    LINE_MIXED = 2, // defined_bytes tells defined bytes from unwritten ones
    LINE_DETAILED,  // likewise, and defined_detail describes the bytes that are not defined
    LINE_BUSY,
};

#define ALL_BITS (~UINT64_C(0))

static u64 line_count(const Allocation *allocation) {
    return (allocation->size + LINE_BYTES - 1) / LINE_BYTES;
}

// Where the line of `offset` ends, or `end` if that comes first.
static u64 line_end(u64 offset, u64 end) { return MIN((offset | (LINE_BYTES - 1)) + 1, end); }

static bool is_whole_line(const Allocation *allocation, u64 begin, u64 end) {
    return begin % LINE_BYTES == 0 && (end % LINE_BYTES == 0 || end == allocation->size);
}

static u8 state_of(const Allocation *allocation, u64 line) {
    for (;;) {
        u8 state = __atomic_load_n(&allocation->line_defined[line], __ATOMIC_ACQUIRE);
        if (LIKELY(state != LINE_BUSY)) return state;
        sched_yield();
    }
}

static void set_state(Allocation *allocation, u64 line, u8 state) {
    __atomic_store_n(&allocation->line_defined[line], state, __ATOMIC_RELEASE);
}

// The first line in [line, end) that is not in this state, or `end`.
static u64 skip_lines(const Allocation *allocation, u64 line, u64 end, u8 state) {
    enum { LONG_RUN = 1024 };
    const u8 *states = allocation->line_defined;
    while (line + LONG_RUN <= end && states[line] == state &&
           !memcmp(states + line, states + line + 1, LONG_RUN - 1))
        line += LONG_RUN;
    for (u64 eight; line + 8 <= end; line += 8) {
        memcpy(&eight, states + line, sizeof eight);
        if (eight != UINT64_C(0x0101010101010101) * state) break;
    }
    while (line < end && states[line] == state) line++;
    return line;
}

// For each line: which bits of its bytes are defined, and the origins of its words.
typedef struct Detail {
    u8 known[LINE_BYTES];
    Origin origins[LINE_BYTES / 4];
} Detail;

static Detail *detail_of(const Allocation *allocation, u64 line) {
    return (Detail *)__atomic_load_n(&allocation->defined_detail, __ATOMIC_ACQUIRE) + line;
}

static void make_detail(Allocation *allocation) {
    if (__atomic_load_n(&allocation->defined_detail, __ATOMIC_ACQUIRE)) return;
    size_t size = line_count(allocation) * sizeof(Detail);
    u8 *none = NULL, *detail = zeroed_require(size, DENSITY_DENSE);
    if (!__atomic_compare_exchange_n(&allocation->defined_detail, &none, detail, false,
                                     __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        zeroed_free(detail, size, DENSITY_DENSE);
}

void defined_release(Allocation *allocation) {
    zeroed_free(allocation->defined_detail, line_count(allocation) * sizeof(Detail), DENSITY_DENSE);
    allocation->defined_detail = NULL;
}

// A locked line. Bytes past the allocation's end count as defined.
typedef struct OpenLine {
    u8 state;
    u64 bytes[2];
} OpenLine;

static OpenLine open_line(Allocation *allocation, u64 line) {
    OpenLine open = {0};
    do open.state = state_of(allocation, line);
    while (!__atomic_compare_exchange_n(&allocation->line_defined[line], &open.state, LINE_BUSY,
                                        true, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED));
    if (open.state == LINE_DEFINED) {
        open.bytes[0] = open.bytes[1] = ALL_BITS;
    } else if (open.state != LINE_UNWRITTEN) {
        memcpy(open.bytes, &allocation->defined_bytes[2 * line], sizeof open.bytes);
    } else if (allocation->size - line * LINE_BYTES < LINE_BYTES) {
        bits_set(open.bytes, allocation->size % LINE_BYTES, LINE_BYTES);
    }
    return open;
}

static void close_line(Allocation *allocation, u64 line, const OpenLine *open) {
    u64 *bytes = &allocation->defined_bytes[2 * line];
    __atomic_store_n(&bytes[0], open->bytes[0], __ATOMIC_RELAXED);
    __atomic_store_n(&bytes[1], open->bytes[1], __ATOMIC_RELAXED);
    bool full = (open->bytes[0] & open->bytes[1]) == ALL_BITS;
    u8 partial = open->state == LINE_DETAILED ? LINE_DETAILED : LINE_MIXED;
    set_state(allocation, line, full ? LINE_DEFINED : partial);
}

static void note_undefined_line(Allocation *allocation, u64 line) {
    u64 known = __atomic_load_n(&allocation->defined_lines, __ATOMIC_RELAXED);
    while (line < known && !__atomic_compare_exchange_n(&allocation->defined_lines, &known, line,
                                                        true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
    if (__atomic_load_n(&allocation->all_defined, __ATOMIC_RELAXED))
        __atomic_store_n(&allocation->all_defined, false, __ATOMIC_RELAXED);
}

// The store of one lane to a line that is partly written. False if it is anything else.
static inline bool set_in_mixed_line(Allocation *allocation, u64 offset, u64 size) {
    u8 mixed = LINE_MIXED;
    if (!size || size >= 64 || offset % 64 + size > 64 ||
        __atomic_load_n(&allocation->line_defined[offset / LINE_BYTES], __ATOMIC_RELAXED) !=
            mixed ||
        !__atomic_compare_exchange_n(&allocation->line_defined[offset / LINE_BYTES], &mixed,
                                     LINE_BUSY, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
        return false;
    u64 *bytes = allocation->defined_bytes, word = offset / 64;
    u64 bits = bytes[word] | ((UINT64_C(1) << size) - 1) << offset % 64;
    __atomic_store_n(&bytes[word], bits, __ATOMIC_RELAXED);
    set_state(allocation, offset / LINE_BYTES,
              (bits & bytes[word ^ 1]) == ALL_BITS ? LINE_DEFINED : LINE_MIXED);
    return true;
}

void defined_set(Allocation *allocation, u64 offset, u64 size) {
    if (!allocation->defined_bytes || set_in_mixed_line(allocation, offset, size)) return;
    for (u64 end = offset + size, stop; offset < end; offset = stop) {
        u64 line = offset / LINE_BYTES;
        stop = line_end(offset, end);
        if (state_of(allocation, line) == LINE_DEFINED) continue;
        if (is_whole_line(allocation, offset, stop)) {
            stop = MAX(stop, end - end % LINE_BYTES);
            __atomic_thread_fence(__ATOMIC_RELEASE);
            memset(allocation->line_defined + line, LINE_DEFINED,
                   divide_up(stop, LINE_BYTES) - line);
            continue;
        }
        OpenLine open = open_line(allocation, line);
        bits_set(open.bytes, offset % LINE_BYTES, stop - line * LINE_BYTES);
        close_line(allocation, line, &open);
    }
}

// Marks what the host has stored to the page of this offset. That changes no answer, so it is
// allowed where the allocation is const.
static void learn_host_stores(const Allocation *known, u64 offset) {
    enum { LINE_WORDS = LINE_BYTES / 4 };
    Allocation *allocation = (Allocation *)known;
    u64 page = offset - offset % PAGE_BYTES, unwritten[PAGE_WORDS / 64];
    pattern_find(allocation, page, unwritten);
    u64 first = page / LINE_BYTES, end = MIN(first + PAGE_BYTES / LINE_BYTES, line_count(known));
    for (u64 line = first; line < end; line++) {
        u64 word = (line - first) * LINE_WORDS;
        u32 written = ~(u32)(unwritten[word / 64] >> word % 64);
        if (!written || state_of(allocation, line) == LINE_DEFINED) continue;
        OpenLine open = open_line(allocation, line);
        if (written == UINT32_MAX)
            open.bytes[0] = open.bytes[1] = ALL_BITS;
        else
            FOR_EACH_BIT (i, written) open.bytes[i / 16] |= UINT64_C(0xf) << i % 16 * 4;
        close_line(allocation, line, &open);
    }
}

// The same for bytes of one line, unless that cannot change what is known of them.
static void catch_up_with_host(const Allocation *allocation, u64 begin, u64 end) {
    static _Thread_local u64 last_page;
    u8 state = state_of(allocation, begin / LINE_BYTES);
    if (state == LINE_DEFINED) return;
    u64 page = hash_mix(allocation->serial, begin / PAGE_BYTES);
    bool unchanged = state != LINE_UNWRITTEN || page == last_page;
    for (u64 word = begin / 4; unchanged && word * 4 < end; word++)
        unchanged = __atomic_load_n((const u32 *)allocation->data + word, __ATOMIC_RELAXED) ==
                        PATTERN_WORD ||
                    (state != LINE_UNWRITTEN && bits_find(allocation->defined_bytes, word * 4,
                                                          word * 4 + 4, false) == word * 4 + 4);
    if (!unchanged) learn_host_stores(allocation, begin);
    last_page = unchanged ? last_page : page;
}

static bool byte_is_defined(const Allocation *allocation, u64 offset) {
    return __atomic_load_n(&allocation->defined_bytes[offset / 64], __ATOMIC_RELAXED) >>
               offset % 64 &
           1;
}

static Origin origin_at(const Allocation *allocation, u64 offset) {
    const Detail *detail = detail_of(allocation, offset / LINE_BYTES);
    return __atomic_load_n(&detail->origins[offset % LINE_BYTES / 4], __ATOMIC_RELAXED);
}

bool defined_read(const Allocation *allocation, u64 offset, u32 size, u8 *undefined,
                  Origin *origin) {
    memset(undefined, 0, size);
    if (!allocation->defined_bytes) return false;
    bool any = false;
    for (u64 at = offset, end = offset + size, stop; at < end; at = stop) {
        u64 line = at / LINE_BYTES;
        stop = line_end(at, end);
        if (memory_host_visible(allocation)) catch_up_with_host(allocation, at, stop);
        u8 state = state_of(allocation, line);
        if (state == LINE_DEFINED) continue;
        if (state != LINE_UNWRITTEN) at = bits_find(allocation->defined_bytes, at, stop, false);
        if (at == stop) continue;
        if (!any) *origin = state == LINE_DETAILED ? origin_at(allocation, at) : 0;
        any = true;
        for (; at < stop; at++) {
            if (state != LINE_UNWRITTEN && byte_is_defined(allocation, at)) continue;
            u8 known =
                state == LINE_DETAILED ? detail_of(allocation, line)->known[at % LINE_BYTES] : 0;
            undefined[at - offset] = (u8)~known;
        }
    }
    return any;
}

static void write_in_line(Allocation *allocation, u64 offset, u32 size, const u8 *undefined,
                          Origin origin) {
    bool any = false, partly = false;
    for (u32 i = 0; i < size; i++) {
        any |= undefined[i] != 0;
        partly |= undefined[i] != 0 && undefined[i] != 0xff;
    }
    if (!any) {
        defined_set(allocation, offset, size);
        return;
    }
    u64 line = offset / LINE_BYTES;
    if (origin || partly) make_detail(allocation);
    OpenLine open = open_line(allocation, line);
    if ((origin || partly) && open.state != LINE_DETAILED) {
        memset(detail_of(allocation, line), 0, sizeof(Detail));
        open.state = LINE_DETAILED;
    }
    Detail *detail = open.state == LINE_DETAILED ? detail_of(allocation, line) : NULL;
    for (u32 i = 0, at = offset % LINE_BYTES; i < size; i++, at++) {
        u64 bit = UINT64_C(1) << at % 64;
        open.bytes[at / 64] = undefined[i] ? open.bytes[at / 64] & ~bit : open.bytes[at / 64] | bit;
        if (!undefined[i] || !detail) continue;
        detail->known[at] = (u8)~undefined[i];
        __atomic_store_n(&detail->origins[at / 4], origin, __ATOMIC_RELAXED);
    }
    close_line(allocation, line, &open);
    note_undefined_line(allocation, line);
}

void defined_write(Allocation *allocation, u64 offset, u32 size, const u8 *undefined,
                   Origin origin) {
    if (!allocation->defined_bytes) return;
    for (u64 at = offset, end = offset + size, stop; at < end; at = stop) {
        stop = line_end(at, end);
        write_in_line(allocation, at, (u32)(stop - at), undefined + (at - offset), origin);
    }
}

u32 defined_read_words(const Allocation *allocation, const LaneWords *words, u32 *undefined,
                       Origin *origins) {
    u32 lanes = 0;
    FOR_EACH_BIT (lane, words->lanes) {
        u64 at = words->base + words->offsets[lane];
        u8 state = state_of(allocation, at / LINE_BYTES);
        if (state == LINE_DEFINED) continue;
        u32 bytes = state == LINE_UNWRITTEN
                        ? 0
                        : __atomic_load_n(&allocation->defined_bytes[at / 64], __ATOMIC_RELAXED) >>
                                  at % 64 &
                              15;
        if (bytes == 15) continue;
        u32 known = (bytes * 0x204081 & 0x01010101) * 0xff; // a bit for each byte becomes that byte
        if (state == LINE_DETAILED)
            known |=
                ((const u32 *)detail_of(allocation, at / LINE_BYTES)->known)[at % LINE_BYTES / 4];
        undefined[lane] = ~known;
        origins[lane] = state == LINE_DETAILED ? origin_at(allocation, at) : 0;
        lanes |= 1U << lane;
    }
    return lanes;
}

// Whether all 32 lanes have the words of one line in order, and no byte of those is defined.
static bool spoils_line(const LaneWords *words, const u32 *undefined) {
    u32 odd = ~words->lanes | (words->base + words->offsets[0]) % LINE_BYTES;
    if (odd) return false;
    for (u32 lane = 0; lane < 32; lane++)
        odd |= ~undefined[lane] | (words->offsets[lane] ^ (words->offsets[0] + lane * 4));
    return !odd;
}

void defined_write_words(Allocation *allocation, const LaneWords *words, const u32 *undefined,
                         const Origin *origins) {
    if (!allocation->defined_bytes || !words->lanes) return;
    make_detail(allocation);
    for (u32 rest = words->lanes; rest;) {
        u64 line = (words->base + words->offsets[lowest_bit(rest)]) / LINE_BYTES;
        OpenLine open = open_line(allocation, line);
        Detail *detail = detail_of(allocation, line);
        if (rest == UINT32_MAX && spoils_line(words, undefined)) {
            memset(detail->known, 0, sizeof detail->known);
            memcpy(detail->origins, origins, sizeof detail->origins);
            open.bytes[0] = open.bytes[1] = rest = 0;
        } else if (open.state != LINE_DETAILED) {
            memset(detail, 0, sizeof *detail);
        }
        open.state = LINE_DETAILED;
        for (u64 at; rest && (at = words->base + words->offsets[lowest_bit(rest)] -
                                   line * LINE_BYTES) < LINE_BYTES;
             rest &= rest - 1) {
            u32 bits = undefined[lowest_bit(rest)];
            u64 whole = 0; // a bit for each byte that is defined
            for (u32 i = 0; bits != UINT32_MAX && i < 4; i++)
                whole |= (u32)((u8)(bits >> i * 8) == 0) << i;
            open.bytes[at / 64] =
                (open.bytes[at / 64] & ~(UINT64_C(15) << at % 64)) | whole << at % 64;
            ((u32 *)detail->known)[at / 4] = ~bits;
            __atomic_store_n(&detail->origins[at / 4], origins[lowest_bit(rest)], __ATOMIC_RELAXED);
        }
        close_line(allocation, line, &open);
        note_undefined_line(allocation, line);
    }
}

void defined_set_in_line(Allocation *allocation, u64 line, const u64 bytes[2]) {
    if (!allocation->defined_bytes || !(bytes[0] | bytes[1]) ||
        state_of(allocation, line) == LINE_DEFINED)
        return;
    OpenLine open = open_line(allocation, line);
    for (u32 i = 0; i < COUNT_OF(open.bytes); i++) open.bytes[i] |= bytes[i];
    close_line(allocation, line, &open);
}

void defined_in_line(const Allocation *allocation, u64 line, u64 bytes[2]) {
    u64 offset = line * LINE_BYTES;
    if (memory_host_visible(allocation))
        catch_up_with_host(allocation, offset, line_end(offset, allocation->size));
    u8 state = state_of(allocation, line);
    if (state == LINE_DEFINED || state == LINE_UNWRITTEN)
        bytes[0] = bytes[1] = state == LINE_DEFINED ? ALL_BITS : 0;
    else
        memcpy(bytes, &allocation->defined_bytes[2 * line], 2 * sizeof *bytes);
}

void defined_refresh(Allocation *allocation) {
    if (allocation->all_defined || !allocation->live) return;
    u64 lines = line_count(allocation);
    allocation->defined_lines =
        skip_lines(allocation, allocation->defined_lines, lines, LINE_DEFINED);
    allocation->all_defined = allocation->defined_lines >= lines;
}

void defined_set_partial(Allocation *allocation) {
    allocation->partial = true;
    if (!allocation->all_defined) defined_set(allocation, 0, allocation->size);
    defined_refresh(allocation);
}

// The first byte in [offset, end) that is, or is not, wholly defined; or `end`.
static u64 find(const Allocation *allocation, u64 offset, u64 end, bool defined) {
    while (offset < end) {
        u64 line = offset / LINE_BYTES, stop = line_end(offset, end);
        u8 state = state_of(allocation, line);
        if (state == (defined ? LINE_DEFINED : LINE_UNWRITTEN)) return offset;
        if (state == LINE_DEFINED || state == LINE_UNWRITTEN) {
            stop = skip_lines(allocation, line + 1, end / LINE_BYTES, state) * LINE_BYTES;
        } else {
            offset = bits_find(allocation->defined_bytes, offset, stop, defined);
            if (offset < stop) return offset;
        }
        offset = stop;
    }
    return end;
}

// The same where the host may have stored, a page at a time.
static u64 find_with_host(const Allocation *allocation, u64 offset, u64 end, bool defined) {
    while (offset < end) {
        if (!defined && (offset = find(allocation, offset, end, false)) == end) break;
        u64 stop = MIN(align_up(offset + 1, PAGE_BYTES), end);
        learn_host_stores(allocation, offset);
        if ((offset = find(allocation, offset, stop, defined)) < stop) return offset;
    }
    return end;
}

Range defined_next_gap(const Allocation *allocation, u64 offset, u64 end) {
    if (allocation->all_defined) return (Range){end, end};
    __typeof__(find) *search = memory_host_visible(allocation) ? find_with_host : find;
    u64 begin = search(allocation, offset, end, false);
    return (Range){begin, search(allocation, begin, end, true)};
}

u64 defined_find_computed(const Allocation *allocation, u64 offset, u64 end) {
    // One that is stored where the host reaches it is reported at once.
    if (!allocation->defined_detail || memory_host_visible(allocation)) return end;
    for (u64 stop; offset < end; offset = stop) {
        stop = line_end(offset, end);
        if (state_of(allocation, offset / LINE_BYTES) != LINE_DETAILED) continue;
        while ((offset = bits_find(allocation->defined_bytes, offset, stop, false)) < stop) {
            if (origin_at(allocation, offset) & ORIGIN_COMPUTED) return offset;
            if ((offset = align_up(offset + 1, 4)) >= stop) break;
        }
    }
    return end;
}

// Copies a run of undefined bytes: a line at a time where they are simply unwritten, else a word.
void defined_clear(Allocation *allocation, u64 offset, u64 size) {
    if (!allocation->defined_bytes) return;
    u8 undefined[LINE_BYTES];
    memset(undefined, 0xff, sizeof undefined);
    for (u64 end = offset + size, stop; offset < end; offset = stop) {
        stop = line_end(offset, end);
        if (is_whole_line(allocation, offset, stop)) {
            set_state(allocation, offset / LINE_BYTES, LINE_UNWRITTEN);
            note_undefined_line(allocation, offset / LINE_BYTES);
        } else {
            defined_write(allocation, offset, (u32)(stop - offset), undefined, 0);
        }
    }
}

static void copy_gap(Allocation *to, u64 to_offset, const Allocation *from, Range gap) {
    for (u64 at = gap.begin, size; at < gap.end; at += size, to_offset += size) {
        size = line_end(to_offset, to_offset + gap.end - at) - to_offset;
        bool detailed = state_of(from, at / LINE_BYTES) == LINE_DETAILED ||
                        state_of(from, (at + size - 1) / LINE_BYTES) == LINE_DETAILED;
        if (!detailed && is_whole_line(to, to_offset, to_offset + size)) {
            set_state(to, to_offset / LINE_BYTES, LINE_UNWRITTEN);
            note_undefined_line(to, to_offset / LINE_BYTES);
            continue;
        }
        if (detailed) size = MIN(size, 4 - at % 4);
        u8 undefined[LINE_BYTES];
        Origin origin = 0;
        defined_read(from, at, (u32)size, undefined, &origin);
        defined_write(to, to_offset, (u32)size, undefined, origin);
    }
}

void defined_copy(Allocation *to, u64 to_offset, const Allocation *from, u64 from_offset,
                  u64 size) {
    if (!to->defined_bytes) return;
    u64 shift = to_offset - from_offset;
    for (u64 at = from_offset, end = from_offset + size; at < end;) {
        Range gap = defined_next_gap(from, at, end);
        defined_set(to, at + shift, gap.begin - at);
        copy_gap(to, gap.begin + shift, from, gap);
        at = gap.end;
    }
}
