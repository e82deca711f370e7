#include "check/streams/guard.h"

#include "memory/blocks.h"

#include <string.h>
#include <sys/mman.h>

// Each edge between two shields costs one of the 65,530 mappings that Linux allows a process.
enum { MOST_EDGES = 24000 };

static i64 edges;
static _Atomic u64 changes;

// A page that a registered range shares may hold anything: a lock, a stream's buffer, our own data.
Guards guards_new(const Allocation *allocation) {
    u64 base = allocation->base, size = allocation->size;
    if (!allocation->guardable) return (Guards){0};
    if (allocation->kind != MEMORY_REGISTERED || blocks_has_own_pages(base, size))
        return (Guards){pages_of(base, size), NULL};
    u64 first = divide_up(base, PAGE_BYTES);
    return (Guards){{first, MAX((base + size) / PAGE_BYTES, first)}, NULL};
}

Shield guards_at(const Guards *guards, u64 page) {
    bool inside = guards->shields && page >= guards->pages.begin && page < guards->pages.end;
    return inside ? guards->shields[page - guards->pages.begin] : SHIELD_NONE;
}

static i64 edges_at_ends(const Guards *guards, Range pages, Shield inside) {
    return (guards_at(guards, pages.begin - 1) != inside) +
           (guards_at(guards, pages.end) != inside);
}

// The pages all have one shield now. False if they had to keep it.
static bool change(Guards *guards, Range pages, Shield shield) {
    static const int rights[] = {PROT_READ | PROT_WRITE, PROT_READ, PROT_NONE};
    Shield old = guards_at(guards, pages.begin);
    i64 added = edges_at_ends(guards, pages, shield) - edges_at_ends(guards, pages, old);
    if (added > 0 && edges + added > MOST_EDGES) return false;
    if (mprotect(memory_pointer(pages.begin * PAGE_BYTES), (pages.end - pages.begin) * PAGE_BYTES,
                 rights[shield]) &&
        added > 0)
        return false;
    if (!guards->shields) guards->shields = xalloc(guards->pages.end - guards->pages.begin);
    memset(guards->shields + (pages.begin - guards->pages.begin), shield, pages.end - pages.begin);
    edges += added;
    changes++;
    return true;
}

// Opening a whole run of like pages never adds an edge.
static void open_all(Guards *guards) {
    for (u64 page = guards->pages.begin, end; page < guards->pages.end; page = end) {
        Shield shield = guards_at(guards, page);
        for (end = page + 1; end < guards->pages.end && guards_at(guards, end) == shield;) end++;
        if (shield) change(guards, (Range){page, end}, SHIELD_NONE);
    }
}

void guards_set(Guards *guards, Range pages, const u8 *wanted) {
    Range own = range_common(pages, guards->pages);
    for (u64 page = own.begin, end; page < own.end; page = end) {
        Shield old = guards_at(guards, page), shield = wanted[page - pages.begin];
        end = page + 1;
        if (old == shield) continue;
        while (end < own.end && wanted[end - pages.begin] == shield &&
               guards_at(guards, end) == old)
            end++;
        if (!change(guards, (Range){page, end}, shield) && shield < old) {
            open_all(guards);
            return;
        }
    }
}

void guards_free(Guards *guards) {
    if (guards->shields) open_all(guards);
    free(guards->shields);
    guards->shields = NULL;
}

u64 guards_changes(void) { return changes; }
