#include "tool/debug/code.h"

#include "tool/report/source.h"
#include "tool/report/words.h"

#include <ctype.h>

enum { LONGEST_MANGLED = 100 }; // of a name that cannot be demangled, as it is shown

static const char *text_numbered(const Texts *texts, u32 number) {
    return number < texts->count ? texts->items[number] : NULL;
}

// A place's caller comes before it.
static void read_places(KernelCode *code, Unpacker *from, const Texts *texts) {
    u64 count = unpack_number(from);
    const WirePlace *places = UNPACK(from, WirePlace, count);
    VEC_RESERVE(&code->places, places ? count + 1 : 1);
    VEC_PUSH(&code->places, (Place){.function = "?"});
    for (const WirePlace *one = places; places && one < places + count; one++)
        VEC_PUSH(&code->places, (Place){text_numbered(texts, one->file),
                                        text_numbered(texts, one->function) ?: "?", one->line, 0,
                                        one->caller && one->caller < code->places.count
                                            ? &code->places.items[one->caller]
                                            : NULL});
}

static u32 body_start_of(const DeviceFunction *function) {
    for (u32 i = 0; function->unit_id && i < function->instruction_count; i++)
        if (function->instructions[i].place != function->instructions[0].place) return i;
    return 0;
}

static void read_functions(KernelCode *code, Unpacker *from, const Texts *texts) {
    unpack_number(from);
    for (const WireFunction *wire; (wire = UNPACK(from, WireFunction, 1));) {
        DeviceFunction function = {wire->id,
                                   wire->unit,
                                   text_numbered(texts, wire->name) ?: "?",
                                   text_numbered(texts, wire->first_label),
                                   UNPACK(from, WireInstruction, wire->instruction_count),
                                   wire->instruction_count,
                                   .kernel = code};
        if (!function.instructions) break;
        function.body_start = body_start_of(&function);
        VEC_PUSH(&code->functions, function);
    }
    if (!code->functions.count)
        VEC_PUSH(&code->functions, (DeviceFunction){.symbol = "?", .kernel = code});
    VEC_EACH (function, &code->functions) map_put(&code->by_id, function->id, function);
}

const KernelCode *code_of(Machine *machine) {
    static Map kernels;
    u64 key = hash_mix(machine->stretch->launch.epoch, machine->stretch->launch.kernel);
    KernelCode *code = map_get(&kernels, key);
    if (code) return code;
    code = xalloc(sizeof *code);
    Unpacker from = machine_ask_to_keep(machine, (WireRequest){.ask = ASK_KERNEL});
    if (from.at < from.end) map_put(&kernels, key, code);
    Texts texts = {0};
    VEC_PUSH(&texts, NULL);
    for (u64 count = unpack_number(&from); count && from.at < from.end; count--)
        VEC_PUSH(&texts, unpack_text(&from));
    read_places(code, &from, &texts);
    u64 count = unpack_number(&from);
    const WireSymbol *symbols = UNPACK(&from, WireSymbol, count);
    for (u64 i = 0; symbols && i < count; i++)
        VEC_PUSH(&code->symbols,
                 (KernelSymbol){text_numbered(&texts, symbols[i].name) ?: "?", symbols[i].space});
    read_functions(code, &from, &texts);
    VEC_FREE(&texts);
    return code;
}

DeviceFunction *code_function(Machine *machine, u64 id) {
    const KernelCode *code = code_of(machine);
    return map_get(&code->by_id, id) ?: code->functions.items;
}

const Place *code_place(const DeviceFunction *function, u32 instruction) {
    u32 number =
        instruction < function->instruction_count ? function->instructions[instruction].place : 0;
    return &function->kernel->places.items[number < function->kernel->places.count ? number : 0];
}

bool code_starts_line(const DeviceFunction *function, u32 instruction) {
    const Place *own = code_place(function, instruction),
                *before = code_place(function, instruction - 1);
    return instruction == function->body_start || own->line != before->line ||
           own->file != before->file;
}

DwarfUnit *code_unit(Machine *machine, const DeviceFunction *function) {
    return function->unit_id ? dwarf_unit(machine, function->unit_id) : NULL;
}

const SourceScope *code_scope(Machine *machine, DeviceFunction *function) {
    if (!function->scope_is_read && function->unit_id)
        function->scope = dwarf_function(code_unit(machine, function), machine, function->id,
                                         function->first_label, function->instruction_count);
    function->scope_is_read = true;
    return function->scope;
}

static const SourceScope *child_with(const SourceScope *scope, u32 instruction) {
    VEC_EACH (child, &scope->children)
        if ((*child)->begin <= instruction && instruction < (*child)->end) return *child;
    return NULL;
}

static void frames_from_scopes(const SourceScope *scope, u32 instruction, CodeFrames *frames) {
    CodeFrame *frame = frames->all;
    for (frame->scope = scope; (scope = child_with(scope, instruction)); frame->scope = scope) {
        if (scope->is_block) continue;
        if (frames->count == MOST_INLINING) return;
        frames->all[frames->count++] =
            (CodeFrame){scope->symbol, frame->file, frame->line, scope, scope};
        frame->file = scope->call_file;
        frame->line = scope->call_line;
        frame++;
    }
}

static void frames_from_places(const Place *place, CodeFrames *frames) {
    if (place->caller)
        frames_from_places(place->caller, frames);
    else
        frames->count = 0;
    frames->count = MIN(frames->count + 1, (u32)MOST_INLINING);
    frames->all[frames->count - 1] =
        (CodeFrame){place->function, place->file, place->line, place->caller, NULL};
}

void code_frames(Machine *machine, DeviceFunction *function, u32 instruction, CodeFrames *frames) {
    const Place *place = code_place(function, instruction);
    const SourceScope *scope = code_scope(machine, function);
    frames->count = 1;
    frames->all[0] = (CodeFrame){function->symbol, place->file, place->line, NULL, NULL};
    if (scope)
        frames_from_scopes(scope, instruction, frames);
    else if (place->file)
        frames_from_places(place, frames);
}

const char *code_ptx(Machine *machine, const DeviceFunction *function, u32 instruction) {
    Unpacker answer = machine_ask(
        machine, (WireRequest){ASK_TEXT, .subject = function->id, .number = instruction}, NULL, 0);
    const char *from = unpack_text(&answer);
    char *text = arena_alloc(&machine->arena, strlen(from) + 1), *to = text;
    for (; *from; from++)
        if (!isspace((u8)*from) || !isspace((u8)from[1])) *to++ = isspace((u8)*from) ? ' ' : *from;
    return text;
}

const char *code_name(const char *symbol) {
    static Map names;
    char *name = map_get(&names, hash_text(symbol));
    if (name) return name;
    map_put(&names, hash_text(symbol), name = short_name(symbol));
    if (starts_with(name, "_Z") && strlen(name) > LONGEST_MANGLED)
        memcpy(name + LONGEST_MANGLED - 3, "...", sizeof "...");
    return name;
}

bool code_is_library(const CodeFrame *frame) {
    return frame_is_library(&(Frame){.file = frame->file, .function = code_name(frame->symbol)});
}
