#include "tool/debug/threads.h"

#include "tool/report/words.h"

#include <ctype.h>
#include <inttypes.h>

enum { MOST_RANGES = 8 };

const u64 *threads_blocks(Machine *machine, size_t *count) {
    Unpacker answer = machine_ask(machine, (WireRequest){.ask = ASK_BLOCKS}, NULL, 0);
    *count = (size_t)(answer.end - answer.at) / sizeof(u64);
    return UNPACK(&answer, u64, *count);
}

static LaneGroup read_group(Machine *machine, const WireGroup *wire, const WireFrame *calls) {
    VEC(StackFrame) frames = {0};
    for (u32 i = 0; i < wire->frame_count; i++) {
        CodeFrames inlined;
        DeviceFunction *function = code_function(machine, calls[i].function);
        code_frames(machine, function, (u32)calls[i].instruction, &inlined);
        for (u32 j = inlined.count; j-- > 0;)
            VEC_PUSH(&frames, (StackFrame){function, calls[i].context, (u32)calls[i].instruction,
                                           wire->frame_count - 1 - i, j, inlined.all[j]});
    }
    LaneGroup group = {*wire,
                       arena_copy(&machine->arena, frames.items, frames.count * sizeof(StackFrame)),
                       (u32)frames.count};
    VEC_FREE(&frames);
    return group;
}

LaneGroups threads_of_warp(Machine *machine, ThreadId who) {
    who = warp_leader(who);
    u64 key = hash_mix(hash_mix(hash_text("groups"), who.block), who.thread);
    LaneGroups *known = map_get(&machine->answers, key);
    if (known) return *known;
    Unpacker answer = machine_ask(machine, (WireRequest){ASK_WARP, .who = who}, NULL, 0);
    LaneGroup *all = ARENA_NEW(&machine->arena, LaneGroup, WARP_LANES);
    LaneGroups groups = {all, 0};
    for (const WireGroup *wire;
         groups.count < WARP_LANES && (wire = UNPACK(&answer, WireGroup, 1));) {
        const WireFrame *calls = UNPACK(&answer, WireFrame, wire->frame_count);
        if (calls && wire->frame_count && wire->lanes)
            all[groups.count++] = read_group(machine, wire, calls);
    }
    map_put(&machine->answers, key, arena_copy(&machine->arena, &groups, sizeof groups));
    return groups;
}

const LaneGroup *threads_group(Machine *machine, ThreadId who) {
    LaneGroups groups = threads_of_warp(machine, who);
    for (u32 i = 0; i < groups.count; i++)
        if (groups.all[i].wire.lanes >> who.thread % WARP_LANES & 1) return &groups.all[i];
    return NULL;
}

u32 threads_user_frame(const LaneGroup *group) {
    for (u32 i = 0; i < group->frame_count; i++)
        if (!code_is_library(&group->frames[i].code)) return i;
    return 0;
}

const char *threads_state(const LaneGroup *group) {
    switch (group->wire.state) {
    case LANES_RUNNING: return "running";
    case LANES_UNSTARTED: return "not started";
    case LANES_YIELDED: return "looping";
    case LANES_AT_COLLECTIVE: return "waiting for other lanes";
    case LANES_AT_BARRIER: return "waiting at a barrier";
    case LANES_AT_CLUSTER: return "waiting for the cluster";
    case LANES_EXITED: return "exited";
    default: return "ready";
    }
}

Coordinates coordinates_of(u64 index, const u32 shape[3]) {
    Coordinates at = {.given = true};
    for (u32 axis = 0; axis < 3; index /= MAX(shape[axis], 1), axis++)
        at.axes[axis] = (u32)(index % MAX(shape[axis], 1));
    return at;
}

u64 coordinates_index(Coordinates at, const u32 shape[3]) {
    u64 index = 0;
    for (u32 axis = 3; axis-- > 0;) {
        if (at.axes[axis] >= shape[axis]) return ANY_INDEX;
        index = index * shape[axis] + at.axes[axis];
    }
    return index;
}

bool coordinates_read(const char **text, Coordinates *at) {
    const char *rest = *text + strspn(*text, " ");
    bool enclosed = *rest == '(';
    *at = (Coordinates){.given = true};
    for (u32 axis = 0; axis < 3 && (!axis || *rest == ','); axis++) {
        rest += axis || enclosed;
        rest += strspn(rest, " ");
        char *end = NULL;
        u64 number = strtoull(rest, &end, 10);
        if (!isdigit((u8)*rest) || number > UINT32_MAX) return false;
        at->axes[axis] = (u32)number;
        rest = end + strspn(end, " ");
    }
    if (enclosed && *rest++ != ')') return false;
    *text = rest + strspn(rest, " ");
    return true;
}

char *index_text(u64 index, const u32 shape[3]) {
    Coordinates at = coordinates_of(index, shape);
    if (shape[2] > 1) return xformat("(%u,%u,%u)", at.axes[0], at.axes[1], at.axes[2]);
    return shape[1] > 1 ? xformat("(%u,%u)", at.axes[0], at.axes[1]) : xformat("%u", at.axes[0]);
}

char *thread_text(const WireLaunch *launch, ThreadId who) {
    return xformat("thread %s of block %s", index_text(who.thread, launch->block),
                   index_text(who.block, launch->grid));
}

char *thread_list_text(const WireLaunch *launch, const u64 *threads, size_t count) {
    Writer text;
    FILE *out = writer_open(&text);
    fputs(count == 1 ? "thread " : "threads ", out);
    for (size_t first = 0, last = 0, ranges = 0; first < count; first = last + 1) {
        for (last = first; last + 1 < count && threads[last + 1] == threads[last] + 1;) last++;
        if (ranges++ == MOST_RANGES) {
            fprintf(out, " and %zu more", count - first);
            break;
        }
        fprintf(out, "%s%s", first ? ", " : "", index_text(threads[first], launch->block));
        if (last > first) fprintf(out, "-%s", index_text(threads[last], launch->block));
    }
    return writer_close(&text);
}
