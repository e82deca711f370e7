#include "engine/cpu/debug/inspect.h"

#include "base/text.h"
#include "check/init/history.h"
#include "code/ir/points.h"
#include "engine/cpu/debug/describe.h"
#include "engine/cpu/debug/passes.h"
#include "engine/cpu/debug/spots.h"
#include "finding/stack.h"

enum { REGISTER_BYTES = 8 };

// Lanes of a warp that are in one place, whether they run, wait or have exited.
typedef struct LaneParty {
    u32 lanes;
    LaneState state;
    const CallContext *context;
    u32 instruction;
} LaneParty;

typedef struct WarpParties {
    const Warp *warp;
    u32 count;
    LaneParty all[WARP_SIZE + 1];
} WarpParties;

// In the middle of a round the list may still have clusters that have ended, and others twice.
static void list_blocks(const Run *run, Packet *reply) {
    Map seen = {0};
    VEC_EACH (cluster, &run->workers->live) {
        if (!(*cluster)->live_blocks || map_get(&seen, (*cluster)->index)) continue;
        map_put(&seen, (*cluster)->index, *cluster);
        for (u32 rank = 0; rank < run->cluster_size; rank++)
            packet_add_number(reply, (*cluster)->blocks[rank].index);
    }
    map_free(&seen);
}

static const Warp *find_warp(const Run *run, ThreadId who) {
    if (who.thread >= run->threads) return NULL;
    VEC_EACH (cluster, &run->workers->live)
        for (u32 rank = 0; (*cluster)->live_blocks && rank < run->cluster_size; rank++)
            if ((*cluster)->blocks[rank].index == who.block)
                return &(*cluster)->blocks[rank].warps[who.thread / WARP_SIZE];
    return NULL;
}

static LaneParty party_of(const Group *group) {
    static const LaneState states[] = {[GROUP_READY] = LANES_READY,
                                       [GROUP_YIELDED] = LANES_YIELDED,
                                       [GROUP_AT_COLLECTIVE] = LANES_AT_COLLECTIVE,
                                       [GROUP_AT_BARRIER] = LANES_AT_BARRIER,
                                       [GROUP_AT_CLUSTER] = LANES_AT_CLUSTER};
    // A jump that was added between two blocks belongs to no instruction.
    const Insn *pc = group->pc->op == OP_BRANCH ? group->pc->detail : group->pc;
    u32 instruction = pc->ptx_index;
    bool unstarted = !instruction && !group->context->parent && group->state == GROUP_READY;
    return (LaneParty){group->lanes, unstarted ? LANES_UNSTARTED : states[group->state],
                       group->context, instruction};
}

static WarpParties parties_of(const Standpoint *now, ThreadId who) {
    WarpParties parties = {.warp = find_warp(now->run, who)};
    const Warp *warp = parties.warp;
    if (!warp) return parties;
    if (warp == now->warp)
        parties.all[parties.count++] =
            (LaneParty){warp->lanes.active, LANES_RUNNING, warp->context, now->point->ptx_index};
    for (u32 i = 0; i < warp->group_count; i++)
        parties.all[parties.count++] = party_of(&warp->groups[i]);
    const CallContext *root = now->run->prepared->root;
    u32 exited = warp->order->members & ~warp->order->live;
    u32 count = ptx_body(root->code->function, &(Error){0})->instruction_count;
    if (exited)
        parties.all[parties.count++] = (LaneParty){exited, LANES_EXITED, root, MAX(count, 1) - 1};
    return parties;
}

static const LaneParty *party_with(const WarpParties *parties, u32 lane) {
    for (u32 i = 0; i < parties->count; i++)
        if (parties->all[i].lanes >> lane & 1) return &parties->all[i];
    return NULL;
}

static void list_groups(const WarpParties *parties, Packet *reply) {
    for (const LaneParty *party = parties->all; party < parties->all + parties->count; party++) {
        WireGroup group = {party->lanes, party->state, parties->warp->barrier,
                           parties->warp->barrier_threads, party->context->depth + 1};
        PACKET_ADD(reply, group);
        u32 instruction = party->instruction;
        for (const CallContext *context = party->context; context; context = context->parent) {
            WireFrame frame = {(uintptr_t)context->code->function, (uintptr_t)context, instruction};
            PACKET_ADD(reply, frame);
            if (context->call) instruction = context->call->ptx_index;
        }
    }
}

// As passes_age, but the instruction that the lane is about to run is younger than all others.
static u32 age_of(const WarpParties *parties, const CallContext *context, u32 lane, u32 instruction,
                  bool counts_next) {
    const LaneParty *party = party_with(parties, lane);
    if (!party) return NEVER_PASSED;
    if (party->context == context && counts_next && party->instruction == instruction) return 0;
    if (party->context == context && !party->instruction) return NEVER_PASSED;
    u32 age = passes_age(parties->warp, context->depth, lane, instruction);
    return age + (age != NEVER_PASSED);
}

