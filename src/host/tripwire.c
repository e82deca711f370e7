// x86-64 code names a static variable by its distance from the end of the instruction. That
// distance is changed to lead into a page with no access.
#include "host/tripwire.h"

#include "base/vec.h"
#include "host/patch.h"
#include "memory/bits.h"

#include <link.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

// A match in the middle of other instructions would spoil them, so few bytes and opcodes count.
enum { WATCHED_BYTES = 64, LONGEST_INSTRUCTION = 15, LONGEST_CONSTANT = 4, MOST_CODE = 32 << 20 };

typedef struct Tripwire {
    u64 field; // the address of the distance; 0 once it is mended
    u64 page;
    i64 shift; // what was added to it
} Tripwire;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(Tripwire) wires;

// mov, movsxd, add, sub and cmp; after 0F, moves, conversions and comparisons.
static bool is_load(const u8 *opcode) {
    static const u8 plain[] = {0x8b, 0x63, 0x03, 0x2b, 0x39, 0x3b, 0x80, 0x81, 0x83};
    static const u8 extended[] = {0x10, 0x2a, 0x2e, 0x2f, 0x5a, 0xb6, 0xb7, 0xbe, 0xbf};
    return (opcode[1] & 0xc7) == 5 &&
           (opcode[-1] == 0x0f ? memchr(extended, *opcode, sizeof extended)
                               : memchr(plain, *opcode, sizeof plain));
}

static i32 distance_at(u64 field) {
    i32 distance;
    memcpy(&distance, memory_pointer(field), sizeof distance);
    return distance;
}

static bool add_to_distance(u64 field, i64 shift) {
    i64 distance = distance_at(field) + shift;
    if (distance != (i32)distance || !patch_allow(field, field + sizeof(i32), true)) return false;
    memcpy(memory_pointer(field), &distance, sizeof(i32));
    patch_allow(field, field + sizeof(i32), false);
    return true;
}

// A page with no access that code there can reach; 0 if there is none. The addresses just below it
// are often taken, and those just above are for the heap to grow into.
static u64 page_near(u64 code) {
    enum { BELOW = -(1 << 20), ABOVE = 3 << 29, REACH = 7 << 28 };
    const i64 distances[] = {BELOW, ABOVE};
    for (size_t i = 0; i < COUNT_OF(distances); i++) {
        u8 *hint = memory_pointer(code + (u64)distances[i] - wires.count * PAGE_BYTES);
        u8 *page = mmap(hint, PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (page == MAP_FAILED) break;
        if (llabs((i64)((uintptr_t)page - code)) < REACH) return (uintptr_t)page;
        munmap(page, PAGE_BYTES);
    }
    return 0;
}

// A constant may follow the distance, so a match is loose until the fault gives the true address.
static void lay_in(u64 begin, u64 end, u64 variable, u64 size) {
    u64 lowest = variable - LONGEST_CONSTANT, page = 0;
    for (u64 field = begin + 3; field + sizeof(i32) <= end; field++) {
        u64 target = field + sizeof(i32) + (u64)distance_at(field);
        if (target - lowest >= size + LONGEST_CONSTANT || !is_load(memory_pointer(field - 2)))
            continue;
        if (!page && !(page = page_near(begin))) return;
        Tripwire wire = {field, page, (i64)(page - lowest / 64 * 64)};
        if (add_to_distance(field, wire.shift)) VEC_PUSH(&wires, wire);
    }
}

static int visit(struct dl_phdr_info *object, size_t unused, void *context) {
    (void)unused;
    const Range *variable = context;
    const Elf64_Phdr *first = object->dlpi_phdr, *end = first + object->dlpi_phnum;
    bool owns = false;
    for (const Elf64_Phdr *segment = first; segment < end; segment++)
        owns |= segment->p_type == PT_LOAD &&
                variable->begin - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz;
    for (const Elf64_Phdr *segment = first; owns && segment < end; segment++) {
        u64 begin = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && segment->p_flags == (PF_R | PF_X) &&
            segment->p_memsz <= MOST_CODE)
            lay_in(begin, begin + segment->p_memsz, variable->begin,
                   variable->end - variable->begin);
    }
    return owns;
}

void tripwire_lay(u64 variable, u64 size) {
    pthread_mutex_lock(&lock);
    dl_iterate_phdr(visit, &(Range){variable, variable + MIN(size, WATCHED_BYTES)});
    pthread_mutex_unlock(&lock);
}

// Another thread may have mended the instruction since it faulted.
bool tripwire_trip(MemoryFault *fault) {
    const Tripwire *tripped = NULL;
    pthread_mutex_lock(&lock);
    VEC_EACH (wire, &wires) {
        if (fault->access.address - wire->page >= PAGE_BYTES) continue;
        tripped = wire;
        if (wire->field - fault->instruction < LONGEST_INSTRUCTION &&
            add_to_distance(wire->field, -wire->shift))
            wire->field = 0;
    }
    if (tripped) fault->access.address -= (u64)tripped->shift;
    pthread_mutex_unlock(&lock);
    return tripped;
}
