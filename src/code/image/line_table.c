// Runs DWARF line programs. Cubins relocate each sequence against its function's symbol with
// NVIDIA's own relocation types, which libdw does not apply.
#include "code/image/line_table.h"
#include "base/map.h"

#include <string.h>

// Reading past the end gives zeros.
typedef struct Reader {
    Bytes bytes;
    size_t at;
} Reader;

static bool more(const Reader *reader) { return reader->at < reader->bytes.size; }
static u8 read_byte(Reader *reader) { return more(reader) ? reader->bytes.data[reader->at++] : 0; }

static u64 read_fixed(Reader *reader, u32 size) {
    u64 value = 0;
    for (u32 i = 0; i < size; i++) value |= (u64)read_byte(reader) << 8 * i;
    return value;
}

static u64 read_leb(Reader *reader, bool is_signed) {
    u64 value = 0;
    for (u32 shift = 0; shift < 56; shift += 7) {
        u8 byte = read_byte(reader);
        value |= (u64)(byte & 0x7f) << shift;
        if (byte & 0x80) continue;
        return is_signed && (byte & 0x40) ? value | ~UINT64_C(0) << (shift + 7) : value;
    }
    return value;
}

static const char *read_text(Reader *reader) {
    const char *text = (const char *)reader->bytes.data + reader->at;
    if (!more(reader) || !memchr(text, 0, reader->bytes.size - reader->at)) return "";
    reader->at += strlen(text) + 1;
    return text;
}

static void read_files(Reader *reader, LineTable *table) {
    VEC(const char *) folders = {0};
    for (const char *folder; *(folder = read_text(reader));) VEC_PUSH(&folders, folder);
    for (const char *name; *(name = read_text(reader));) {
        u64 folder = read_leb(reader, false);
        read_leb(reader, false); // time
        read_leb(reader, false); // size
        VEC_PUSH(&table->files, folder >= 1 && folder <= folders.count && *name != '/'
                                    ? xformat("%s/%s", folders.items[folder - 1], name)
                                    : xformat("%s", name));
    }
    VEC_FREE(&folders);
}

enum { EXTENDED, COPY, ADVANCE_PC, ADVANCE_LINE, SET_FILE, CONST_ADD_PC = 8, FIXED_ADVANCE_PC };
enum { END_SEQUENCE = 1, SET_ADDRESS };

// `symbols` maps an offset in the section to the symbol that is relocated there.
static void read_unit(Reader *reader, const Map *symbols, LineTable *table) {
    read_fixed(reader, 2); // version
    u64 header_size = read_fixed(reader, 4);
    u64 program = reader->at + header_size;
    u8 step = read_byte(reader);
    read_byte(reader); // default_is_stmt
    int line_base = (read_byte(reader) ^ 0x80) - 0x80;
    u8 line_range = read_byte(reader), opcode_base = read_byte(reader);
    u8 operand_counts[256] = {0};
    for (u32 opcode = 1; opcode < opcode_base; opcode++) operand_counts[opcode] = read_byte(reader);
    size_t files_before = table->files.count;
    read_files(reader, table);
    if (!line_range) return;

    const LineRow start = {.file = 1, .line = 1};
    LineRow row = start;
    for (reader->at = program; more(reader);) {
        u8 opcode = read_byte(reader);
        if (opcode >= opcode_base) {
            row.address += (opcode - opcode_base) / line_range * step;
            row.line += line_base + (opcode - opcode_base) % line_range;
            opcode = COPY;
        }
        switch (opcode) {
        case EXTENDED: {
            u64 size = read_leb(reader, false);
            size_t end = reader->at + size;
            u8 extended = size ? read_byte(reader) : 0;
            if (extended == END_SEQUENCE) row = start;
            if (extended == SET_ADDRESS) {
                row.symbol = (u32)(uintptr_t)map_get(symbols, reader->at);
                row.address = read_fixed(reader, 8);
            }
            reader->at = end;
            break;
        }
        case COPY: {
            LineRow copy = row;
            bool known = row.file && files_before + row.file <= table->files.count;
            copy.file = known ? files_before + row.file : 0;
            copy.order = table->rows.count;
            VEC_PUSH(&table->rows, copy);
            break;
        }
        case ADVANCE_PC: row.address += read_leb(reader, false) * step; break;
        case ADVANCE_LINE: row.line += (u32)read_leb(reader, true); break;
        case SET_FILE: row.file = (u32)read_leb(reader, false); break;
        case CONST_ADD_PC: row.address += (255 - opcode_base) / line_range * step; break;
        case FIXED_ADVANCE_PC: row.address += read_fixed(reader, 2); break;
        default:
            for (u32 i = 0; i < operand_counts[opcode]; i++) read_leb(reader, false);
        }
    }
}

static Map relocated_symbols(const ElfFile *cubin, const char *target) {
    Map symbols = {0};
    for (u32 i = 0; i < cubin->header.e_shnum; i++) {
        ElfSection section = elf_file_section(cubin, i);
        u32 type = section.header.sh_type;
        if (type != SHT_REL && type != SHT_RELA) continue;
        if (strcmp(elf_file_section(cubin, section.header.sh_info).name, target) != 0) continue;
        size_t size = type == SHT_REL ? sizeof(Elf64_Rel) : sizeof(Elf64_Rela);
        for (size_t at = 0; at + size <= section.bytes.size; at += size) {
            Elf64_Rel entry;
            memcpy(&entry, section.bytes.data + at, sizeof entry);
            uintptr_t symbol = ELF64_R_SYM(entry.r_info);
            if (symbol) map_put(&symbols, entry.r_offset, (void *)symbol);
        }
    }
    return symbols;
}

static int compare_rows(const void *first, const void *second) {
    const LineRow *a = first, *b = second;
    if (a->symbol != b->symbol) return a->symbol < b->symbol ? -1 : 1;
    if (a->address != b->address) return a->address < b->address ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

LineTable line_table_read(const ElfFile *cubin, const char *section) {
    LineTable table = {0};
    Map symbols = relocated_symbols(cubin, section);
    for (Reader whole = {elf_file_find(cubin, section), 0}; more(&whole);) {
        u64 size = read_fixed(&whole, 4);
        Reader unit = {{whole.bytes.data, MIN(whole.at + size, whole.bytes.size)}, whole.at};
        whole.at = unit.bytes.size;
        read_unit(&unit, &symbols, &table);
    }
    map_free(&symbols);
    if (table.rows.count) qsort(table.rows.items, table.rows.count, sizeof(LineRow), compare_rows);
    return table;
}

void line_table_free(LineTable *table) {
    VEC_EACH (file, &table->files) free(*file);
    VEC_FREE(&table->files);
    VEC_FREE(&table->rows);
}

const char *line_table_file(const LineTable *table, u32 file) {
    return file >= 1 && file <= table->files.count ? table->files.items[file - 1] : NULL;
}

const LineRow *line_table_find(const LineTable *table, u32 symbol, u64 address) {
    const LineRow wanted = {.symbol = symbol, .address = address, .order = SIZE_MAX};
    size_t low = 0, high = table->rows.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (compare_rows(&table->rows.items[middle], &wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low && table->rows.items[low - 1].symbol == symbol ? &table->rows.items[low - 1] : NULL;
}