static void read_word(const Warp *warp, const CallContext *context, Operand operand, u32 lane,
                      WireByte bytes[4]) {
    const WarpStack *stack = &warp->stack;
    u32 slot = context->base + operand_slot(operand);
    bool in_frame = operand_bank(operand) == BANK_FRAME,
         marked = in_frame && stack->undefined[slot] >> lane & 1;
    u32 word = !in_frame                       ? lanes_source(&warp->lanes, operand)[lane]
               : operand_is_predicate(operand) ? stack->predicates[slot] >> lane & 1
                                               : stack->slots[slot][lane];
    for (u32 i = 0; i < 4; i++)
        bytes[i] =
            wire_byte((u8)(word >> 8 * i), marked ? (u8)(stack->bits[slot][lane] >> 8 * i) : 0,
                      marked ? stack->origins[slot][lane] : 0);
}

static void read_register(const WarpParties *parties, const CallContext *context, const char *name,
                          Packet *reply) {
    const Code *code = context->code;
    u32 number = 0, slot = describe_register(code, name, &number), assigned = 0;
    if (!slot || context_top(context) > parties->warp->stack.capacity) return;
    for (const Insn *insn = code->insns; insn < code->insns + code->insn_count; insn++)
        FOR_EACH_LANE (lane, insn_assigns(insn, slot) ? ~assigned : 0)
            assigned |=
                (u32)(age_of(parties, context, lane, insn->ptx_index, false) != NEVER_PASSED)
                << lane;
    PtxType type = ptx_body(code->function, &(Error){0})->registers[number];
    Operand low = operand_at(BANK_FRAME, slot) | (type == PTX_PRED ? OPERAND_PREDICATE : 0);
    WireByte bytes[WARP_SIZE][REGISTER_BYTES] = {0};
    FOR_EACH_LANE (lane, assigned) {
        read_word(parties->warp, context, low, lane, bytes[lane]);
        if (ptx_type_bits(type) > 32)
            read_word(parties->warp, context, low + SLOT_BYTES, lane, bytes[lane] + 4);
    }
    FOR_EACH_LANE (lane, ~assigned)
        for (u32 i = 0; i < REGISTER_BYTES; i++) bytes[lane][i] = wire_byte(0, UINT8_MAX, 0);
    PACKET_ADD(reply, bytes);
}

static void find_latest(const WarpParties *parties, const CallContext *context,
                        Unpacker instructions, Packet *reply) {
    FOR_ALL_LANES (lane) {
        u64 latest = ANY_INDEX, least = NEVER_PASSED - 1;
        Unpacker rest = instructions;
        for (u64 i = 0; rest.at < rest.end; i++) {
            u32 age = age_of(parties, context, lane, (u32)unpack_number(&rest), true);
            if (age <= least) latest = i, least = age;
        }
        packet_add_number(reply, latest);
    }
}

static void read_result(const Standpoint *now, u32 lane, Packet *reply) {
    const Insn *insn = now->point + 1;
    if (insn->op != OP_RETURN) return;
    WireByte *bytes = xalloc((insn->source_count + 1U) * sizeof(WireByte[4]));
    for (u32 i = 0; i < insn->source_count; i++)
        read_word(now->warp, now->warp->context, sources_of(insn)[i], lane, bytes + 4 * i);
    packet_add(reply, bytes, insn->source_count * sizeof(WireByte[4]));
    free(bytes);
}

static const PtxVariable *variable_named(const PtxVariable *const *variables, u32 count,
                                         const char *name) {
    for (u32 i = 0; i < count; i++)
        if (same_text(variables[i]->name, name)) return variables[i];
    return NULL;
}

static const PtxVariable *variable_seen_by(const PtxFunction *function, const char *name) {
    const PtxBody *body = ptx_body(function, &(Error){0});
    return variable_named(body->variables, body->variable_count, name)
               ?: variable_named(function->module->variables, function->module->variable_count,
                                 name);
}

static Range extent_at(u64 address, u64 size) { return (Range){address, address + size}; }

static Range find_shared(const Warp *warp, const PtxVariable *variable) {
    const Kernel *kernel = warp->run->launch->kernel;
    const SharedWindow *dynamic = &warp->run->windows[SHARED_TAG_DYNAMIC];
    for (u32 i = 0; i < kernel->shared_count; i++)
        if (kernel->shared[i].variable == variable)
            return extent_at(spot_generic_shared(warp, shared_tag_of(i) << SHARED_OFFSET_BITS |
                                                           kernel->shared[i].offset),
                             variable->size);
    return variable->size ? (Range){0}
                          : extent_at(spot_generic_shared(warp, dynamic->low), dynamic->size);
}

