#include "tool/report/stacks.h"

#include "base/map.h"
#include "tool/report/binary.h"
#include "tool/report/source.h"
#include "tool/report/warp_frames.h"
#include "tool/report/words.h"

#include <dwarf.h>
#include <string.h>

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
        inlined.function = binary_text(scope, DW_AT_linkage_name) ?: binary_text(scope, DW_AT_name);
        VEC_PUSH(frames, inlined);
        frame->file = binary_whole_path(
            unit, dwarf_filesrc(files, binary_number(scope, DW_AT_call_file), NULL, NULL));
        frame->line = binary_number(scope, DW_AT_call_line);
    }
    free(innermost);
    free(scopes);
}

// Columns are left out: the host compiler counts them in text that nvcc has rewritten.
static const Frames *frames_at(const Frame *raw) {
    static Map frames_by_place;
    Dwfl_Module *module = binary_open(raw->module);
    u64 key = hash_mix(hash_text(raw->module), raw->address);
    Frames *frames = map_get(&frames_by_place, key);
    if (frames) return frames;
    map_put(&frames_by_place, key, frames = xalloc(sizeof *frames));
    Frame frame = *raw;
    Dwarf_Addr bias = 0;
    bool is_system = frame_is_library(&(Frame){.module = raw->module, .function = ""});
    Dwarf_Die *unit = module && !is_system ? binary_unit_at(module, raw->address, &bias) : NULL;
    Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, raw->address - bias) : NULL;
    if (line) {
        int number = 0;
        dwarf_lineno(line, &number);
        frame.line = (u32)number;
        frame.file = binary_whole_path(unit, dwarf_linesrc(line, NULL, NULL));
        add_inlined(frames, &frame, unit, raw->address - bias);
    }
    if (module) frame.function = dwfl_module_addrname(module, raw->address);
    VEC_PUSH(frames, frame);
    return frames;
}

// nvcc gives each kernel a host function of the same name, which calls a generated stub.
static bool is_host_side_of(const char *stub, const char *function) {
    const char *name = unqualified(function);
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
        warp_tidy_frames(&location->frames);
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
