// Three facts about NVIDIA's static runtime on x86-64 stand in for its symbols:
//
// - Stripping keeps the table by which exceptions are unwound, which says where functions start.
// - Each public function loads its own name, to tell a profiler of the call. They lie together.
// - The functions that nvcc's generated code calls load no name, but lie together in a fixed order.
//   The last but two and last but one only jump to cudaLaunchKernel and its per-thread form.
#include "host/stripped.h"

#include "base/text.h"
#include "host/patch.h"
#include "memory/memory.h"

#include <ctype.h>

static const char *const nameless[] = {
    "cudaGetExportTable",          "__cudaRegisterFatBinary",    "__cudaRegisterFatBinaryEnd",
    "__cudaUnregisterFatBinary",   "__cudaRegisterVar",          "__cudaRegisterManagedVar",
    "__cudaRegisterHostVar",       "__cudaRegisterFunction",     "__cudaInitModule",
    "__cudaPushCallConfiguration", "__cudaPopCallConfiguration", "__cudaGetKernel",
    "__cudaLaunchKernel",          "__cudaLaunchKernel_ptsz",    "__cudaRegisterUnifiedTable",
};

enum {
    LAUNCH_AT = COUNT_OF(nameless) - 3,
    JUMP_ROOM = 16, // a function that only jumps, with its padding
    LONGEST_NAMELESS = 1024,
    LONGEST_NAME = 96,
    MOST_HELPERS_IN_A_ROW = 4, // among the public functions
};

// The search table of .eh_frame_hdr. Its offsets count from the start of that section.
typedef struct FunctionTable {
    const struct dl_phdr_info *object;
    uintptr_t section;
    const struct { i32 start, frame; } * rows; // in the order of `start`
    size_t count;
} FunctionTable;

static bool is_readable(const struct dl_phdr_info *object, uintptr_t address, size_t size) {
    for (u32 i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        uintptr_t offset = address - (object->dlpi_addr + segment->p_vaddr);
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_R && offset < segment->p_memsz &&
            size <= segment->p_memsz - offset)
            return true;
    }
    return false;
}

static i32 word_at(uintptr_t address) {
    i32 word;
    memcpy(&word, memory_pointer(address), sizeof word);
    return word;
}

static FunctionTable table_of(const struct dl_phdr_info *object) {
    // The version, and the encodings that every linker uses. The count and the rows follow a
    // pointer.
    static const u8 head[] = {1, 0x1b, 0x03, 0x3b};
    enum { COUNT_AT = 8, ROWS_AT = 12 };
    FunctionTable table = {.object = object};
    for (u32 i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        uintptr_t section = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_GNU_EH_FRAME || segment->p_memsz < ROWS_AT ||
            !is_readable(object, section, segment->p_memsz) ||
            memcmp(memory_pointer(section), head, sizeof head) != 0)
            continue;
        table.section = section;
        table.rows = (const void *)memory_pointer(section + ROWS_AT);
        table.count = MIN((u32)word_at(section + COUNT_AT),
                          (segment->p_memsz - ROWS_AT) / sizeof *table.rows);
    }
    return table;
}

static uintptr_t start_of(const FunctionTable *table, size_t row) {
    return table->section + table->rows[row].start;
}

// Up to the next function; 0 for the last.
static size_t room_of(const FunctionTable *table, size_t row) {
    return row + 1 < table->count ? start_of(table, row + 1) - start_of(table, row) : 0;
}

// The name of a runtime's function, if that is what lies at the address.
static const char *name_at(const struct dl_phdr_info *object, uintptr_t address) {
    if (!is_readable(object, address, LONGEST_NAME)) return NULL;
    const char *name = (const char *)memory_pointer(address);
    if (!starts_with(name, "cuda") || !isupper(name[4])) return NULL;
    size_t length = 0;
    while (length < LONGEST_NAME - 1 && (isalnum(name[length]) || name[length] == '_')) length++;
    return name[length] ? NULL : name;
}

