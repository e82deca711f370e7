// The commands that choose and list threads and frames.
#include "tool/debug/commands.h"

#include "tool/debug/show.h"
#include "tool/debug/stepping.h"
#include "tool/report/words.h"

#include <inttypes.h>

enum { MOST_LISTED_BLOCKS = 8, MOST_LISTED_FRAMES = 100 };

static bool index_of(Console *console, Coordinates at, const u32 shape[3], const char *what,
                     u64 *index) {
    if (at.given) *index = coordinates_index(at, shape);
    if (*index == ANY_INDEX)
        console_say(console, "There is no such %s: they go up to %s.", what,
                    index_text(volume(shape) - 1, shape));
    return *index != ANY_INDEX;
}

static void switch_to(Console *console, ThreadId who) {
    console->shown.launch = 0;
    show_stop(console, stepping_switch(console->session, who));
}

// cuda-gdb's `cuda block 1 thread 2`, which `thread` and `block` are short for.
static void cuda(Console *console, const char *rest) {
    Viewpoint view;
    Coordinates block = {0}, thread = {0};
    Error error = {"Say \"block B\", \"thread T\" or both."};
    if (!console_view(console, &view)) return;
    if (is_one_of(rest, strlen(rest), "thread block kernel") || !*rest)
        return show_position(console, true);
    if (!take_coordinates(&rest, &block, &thread, &error) || *rest)
        return console_say(console, "%s", error.text);
    const WireLaunch *launch = &view.machine->stretch->launch;
    if (index_of(console, block, launch->grid, "block", &view.who.block) &&
        index_of(console, thread, launch->block, "thread", &view.who.thread))
        switch_to(console, view.who);
}

static void thread(Console *console, const char *rest) {
    cuda(console, *rest ? xformat("thread %s", rest) : rest);
}
static void block(Console *console, const char *rest) {
    cuda(console, *rest ? xformat("block %s", rest) : rest);
}

static void show_frame(Console *console, Viewpoint view, const LaneGroup *group, u32 index) {
    view.frame = &group->frames[index];
    fprintf(console->out, "#%-2u ", index);
    show_call(console, &view);
}

static void backtrace(Console *console, const char *rest) {
    Viewpoint view;
    u64 most = 0;
    if (!console_number(console, rest, MOST_LISTED_FRAMES, &most) || !console_view(console, &view))
        return;
    const LaneGroup *group = session_group(console->session);
    for (u32 i = 0; i < MIN(group->frame_count, most); i++) show_frame(console, view, group, i);
    if (group->frame_count > most)
        console_say(console, "(%s follow; \"backtrace %u\" shows all)",
                    counted(group->frame_count - most, "more frame"), group->frame_count);
}

// `direction` is 1 for up, -1 for down, and 0 for a frame's own number.
static void select_by(Console *console, const char *rest, i64 direction) {
    DebugSession *session = console->session;
    Viewpoint view;
    u64 number = 0;
    if (!console_number(console, rest, direction ? 1 : session->frame, &number) ||
        !console_view(console, &view))
        return;
    const LaneGroup *group = session_group(session);
    i64 count = (i64)MIN(number, UINT32_MAX),
        wanted = direction ? session->frame + direction * count : count;
    u32 chosen = (u32)MIN(MAX(wanted, 0), group->frame_count - 1);
    if (chosen != wanted && (!direction || chosen == session->frame))
        return console_say(console, "There is no frame %s.",
                           !direction      ? rest
                           : direction > 0 ? "above this one"
                                           : "below this one");
    view.frame = &group->frames[session->frame = chosen];
    show_frame(console, view, group, chosen);
    show_line(console, &view);
}

static void frame(Console *console, const char *rest) { select_by(console, rest, 0); }
static void up(Console *console, const char *rest) { select_by(console, rest, 1); }
static void down(Console *console, const char *rest) { select_by(console, rest, -1); }

// The threads of a block that are doing one thing in one place.
typedef struct ThreadCrowd {
    const LaneGroup *example;
    u64 key;
    VEC(u64) threads;
} ThreadCrowd;

typedef VEC(ThreadCrowd) ThreadCrowds;

static u64 key_of(const LaneGroup *group) {
    u64 key = hash_mix(group->wire.state,
                       group->wire.state == LANES_AT_BARRIER ? group->wire.barrier : 0);
    for (u32 i = 0; i < group->frame_count; i++)
        key = hash_mix(hash_mix(key, group->frames[i].function->id),
                       group->frames[i].code.line ?: group->frames[i].instruction);
    return key;
}

static ThreadCrowds gather(Machine *machine, u64 block_index) {
    ThreadCrowds all = {0};
    for (ThreadId who = {block_index, 0}; who.thread < volume(machine->stretch->launch.block);
         who.thread++) {
        const LaneGroup *group = threads_group(machine, who);
        if (!group) break;
        u64 key = key_of(group);
        size_t at = 0;
        while (at < all.count && all.items[at].key != key) at++;
        if (at == all.count) VEC_PUSH(&all, (ThreadCrowd){group, .key = key});
        VEC_PUSH(&all.items[at].threads, who.thread);
    }
    return all;
}

static void crowds_free(ThreadCrowds *all) {
    VEC_EACH (one, all) VEC_FREE(&one->threads);
    VEC_FREE(all);
}

