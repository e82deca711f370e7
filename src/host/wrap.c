// A function is wrapped by changing its entry in the library's symbol table, which later look-ups
// and dlsym read, and the slots of the objects that have been bound to it already.
#include "host/wrap.h"
#include "base/map.h"
#include "code/image/elf_file.h"
#include "cuda/libraries/wrapped.h"
#include "host/patch.h"
#include "memory/memory.h"

#include <link.h>
#include <string.h>

static const WrappedLibrary *const libraries[] = {&wrapped_curand, &wrapped_nvrtc,
                                                  &wrapped_nvjitlink};

// nvJitLink also has each function as __name_13_0, for every version of its header.
static bool is_named(const char *symbol, const char *name) {
    if (strncmp(symbol, "__", 2) != 0) return strcmp(symbol, name) == 0;
    symbol += 2;
    return strcspn(symbol, "_") == strlen(name) && strncmp(symbol, name, strlen(name)) == 0;
}

static uintptr_t symbol_table(const ElfFile *file) {
    for (u32 i = 0; i < file->header.e_shnum; i++) {
        Elf64_Shdr header = elf_file_section(file, i).header;
        if (header.sh_type == SHT_DYNSYM) return header.sh_addr;
    }
    return 0;
}

// Enters each wrapper in `wrappers` under the address that it replaces.
static void change_symbols(const ElfFile *file, uintptr_t base, const WrappedLibrary *library,
                           Map *wrappers) {
    ElfSymbols symbols = elf_file_symbols(file, SHT_DYNSYM);
    uintptr_t entry = base + symbol_table(file);
    for (size_t i = 0; i < symbols.count; i++, entry += sizeof(Elf64_Sym)) {
        Elf64_Sym symbol;
        const char *name = elf_file_symbol(&symbols, i, &symbol);
        for (const Wrap *wrap = library->wraps; wrap < library->wraps + library->count; wrap++) {
            if (symbol.st_shndx == SHN_UNDEF || !is_named(name, wrap->name)) continue;
            uintptr_t real = base + symbol.st_value;
            memcpy(wrap->real, &real, sizeof real);
            if (!wrap->wrapper) continue;
            patch_word(entry + offsetof(Elf64_Sym, st_value), (uintptr_t)wrap->wrapper - base);
            map_put(wrappers, real, wrap->wrapper);
        }
    }
}

typedef struct Rebinding {
    uintptr_t library; // its base
    Map wrappers;
} Rebinding;

static int change_slots(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size;
    const Rebinding *rebinding = context;
    const char *path = *object->dlpi_name ? object->dlpi_name : "/proc/self/exe";
    ElfFile file;
    if (object->dlpi_addr == rebinding->library || !elf_file_map(&file, path)) return 0;
    const Bytes tables[] = {elf_file_find(&file, ".rela.plt"), elf_file_find(&file, ".rela.dyn")};
    for (const Bytes *table = tables; table < tables + COUNT_OF(tables); table++) {
        for (size_t at = 0; at + sizeof(Elf64_Rela) <= table->size; at += sizeof(Elf64_Rela)) {
            Elf64_Rela relocation;
            memcpy(&relocation, table->data + at, sizeof relocation);
            uintptr_t slot = object->dlpi_addr + relocation.r_offset;
            if (!ELF64_R_SYM(relocation.r_info) || slot % sizeof slot) continue;
            void *wrapper = map_get(&rebinding->wrappers, *(const u64 *)memory_pointer(slot));
            if (wrapper) patch_word(slot, (uintptr_t)wrapper);
        }
    }
    elf_file_unmap(&file);
    return 0;
}

void wrap_library(const char *path, uintptr_t base, const WrappedLibrary *library) {
    ElfFile file;
    if (!elf_file_map(&file, path)) return;
    Rebinding rebinding = {.library = base};
    change_symbols(&file, base, library, &rebinding.wrappers);
    dl_iterate_phdr(change_slots, &rebinding);
    map_free(&rebinding.wrappers);
    elf_file_unmap(&file);
}

bool wrap_object(const char *path, uintptr_t base) {
    // The wrappers know one copy of each library: the first, also when it is opened again.
    static char *chosen[COUNT_OF(libraries)];
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        if (strncmp(name, libraries[i]->file, strlen(libraries[i]->file)) != 0) continue;
        if (!chosen[i]) chosen[i] = xformat("%s", path);
        if (!strcmp(chosen[i], path)) wrap_library(path, base, libraries[i]);
        return true;
    }
    return false;
}
