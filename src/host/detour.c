// Wraps a function that must still be called, on x86-64. The start of it is moved to a page of
// ours, which then jumps back to the rest.
#include "host/patch.h"

#include <string.h>
#include <sys/mman.h>

enum { JUMP_BYTES = 12, ENTRY_BYTES = 32, DETOUR_BYTES = 96, PAGE_OF_DETOURS = 1 << 16 };

_Thread_local const void *patch_current_record;

// The length of an instruction that means the same anywhere, if it is one that prologues have; else
// 0.
static u32 movable_length(const u8 *code) {
    static const u8 endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    if (!memcmp(code, endbr64, sizeof endbr64)) return sizeof endbr64;
    u32 prefix = (code[0] & 0xf0) == 0x40;
    u8 opcode = code[prefix], operands = code[prefix + 1];
    if ((opcode & 0xf8) == 0x50) return prefix + 1;               // push
    if (opcode == 0x89 && operands >> 6 == 3) return prefix + 2;  // mov between registers
    if (opcode == 0x83 && operands >> 6 == 3) return prefix + 3;  // sub and its kin, with 8 bits
    return opcode == 0x81 && operands >> 6 == 3 ? prefix + 6 : 0; // with 32 bits
}

static u8 *put_bytes(u8 *at, const void *bytes, size_t size) {
    return (u8 *)memcpy(at, bytes, size) + size;
}

static u8 *new_detour(void) {
    static u8 *next, *end;
    if (end - next < DETOUR_BYTES) {
        u8 *page = mmap(NULL, PAGE_OF_DETOURS, PROT_READ | PROT_WRITE | PROT_EXEC,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (page == MAP_FAILED) return NULL;
        next = page;
        end = page + PAGE_OF_DETOURS;
    }
    return (next += DETOUR_BYTES) - DETOUR_BYTES;
}

// rax is free at the start of a function that takes no variable arguments, and so after its
// prologue.
void *patch_entry(void *wrapper, const void *record) {
    u8 *entry = new_detour();
    if (!entry) return NULL;
    i32 offset = (i32)((intptr_t)&patch_current_record - (intptr_t)__builtin_thread_pointer());
    u8 *at = put_bytes(entry, (u8[]){0x48, 0xb8}, 2); // movabs rax, record
    at = put_bytes(at, (const void *)&record, sizeof record);
    at = put_bytes(at, (u8[]){0x64, 0x48, 0x89, 0x04, 0x25}, 5); // mov fs:[offset], rax
    at = put_bytes(at, &offset, sizeof offset);
    patch_jump((uintptr_t)at, (uintptr_t)wrapper);
    return entry;
}

// Where a function goes that does nothing else, or NULL. Such a one has padding up to 16 bytes.
static void *forwarded_to(u8 *code) {
    static const u8 frame_and_jump[] = {0x55, 0x48, 0x89, 0xe5, 0x5d, 0xe9};
    i32 distance;
    if ((uintptr_t)code % 16 || memcmp(code, frame_and_jump, sizeof frame_and_jump) != 0)
        return NULL;
    memcpy(&distance, code + sizeof frame_and_jump, sizeof distance);
    return code + sizeof frame_and_jump + sizeof distance + distance;
}

void *patch_around(uintptr_t function, void *wrapper, const void *record) {
    u8 *original = forwarded_to((u8 *)function);
    u32 moved = 0;
    for (u32 length; !original && moved < JUMP_BYTES; moved += length)
        if (!(length = movable_length((const u8 *)function + moved))) return NULL;
    u8 *entry = patch_entry(wrapper, record);
    if (!entry) return NULL;
    if (!original) {
        original = entry + ENTRY_BYTES;
        patch_jump((uintptr_t)put_bytes(original, (const void *)function, moved), function + moved);
    }
    patch_jump(function, (uintptr_t)entry);
    return original;
}
