// Bounds-checked reading of ELF files. It runs before the process's libraries are initialised, so
// it uses none but libc.
#include "code/image/elf_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static Bytes slice(Bytes whole, u64 offset, u64 size) {
    if (offset > whole.size || size > whole.size - offset) return (Bytes){0};
    return (Bytes){whole.data + offset, size};
}

static const char *text_at(Bytes table, u64 offset) {
    if (offset >= table.size || table.data[table.size - 1] != 0) return "";
    return (const char *)table.data + offset;
}

ElfSection elf_file_section(const ElfFile *file, u32 index) {
    ElfSection section = {.name = ""};
    if (index >= file->header.e_shnum) return section;
    memcpy(&section.header, file->bytes.data + file->header.e_shoff + index * sizeof(Elf64_Shdr),
           sizeof section.header);
    section.name = text_at(file->section_names, section.header.sh_name);
    if (section.header.sh_type != SHT_NOBITS)
        section.bytes = slice(file->bytes, section.header.sh_offset, section.header.sh_size);
    return section;
}

bool elf_file_open(ElfFile *file, Bytes bytes) {
    *file = (ElfFile){.bytes = bytes};
    Elf64_Ehdr *header = &file->header;
    if (bytes.size < sizeof *header || memcmp(bytes.data, ELFMAG, SELFMAG) != 0) return false;
    memcpy(header, bytes.data, sizeof *header);
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_shentsize != sizeof(Elf64_Shdr) ||
        !slice(bytes, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)).size)
        return false;
    file->section_names = elf_file_section(file, header->e_shstrndx).bytes;
    return true;
}

bool elf_file_map(ElfFile *file, const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return false;
    struct stat status;
    void *data = MAP_FAILED;
    if (fstat(descriptor, &status) == 0)
        data = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (data == MAP_FAILED) return false;
    if (elf_file_open(file, (Bytes){data, status.st_size})) return true;
    elf_file_unmap(file);
    return false;
}

void elf_file_unmap(ElfFile *file) { munmap((void *)file->bytes.data, file->bytes.size); }

Bytes elf_file_find(const ElfFile *file, const char *name) {
    for (u32 i = 0; i < file->header.e_shnum; i++) {
        ElfSection section = elf_file_section(file, i);
        if (strcmp(section.name, name) == 0) return section.bytes;
    }
    return (Bytes){0};
}

ElfSymbols elf_file_symbols(const ElfFile *file, u32 type) {
    for (u32 i = 0; i < file->header.e_shnum; i++) {
        ElfSection section = elf_file_section(file, i);
        if (section.header.sh_type == type)
            return (ElfSymbols){section.bytes, elf_file_section(file, section.header.sh_link).bytes,
                                section.bytes.size / sizeof(Elf64_Sym)};
    }
    return (ElfSymbols){0};
}

const char *elf_file_symbol(const ElfSymbols *symbols, size_t index, Elf64_Sym *symbol) {
    *symbol = (Elf64_Sym){0};
    if (index >= symbols->count) return "";
    memcpy(symbol, symbols->entries.data + index * sizeof *symbol, sizeof *symbol);
    return text_at(symbols->names, symbol->st_name);
}