static void show_crowd(Console *console, const WireLaunch *launch, const ThreadCrowd *one,
                       bool has_focus) {
    const LaneGroup *group = one->example;
    const StackFrame *at = &group->frames[threads_user_frame(group)];
    fprintf(console->out, "%c %s: %s", has_focus ? '*' : ' ',
            thread_list_text(launch, one->threads.items, one->threads.count), threads_state(group));
    if (group->wire.state == LANES_AT_BARRIER &&
        (group->wire.barrier || group->wire.barrier_threads))
        fprintf(console->out, " (number %u, for %s)", group->wire.barrier,
                group->wire.barrier_threads ? counted(group->wire.barrier_threads, "thread")
                                            : "the block");
    if (group->wire.state != LANES_EXITED && group->wire.state != LANES_UNSTARTED)
        fprintf(console->out, ", in %s at %s", code_name(at->code.symbol), frame_place_text(at));
    fputc('\n', console->out);
}

static bool waits(const ThreadCrowd *one) {
    return one->example->wire.state >= LANES_YIELDED && one->example->wire.state < LANES_EXITED;
}

// With `only_waiting`, it shows nothing and returns false if no thread waits.
static bool show_block(Console *console, const Viewpoint *view, u64 index, bool only_waiting) {
    const WireLaunch *launch = &view->machine->stretch->launch;
    ThreadCrowds all = gather(view->machine, index);
    bool wanted = !only_waiting;
    VEC_EACH (one, &all) wanted |= waits(one);
    if (wanted) console_say(console, "Block %s:", index_text(index, launch->grid));
    const LaneGroup *focus = index == view->who.block ? session_group(console->session) : NULL;
    for (int pass = 0; pass < 2 && wanted; pass++)
        VEC_EACH (one, &all)
            if ((only_waiting && !waits(one)) == pass)
                show_crowd(console, launch, one, focus && key_of(focus) == one->key);
    crowds_free(&all);
    return wanted;
}

static void show_blocks(Console *console, bool only_waiting) {
    Viewpoint view;
    if (!console_view(console, &view)) return;
    size_t count = 0, shown = show_block(console, &view, view.who.block, only_waiting), others = 0;
    const u64 *blocks = threads_blocks(view.machine, &count);
    for (size_t i = 0; i < count; i++) {
        if (blocks[i] == view.who.block) continue;
        if (shown < MOST_LISTED_BLOCKS)
            shown += show_block(console, &view, blocks[i], only_waiting);
        else
            others++;
    }
    if (!shown) console_say(console, "No thread is waiting.");
    if (others) console_say(console, "%s more have begun.", grouped(others));
}

static void info_threads(Console *console, const char *rest) {
    (void)rest, show_blocks(console, false);
}
static void info_barriers(Console *console, const char *rest) {
    (void)rest, show_blocks(console, true);
}

static void info_launches(Console *console, const char *rest) {
    (void)rest;
    const Timeline *timeline = &console->session->timeline;
    u64 last = 0;
    VEC_EACH (each, &timeline->stretches) {
        const LaunchStretch *stretch = *each;
        const u32 *grid = stretch->launch.grid, *shape = stretch->launch.block;
        if (stretch->number <= last || !stretch->checkpoints.count) continue;
        last = stretch->number;
        console_say(console, "%c %-3" PRIu64 " %s<<<(%u,%u,%u), (%u,%u,%u)>>>",
                    timeline->now && timeline->now->stretch->number == last ? '*' : ' ', last,
                    code_name(code_of(stretch->checkpoints.items[0])->functions.items->symbol),
                    grid[0], grid[1], grid[2], shape[0], shape[1], shape[2]);
    }
    if (!last) console_say(console, "No kernel has run yet.");
}

static void info_findings(Console *console, const char *rest) {
    (void)rest;
    const DebugSession *session = console->session;
    for (size_t i = 0; i < session->sightings.count; i++) {
        const Record *record = &session->sightings.items[i]->record;
        console_say(console, "%c %-3zu %s at %s: %s",
                    session->sightings.items[i] == session->last_sighting ? '*' : ' ', i + 1,
                    finding_title(record), frame_place(finding_lead(record)) ?: "an unknown line",
                    record->message);
    }
    if (!session->sightings.count) console_say(console, "No findings so far.");
}

// clang-format off
const ConsoleCommand thread_commands[] = {
    {"thread", "t", thread, "[T] [block B]", "choose a thread: 5, or (2,3)", false},
    {"block", "", block, "[B] [thread T]", "choose a block", false},
    {"cuda", "", cuda, "[block B] [thread T]", "the same, as cuda-gdb has it", false},
    {"backtrace", "bt where", backtrace, "[N]", "list this thread's calls", false},
    {"frame", "f", frame, "[N]", "choose one of them", false},
    {"up", "", up, "[N]", "choose its caller", true},
    {"down", "", down, "[N]", "choose its callee", true},
    {0},
};

const ConsoleCommand info_subjects[] = {
    {"threads", "warps blocks", info_threads, "", "where the threads of the running blocks are", false},
    {"barriers", "", info_barriers, "", "who waits at which barrier, and where the others are", false},
    {"locals", "", info_locals, "", "the variables of this call", false},
    {"args", "", info_arguments, "", "its arguments", false},
    {"shared", "", info_shared, "", "this block's shared variables", false},
    {"breakpoints", "b watchpoints", info_breakpoints, "", "the breakpoints and watches", false},
    {"findings", "", info_findings, "", "the errors and warnings so far", false},
    {"launches", "kernels", info_launches, "", "those that can be gone back to", false},
    {0},
};
// clang-format on
