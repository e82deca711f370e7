// Machine code for redirecting a function, on x86-64.
#include "host/patch.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

bool patch_allow(uintptr_t begin, uintptr_t end, bool writable) {
#if defined(__x86_64__)
    const bool known_processor = true;
#else
    const bool known_processor = false;
#endif
    begin -= begin % sysconf(_SC_PAGESIZE);
    int protection = PROT_READ | PROT_EXEC | (writable ? PROT_WRITE : 0);
    return known_processor && mprotect((void *)begin, end - begin, protection) == 0;
}

void patch_jump(uintptr_t function, uintptr_t target) {
    u8 code[12] = {0x48, 0xb8, [10] = 0xff, 0xe0}; // movabs rax, target; jmp rax
    memcpy(code + 2, &target, sizeof target);
    memcpy((void *)function, code, sizeof code);
}

void patch_numbered(uintptr_t function, int (*handler)(u32), u16 number) {
    const u8 code[] = {0x66, 0xbf, number & 0xff, number >> 8}; // mov di, number
    memcpy((void *)function, code, sizeof code);
    patch_jump(function + sizeof code, (uintptr_t)handler);
}

// The page stays writable: it may be one that the loader still has to write to.
void patch_word(uintptr_t address, u64 value) {
    uintptr_t page = sysconf(_SC_PAGESIZE);
    // Older linkers put the symbol table on the same pages as code.
    if (mprotect((void *)(address & -page), page, PROT_READ | PROT_WRITE | PROT_EXEC) == 0)
        memcpy((void *)address, &value, sizeof value);
}