static Range find_symbol(const Warp *warp, const CallContext *context, const char *name) {
    const Kernel *kernel = warp->run->launch->kernel;
    const FrameMap *map = context->code->frame_map;
    for (u32 i = 0; map && i < map->variable_count; i++)
        if (same_text(map->variables[i].name, name))
            return extent_at((u64)(WINDOW_LOCAL | context->first_object) << 32 |
                                 (WINDOW_MIDDLE + map->variables[i].offset),
                             map->variables[i].size);
    for (u32 i = 0; i < kernel->function->param_count; i++)
        if (same_text(kernel->function->params[i]->name, name))
            return extent_at((u64)WINDOW_PARAM << 32 | (WINDOW_MIDDLE + kernel->param_offsets[i]),
                             kernel->function->params[i]->size);
    const PtxVariable *variable = variable_seen_by(context->code->function, name);
    for (u32 i = 0; !variable && i < kernel->reachable_count; i++)
        variable = variable_seen_by(kernel->reachable[i], name);
    if (!variable || variable->space >= PTX_LOCAL) return (Range){0};
    variable = module_resolve_variable(kernel->module, variable);
    if (variable->space == PTX_SHARED) return find_shared(warp, variable);
    return extent_at(module_variable_address(kernel->module, variable), variable->size);
}

static void read_memory(const Viewer *viewer, u64 address, u64 size, Packet *reply) {
    MemorySpot spot = spot_of(viewer, address);
    WireByte *bytes = xalloc((size + 1) * sizeof *bytes);
    for (u64 i = 0; i < size; i++) bytes[i] = spot_read(viewer, address + i);
    PACKET_ADD(reply, spot);
    packet_add(reply, bytes, size * sizeof *bytes);
    free(bytes);
}

static void add_frame(Packet *reply, const HostFrame *native, const Place *place) {
    packet_add_text(reply, native->module);
    packet_add_text(reply, place->file);
    packet_add_text(reply, place->function);
    packet_add_number(reply, native->address);
    packet_add_number(reply, place->line);
}

static void add_occasion(Packet *reply, Occasion occasion) {
    const Place *place = occasion.place ?: stack_script(occasion.stack);
    u32 count = 0;
    const HostFrame *frames = stack_frames(occasion.stack, &count);
    u64 total = count;
    for (const Place *each = place; each; each = each->caller) total++;
    packet_add_text(reply, occasion.call);
    packet_add_number(reply, total);
    for (; place; place = place->caller) add_frame(reply, &(HostFrame){0}, place);
    for (u32 i = 0; i < count; i++) add_frame(reply, &frames[i], &(Place){0});
}

static void describe_buffer(u64 address, Packet *reply) {
    const Allocation *allocation = address < MEMORY_ENGINE_WINDOWS ? memory_near(address) : NULL;
    if (!allocation) return;
    History history = history_of(allocation);
    WireBuffer buffer = {allocation->base, allocation->size, history.fills, history.filled.begin,
                         history.filled.end};
    PACKET_ADD(reply, buffer);
    add_occasion(reply, allocation->allocated);
    add_occasion(reply, history.fill);
}

void inspect(const Standpoint *now, const WireRequest *request, Unpacker rest, Packet *reply) {
    if (request->ask == ASK_BLOCKS) return list_blocks(now->run, reply);
    if (request->ask == ASK_BUFFER) return describe_buffer(request->subject, reply);
    WarpParties parties = parties_of(now, request->who);
    u32 lane = request->who.thread % WARP_SIZE;
    const LaneParty *own = party_with(&parties, lane);
    if (!own) return;
    Range extent;
    switch (request->ask) {
    case ASK_WARP: list_groups(&parties, reply); break;
    case ASK_REGISTER:
        read_register(&parties, subject_of(request), unpack_text(&rest), reply);
        break;
    case ASK_LATEST: find_latest(&parties, subject_of(request), rest, reply); break;
    case ASK_RESULT:
        if (own->state == LANES_RUNNING) read_result(now, lane, reply);
        break;
    case ASK_SYMBOL:
        extent = find_symbol(parties.warp, subject_of(request), unpack_text(&rest));
        packet_add_number(reply, extent.begin);
        packet_add_number(reply, extent.end - extent.begin);
        break;
    default:
        read_memory(&(Viewer){parties.warp, own->context, lane}, request->subject, request->number,
                    reply);
    }
}
