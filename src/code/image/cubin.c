// Register counts and embedded PTX of a cubin.
#include "code/image/cubin.h"
#include "base/text.h"
#include "code/image/line_table.h"

#include <stdio.h>
#include <string.h>

// .nv.info and .nv.compat are lists of records: a format, an attribute, and a 16-bit value or size.
enum { FORMAT_SIZED = 4, ATTRIBUTE_ARCH_SPECIFIC = 9, ATTRIBUTE_REGISTERS = 0x2f };

static size_t payload_size(const u8 *record) {
    return record[0] == FORMAT_SIZED ? record[2] | record[3] << 8 : 0;
}

BuildTarget cubin_target(const ElfFile *cubin) {
    enum { FLAG_ARCH_SPECIFIC = 0x800 };
    u32 flags = cubin->header.e_flags;
    if (cubin->header.e_ident[EI_ABIVERSION] < 8)
        return (BuildTarget){flags & 0xff, .suffix = flags & FLAG_ARCH_SPECIFIC ? 'a' : 0};
    BuildTarget target = {.arch = flags >> 8 & 0xff};
    Bytes records = elf_file_find(cubin, ".nv.compat");
    for (size_t at = 0; at + 4 <= records.size; at += 4 + payload_size(records.data + at))
        if (records.data[at + 1] == ATTRIBUTE_ARCH_SPECIFIC && records.data[at + 2])
            target.suffix = 'a';
    return target;
}

void cubin_registers(const ElfFile *cubin, Map *registers) {
    ElfSymbols symbols = elf_file_symbols(cubin, SHT_SYMTAB);
    Bytes info = elf_file_find(cubin, ".nv.info");
    for (size_t at = 0; at + 4 <= info.size;) {
        const u8 *record = info.data + at;
        size_t size = payload_size(record);
        at += 4 + size;
        if (record[1] != ATTRIBUTE_REGISTERS || size != 8 || at > info.size) continue;
        u32 fields[2];
        memcpy(fields, record + 4, sizeof fields);
        Elf64_Sym symbol;
        const char *name = elf_file_symbol(&symbols, fields[0], &symbol);
        if (fields[1] > 0 && fields[1] <= 255)
            map_put(registers, hash_text(name), (void *)(uintptr_t)fields[1]);
    }
}

// The source position of each PTX line that became machine code, by line number. One table takes
// machine code to PTX lines and another takes it to source lines.
static const LineRow **source_of_ptx_lines(const LineTable *to_ptx, const LineTable *to_source,
                                           const char *section, size_t lines) {
    const LineRow **sources = xalloc((lines + 1) * sizeof *sources);
    VEC_EACH (row, &to_ptx->rows) {
        const char *file = line_table_file(to_ptx, row->file);
        if (row->line > lines || sources[row->line]) continue;
        if (file && strcmp(file, section) != 0) continue; // another unit of a linked cubin
        sources[row->line] = line_table_find(to_source, row->symbol, row->address);
    }
    return sources;
}

char *cubin_ptx(const ElfFile *cubin, const ElfSection *section) {
    static const char prefix[] = ".nv_debug_ptx_txt";
    Bytes bytes = section->bytes;
    if (strncmp(section->name, prefix, strlen(prefix)) != 0) return NULL;
    if (!bytes.size || bytes.data[bytes.size - 1] != 0) return NULL;

    // Each line ends in a zero, and the .loc and .file lines are blank.
    VEC(const char *) lines = {0};
    VEC_PUSH(&lines, "");
    for (size_t at = 0; at < bytes.size; at += strlen(VEC_LAST(&lines)) + 1)
        VEC_PUSH(&lines, (const char *)bytes.data + at);
    LineTable to_ptx = line_table_read(cubin, ".nv_debug_line_sass");
    LineTable to_source = line_table_read(cubin, ".debug_line");
    const LineRow **sources = source_of_ptx_lines(&to_ptx, &to_source, section->name, lines.count);

    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    for (size_t line = 1; line < lines.count; line++) {
        const LineRow *source = sources[line];
        // The tables name the first line of an instruction, so a directive may stand before it.
        char first = lines.items[line][strspn(lines.items[line], " \t")];
        if (source && source->file && (first == '@' || (first >= 'a' && first <= 'z')))
            fprintf(out, ".loc %u %u 0\n", source->file, source->line);
        fprintf(out, "%s\n", lines.items[line]);
    }
    for (u32 file = 1; file <= to_source.files.count; file++)
        fprintf(out, ".file %u \"%s\"\n", file, line_table_file(&to_source, file));
    fclose(out);

    free(sources);
    line_table_free(&to_ptx);
    line_table_free(&to_source);
    VEC_FREE(&lines);
    return text;
}
