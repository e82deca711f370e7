// Sections and symbols of a 64-bit ELF file in memory: a host object or a cubin. Nothing in the
// file is trusted.
#pragma once
#include "base/base.h"

#include <elf.h>

typedef struct Bytes {
    const u8 *data;
    size_t size;
} Bytes;

typedef struct ElfFile {
    Bytes bytes;
    Elf64_Ehdr header;
    Bytes section_names;
} ElfFile;

typedef struct ElfSection {
    Elf64_Shdr header;
    const char *name;
    Bytes bytes; // empty if they lie outside the file
} ElfSection;

typedef struct ElfSymbols {
    Bytes entries, names;
    size_t count;
} ElfSymbols;

bool elf_file_open(ElfFile *file, Bytes bytes); // false if it is not such a file
bool elf_file_map(ElfFile *file, const char *path);
void elf_file_unmap(ElfFile *file);

ElfSection elf_file_section(const ElfFile *file, u32 index); // index < header.e_shnum
Bytes elf_file_find(const ElfFile *file, const char *name);  // empty if absent

ElfSymbols elf_file_symbols(const ElfFile *file, u32 type); // SHT_SYMTAB or SHT_DYNSYM
// Returns the symbol's name; "" and a zeroed symbol if there is no such entry.
const char *elf_file_symbol(const ElfSymbols *symbols, size_t index, Elf64_Sym *symbol);