// It looks for an operand relative to the next instruction, without decoding the code. A chance
// match would still have to point at a name.
static const char *name_loaded_by(const FunctionTable *table, size_t row) {
    enum { LEA = 0x8d, MOV = 0x8b, MOVQ = 0x7e, MOVHPS = 0x16, MODE_BITS = 0xc7, RELATIVE = 0x05 };
    enum { OPERAND_AT = 2, LENGTH = 6 };
    uintptr_t start = start_of(table, row), end = start + room_of(table, row);
    if (!is_readable(table->object, start, end - start)) return NULL;
    for (uintptr_t at = start; at + LENGTH <= end; at++) {
        const u8 *code = memory_pointer(at);
        if ((code[1] & MODE_BITS) != RELATIVE) continue;
        uintptr_t address = at + LENGTH + word_at(at + OPERAND_AT);
        // Up to CUDA 12.6, the name's address is itself read from memory.
        bool indirect = code[0] == MOV || code[0] == MOVQ || code[0] == MOVHPS;
        if (indirect && is_readable(table->object, address, sizeof address))
            memcpy(&address, memory_pointer(address), sizeof address);
        else if (code[0] != LEA)
            continue;
        const char *name = name_at(table->object, address);
        if (name) return name;
    }
    return NULL;
}

// The row of the function that this one jumps to, if that has the given name; else 0.
static size_t jump_to(const FunctionTable *table, size_t row, const char *name) {
    enum { JUMP = 0xe9, LENGTH = 5 };
    uintptr_t start = start_of(table, row);
    if (room_of(table, row) != JUMP_ROOM || !is_readable(table->object, start, JUMP_ROOM)) return 0;
    const u8 *jump = memchr(memory_pointer(start), JUMP, JUMP_ROOM - LENGTH + 1);
    if (!jump) return 0;
    uintptr_t target = (uintptr_t)jump + LENGTH + word_at((uintptr_t)jump + 1);
    size_t low = 0, high = table->count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(start_of(table, middle) <= target ? &low : &high) = middle;
    }
    return start_of(table, low) == target && same_text(name_loaded_by(table, low), name) ? low : 0;
}

// By the table alone, so that the code of a large library need not be read from the disk.
static bool may_start_nameless(const FunctionTable *table, size_t first) {
    if (room_of(table, first + LAUNCH_AT) != JUMP_ROOM ||
        room_of(table, first + LAUNCH_AT + 1) != JUMP_ROOM)
        return false;
    for (size_t row = first; row < first + LAUNCH_AT; row++)
        if (room_of(table, row) <= JUMP_ROOM || room_of(table, row) > LONGEST_NAMELESS)
            return false;
    return true;
}

static void add_public(NamedFunctions *found, const FunctionTable *table, size_t row, int step) {
    for (u32 helpers = 0; row < table->count && helpers <= MOST_HELPERS_IN_A_ROW; row += step) {
        const char *name = room_of(table, row) >= PATCH_BYTES ? name_loaded_by(table, row) : NULL;
        helpers = name ? 0 : helpers + 1;
        if (name) VEC_PUSH(found, (NamedFunction){name, start_of(table, row)});
    }
}

NamedFunctions stripped_runtime_functions(const struct dl_phdr_info *object) {
    NamedFunctions found = {0};
    FunctionTable table = table_of(object);
    for (size_t first = 0; first + COUNT_OF(nameless) < table.count; first++) {
        if (!may_start_nameless(&table, first)) continue;
        size_t launch = jump_to(&table, first + LAUNCH_AT, "cudaLaunchKernel");
        if (!launch || !jump_to(&table, first + LAUNCH_AT + 1, "cudaLaunchKernel_ptsz")) continue;
        for (size_t i = 0; i < COUNT_OF(nameless); i++)
            VEC_PUSH(&found, (NamedFunction){nameless[i], start_of(&table, first + i)});
        add_public(&found, &table, launch, 1);
        add_public(&found, &table, launch - 1, -1);
        break;
    }
    return found;
}
