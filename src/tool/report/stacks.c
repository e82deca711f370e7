#include "tool/report/stacks.h"

#include "base/map.h"
#include "tool/report/source.h"
#include "tool/report/words.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <string.h>

typedef struct Binary {
    Dwfl_Module *module; // NULL if the file cannot be read
    Map frames_by_address;
} Binary;

// Looks by build ID on this machine only: the standard search may ask a debuginfod server.
static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_build_id_find_debuginfo,
                                         .section_address = dwfl_offline_section_address};

static Binary *binary_get(const char *path) {
    static Map by_path;
    u64 key = hash_text(path);
    Binary *binary = map_get(&by_path, key);
    if (binary) return binary;
    map_put(&by_path, key, binary = xalloc(sizeof *binary));
    Dwfl *session = dwfl_begin(&callbacks);
    binary->module = dwfl_report_elf(session, path, path, -1, 0, true);
    dwfl_report_end(session, NULL, NULL);
    return binary;
}

// clang writes no table of address ranges, so its units are searched one by one.
static Dwarf_Die *unit_at(Dwfl_Module *module, u64 address, Dwarf_Addr *bias) {
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);
    if (unit && dwarf_haspc(unit, address - *bias) > 0) return unit;
    for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, bias));)
        if (dwarf_haspc(unit, address - *bias) > 0) break;
    return unit;
}

static const char *text_of(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static u32 number_of(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(die, name, &attribute), &value);
    return (u32)value;
}

static const char *in_unit_folder(Dwarf_Die *unit, const char *file) {
    const char *folder = text_of(unit, DW_AT_comp_dir);
    return file && *file != '/' && folder ? xformat("%s/%s", folder, file) : file;
}

// Adds a frame for each function inlined at the address, and leaves `frame` at the outermost call.
static void add_inlined(Frames *frames, Frame *frame, Dwarf_Die *unit, Dwarf_Addr address) {
    Dwarf_Die *innermost = NULL, *scopes = NULL;
    Dwarf_Files *files = NULL;
    bool found = dwarf_getscopes(unit, address, &innermost) > 0 &&
                 dwarf_getsrcfiles(unit, &files, NULL) == 0;
    int count = found ? dwarf_getscopes_die(innermost, &scopes) : 0;
    for (int i = 0; i < count; i++) {
        Dwarf_Die *scope = &scopes[i];
        if (dwarf_tag(scope) != DW_TAG_inlined_subroutine) continue;
        Frame inlined = *frame;
        inlined.function = text_of(scope, DW_AT_linkage_name) ?: text_of(scope, DW_AT_name);
        VEC_PUSH(frames, inlined);
        frame->file = in_unit_folder(
            unit, dwarf_filesrc(files, number_of(scope, DW_AT_call_file), NULL, NULL));
        frame->line = number_of(scope, DW_AT_call_line);
    }
    free(innermost);
    free(scopes);
}

// Columns are left out: the host compiler counts them in text that nvcc has rewritten.
static const Frames *frames_at(const Frame *raw) {
    Binary *binary = binary_get(raw->module);
    Frames *frames = map_get(&binary->frames_by_address, raw->address);
    if (frames) return frames;
    map_put(&binary->frames_by_address, raw->address, frames = xalloc(sizeof *frames));
    Frame frame = *raw;
    Dwarf_Addr bias = 0;
    bool is_system = frame_is_library(&(Frame){.module = raw->module, .function = ""});
    Dwarf_Die *unit =
        binary->module && !is_system ? unit_at(binary->module, raw->address, &bias) : NULL;
    Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, raw->address - bias) : NULL;
    if (line) {
        int number = 0;
        dwarf_lineno(line, &number);
        frame.line = (u32)number;
        frame.file = in_unit_folder(unit, dwarf_linesrc(line, NULL, NULL));
        add_inlined(frames, &frame, unit, raw->address - bias);
    }
    if (binary->module) frame.function = dwfl_module_addrname(binary->module, raw->address);
    VEC_PUSH(frames, frame);
    return frames;
}

// nvcc gives each kernel a host function of the same name, which calls a generated stub.
static bool is_host_side_of(const char *stub, const char *function) {
    const char *name = strrchr(function, ':') ? strrchr(function, ':') + 1 : function;
    char *mangled = xformat("%zu%s", strlen(name), name);
    bool found = strstr(stub, mangled) || (strstr(stub, "__wrapper__") && ends_with(stub, name));
    free(mangled);
    return found;
}

static void name_frame(Frame *frame) {
    if (frame->file) frame->file = source_get(frame->file)->shown;
    if (!frame->function || frame->function[0] == '<') return; // Python's <module>
    // GCC names the pieces and clones of a function main.cold, f.constprop.0 and so on.
    size_t length = frame->module ? strcspn(frame->function, ".@") : strlen(frame->function);
    char *symbol = xformat("%.*s", (int)length, frame->function);
    frame->signature = demangled(symbol);
    frame->function = short_name(symbol);
    free(symbol);
}

static Frames host_frames(const Frames *raw_frames) {
    Frames frames = {0};
    const char *stub = NULL;
    VEC_EACH (raw, raw_frames) {
        if (!*raw->module) continue;
        if (starts_with(file_name(raw->module), "libwarpgrind")) continue;
        VEC_EACH (found, frames_at(raw)) {
            Frame frame = *found;
            name_frame(&frame);
            const char *function = frame.function ? frame.function : "";
            if (strstr(function, "__device_stub_")) {
                stub = function;
                frames.count = 0;
                continue;
            }
            if (!stub || !is_host_side_of(stub, function)) VEC_PUSH(&frames, frame);
            stub = NULL;
            if (same_text(function, "main")) return frames;
        }
    }
    return frames;
}

void stack_resolve(Location *location) {
    if (location->frames.count && location->frames.items[0].module) {
        Frames frames = host_frames(&location->frames);
        VEC_FREE(&location->frames);
        location->frames = frames;
    } else {
        VEC_EACH (frame, &location->frames) name_frame(frame);
    }
    // The innermost of the user's frames, with a line if any has one; else the library's entry.
    int best = 0;
    for (size_t i = 0; i < location->frames.count; i++) {
        const Frame *frame = &location->frames.items[i];
        int merit = frame_is_library(frame) ? 0 : frame->line ? 2 : 1;
        if (merit > best || (!best && !frame->module)) location->lead = i;
        best = MAX(best, merit);
    }
}
