#include "engine/cpu/debug/describe.h"

#include "code/decode/definitions.h"
#include "code/ir/points.h"

#include <string.h>

// A counted list whose items are added when they are first named, and numbered from 1.
typedef struct WireList {
    Packet items;
    u32 count;
    Map numbers; // by the address of what an item stands for
} WireList;

typedef struct KernelLists {
    WireList texts, places, symbols, functions;
} KernelLists;

static u32 number_in(const WireList *list, const void *thing) {
    return (u32)(uintptr_t)map_get(&list->numbers, (uintptr_t)thing);
}

static u32 enter_in(WireList *list, const void *thing) {
    map_put(&list->numbers, (uintptr_t)thing, memory_pointer(++list->count));
    return list->count;
}

static void send_list(WireList *list, Packet *reply) {
    packet_add_number(reply, list->count);
    packet_add(reply, list->items.items, list->items.count);
    VEC_FREE(&list->items);
    map_free(&list->numbers);
}

static u32 text_number(KernelLists *lists, const char *text) {
    if (!text || number_in(&lists->texts, text)) return number_in(&lists->texts, text);
    packet_add_text(&lists->texts.items, text);
    return enter_in(&lists->texts, text);
}

static u32 place_number(KernelLists *lists, const Place *place) {
    if (!place || number_in(&lists->places, place)) return number_in(&lists->places, place);
    WirePlace wire = {text_number(lists, place->file), text_number(lists, place->function),
                      place->line, place_number(lists, place->caller)};
    PACKET_ADD(&lists->places.items, wire);
    return enter_in(&lists->places, place);
}

static void add_symbol(KernelLists *lists, const PtxVariable *variable) {
    if (number_in(&lists->symbols, variable) || variable->opaque || variable->space == PTX_LOCAL)
        return;
    WireSymbol wire = {text_number(lists, variable->name),
                       variable->space == PTX_PARAM    ? SPACE_PARAM
                       : variable->space == PTX_SHARED ? SPACE_SHARED
                                                       : SPACE_GLOBAL};
    PACKET_ADD(&lists->symbols.items, wire);
    enter_in(&lists->symbols, variable);
}

static void add_used_symbols(KernelLists *lists, const PtxOperand *operands, u32 count) {
    for (const PtxOperand *operand = operands; operand < operands + count; operand++) {
        const PtxOperand *named = operand->kind == PTX_OPERAND_ADDRESS ? operand->items : operand;
        if (named->kind == PTX_OPERAND_VARIABLE && named->variable->space < PTX_LOCAL)
            add_symbol(lists, named->variable);
    }
}

static const PtxBody *body_of(const PtxFunction *function) {
    return ptx_body(function, &(Error){0});
}

static void add_function(KernelLists *lists, const PtxFunction *function) {
    const PtxBody *body = body_of(function);
    u32 count = body->instruction_count;
    Arena scratch = {0};
    const bool *targets = find_branch_targets(body, &scratch);
    WireInstruction *instructions = ARENA_NEW(&scratch, WireInstruction, count + 1);
    for (u32 i = 0; i < count; i++) {
        const PtxInstruction *instruction = &body->instructions[i];
        instructions[i] =
            (WireInstruction){place_number(lists, instruction->place), instruction->ptx_line,
                              !i || targets[i] || decode(instruction - 1)->opcode == OPCODE_BRA,
                              decode(instruction)->opcode == OPCODE_RET};
        add_used_symbols(lists, instruction->operands, instruction->operand_count);
    }
    WireFunction wire = {
        (uintptr_t)function, function->module->debug ? (uintptr_t)function->module : 0,
        text_number(lists, function->name), text_number(lists, debug_first_label(function)), count};
    PACKET_ADD(&lists->functions.items, wire);
    packet_add(&lists->functions.items, instructions, count * sizeof *instructions);
    lists->functions.count++;
    arena_free(&scratch);
}

static void describe_kernel(const Kernel *kernel, Packet *reply) {
    KernelLists lists = {0};
    for (u32 i = 0; i < kernel->function->param_count; i++)
        add_symbol(&lists, kernel->function->params[i]);
    for (u32 i = 0; i < kernel->reachable_count; i++) add_function(&lists, kernel->reachable[i]);
    send_list(&lists.texts, reply);
    send_list(&lists.places, reply);
    send_list(&lists.symbols, reply);
    send_list(&lists.functions, reply);
}

static void send_texts(const Map *texts, Packet *reply) {
    packet_add_number(reply, texts->count);
    for (size_t i = 0; i < texts->capacity; i++) {
        if (!texts->entries[i].value) continue;
        packet_add_number(reply, texts->entries[i].key);
        packet_add_text(reply, texts->entries[i].value);
    }
}

static void describe_unit(const PtxModule *module, Packet *reply) {
    DebugSection sections[3];
    debug_assemble(module, sections);
    send_texts(debug_files(module), reply);
    for (DebugSection *section = sections; section < sections + COUNT_OF(sections); section++) {
        packet_add_number(reply, section->bytes.count);
        packet_add(reply, section->bytes.items, section->bytes.count);
        send_texts(&section->symbols, reply);
        debug_section_free(section);
    }
}

static void describe_instruction(const PtxBody *body, u64 index, Packet *reply) {
    if (index >= body->instruction_count) return;
    const char *start = body->instructions[index].text;
    char *text = xformat("%.*s", (int)strcspn(start, ";"), start);
    packet_add_text(reply, text);
    free(text);
}

u32 describe_register(const Code *code, const char *name, u32 *number) {
    return code->frame_map &&
                   debug_register_index(code->function, body_of(code->function), name, number)
               ? code->frame_map->first_slots[*number]
               : 0;
}

bool insn_assigns(const Insn *insn, u32 slot) {
    for (u32 i = 0; i < insn->result_count; i++)
        if (operand_slot(insn->arg[i]) == slot) return insn->op != OP_UNDEFINED;
    return false;
}

static void describe_definitions(const Code *code, const char *name, Packet *reply) {
    u32 number = 0, slot = describe_register(code, name, &number);
    if (!slot) return;
    packet_add_number(reply, number);
    for (const Insn *insn = code->insns; insn < code->insns + code->insn_count; insn++) {
        if (!insn_assigns(insn, slot)) continue;
        const PtxInstruction *instruction = &body_of(code->function)->instructions[insn->ptx_index];
        bool copies = decode(instruction)->opcode == OPCODE_MOV &&
                      instruction->operand_count == 2 &&
                      instruction->operands[1].kind == PTX_OPERAND_REG;
        WireDefinition wire = {insn->ptx_index,
                               copies ? instruction->operands[1].index : UINT32_MAX};
        PACKET_ADD(reply, wire);
    }
}

void describe(const Run *run, const WireRequest *request, Unpacker rest, Packet *reply) {
    const void *subject = subject_of(request);
    u32 index = 0;
    switch (request->ask) {
    case ASK_KERNEL: describe_kernel(run->launch->kernel, reply); break;
    case ASK_UNIT: describe_unit(subject, reply); break;
    case ASK_TEXT: describe_instruction(body_of(subject), request->number, reply); break;
    case ASK_LABEL:
        if (debug_label_index(subject, unpack_text(&rest), &index)) packet_add_number(reply, index);
        break;
    default:
        describe_definitions(program_code(run->prepared->program, subject), unpack_text(&rest),
                             reply);
    }
}
