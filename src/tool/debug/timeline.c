#include "tool/debug/timeline.h"

#include <sys/socket.h>
#include <unistd.h>

enum {
    LEAST_SLICE_TICKS = 1 << 12,
    CHECKPOINT_TICKS = 1 << 22, // at first; they thin out as a launch goes on
    MOST_CHECKPOINTS = 16,      // in a stretch
    MOST_COPIES = 64,           // in all
};
#define SLICE_SECONDS 0.05      // between two looks for an interrupt
#define CHECKPOINT_SECONDS 0.25 // for a kernel whose instructions are slow
// A copy shares the pages that have not changed since, so this is the worst case.
#define MOST_HELD_BYTES (UINT64_C(2) << 30)

bool timeline_open(Timeline *timeline, const char *folder, Error *error) {
    *timeline = (Timeline){.next_tick = 1, .moves = timeline->moves + 1};
    VEC_PUSH(&timeline->sockets, (struct pollfd){wire_open(folder, true), POLLIN, 0});
    return timeline->sockets.items->fd >= 0 ||
           error_set(error, "cannot make a socket in %s: %m; set TMPDIR to another folder", folder);
}

static void set_now(Timeline *timeline, Machine *machine) {
    if (timeline->now && timeline->now != timeline->original && timeline->now != machine)
        machine_close(timeline->now);
    timeline->now = machine;
    timeline->moves++;
}

void timeline_go_to_host(Timeline *timeline) { set_now(timeline, NULL); }

static void forget_stretch(Timeline *timeline, size_t index) {
    LaunchStretch *stretch = timeline->stretches.items[index];
    VEC_EACH (checkpoint, &stretch->checkpoints) machine_close(*checkpoint);
    VEC_FREE(&stretch->checkpoints);
    free(stretch);
    for (timeline->stretches.count--; index < timeline->stretches.count; index++)
        timeline->stretches.items[index] = timeline->stretches.items[index + 1];
}

void timeline_forget(Timeline *timeline) {
    while (timeline->stretches.count) forget_stretch(timeline, 0);
    VEC_FREE(&timeline->stretches);
}

void timeline_close(Timeline *timeline) {
    set_now(timeline, NULL);
    if (timeline->original) machine_close(timeline->original);
    timeline->original = NULL;
    timeline_forget(timeline);
    VEC_EACH (socket, &timeline->sockets) close(socket->fd);
    VEC_FREE(&timeline->sockets);
}

static bool holds_too_much(const Timeline *timeline) {
    u64 copies = 0, bytes = 0;
    VEC_EACH (stretch, &timeline->stretches) {
        copies += MAX((*stretch)->checkpoints.count, 1);
        bytes += (*stretch)->checkpoints.count * (*stretch)->launch.held_bytes;
    }
    return copies > MOST_COPIES || bytes > MOST_HELD_BYTES;
}

// A launch that waits is advanced again and again, and only the last such stretch is of interest.
static void prune(Timeline *timeline) {
    LaunchStretch **all = timeline->stretches.items;
    size_t count = timeline->stretches.count;
    for (size_t i = count - MIN(count, 2); i-- > 0;)
        if (all[i]->idle && all[i]->number == all[count - 1]->number) {
            forget_stretch(timeline, i);
            break;
        }
    while (timeline->stretches.count > 2 && holds_too_much(timeline)) {
        forget_stretch(timeline, 0);
        timeline->has_forgotten = true;
    }
}

// Every second one goes when there are too many.
static void add_checkpoint(Timeline *timeline) {
    LaunchStretch *stretch = timeline->original->stretch;
    Machine *copy = machine_copy(timeline->original), **all = stretch->checkpoints.items;
    size_t count = stretch->checkpoints.count;
    if (count >= MOST_CHECKPOINTS ||
        (count > 1 && count * stretch->launch.held_bytes > MOST_HELD_BYTES)) {
        for (size_t i = 1; i < count; i += 2) machine_close(all[i]);
        for (size_t i = 0; i < count; i += 2) all[i / 2] = all[i];
        stretch->checkpoints.count = (count + 1) / 2;
    }
    if (copy) VEC_PUSH(&stretch->checkpoints, copy);
    prune(timeline);
}

static bool needs_checkpoint(const LaunchStretch *stretch) {
    if (!stretch->checkpoints.count) return false;
    u64 since = stretch->end - machine_tick(VEC_LAST(&stretch->checkpoints)),
        all = stretch->end - stretch->begin;
    return since >= all / MOST_CHECKPOINTS &&
           (since >= CHECKPOINT_TICKS ||
            stretch->seconds * (double)since >= CHECKPOINT_SECONDS * (double)all);
}

// The next slice is made twice or half as long, so that each takes about the same time.
static bool run_slice(Machine *machine, u64 until, const Traps *traps, Hits *hits) {
    LaunchStretch *stretch = machine->stretch;
    u64 slice = MAX(stretch->slice, (u64)LEAST_SLICE_TICKS), limit = machine_tick(machine) + slice;
    double began = seconds_now();
    bool good = machine_run(machine, MIN(until, limit), traps, hits);
    double seconds = seconds_now() - began;
    if (seconds > 2 * SLICE_SECONDS) stretch->slice = slice / 2;
    if (seconds < SLICE_SECONDS && machine_tick(machine) == limit)
        stretch->slice = MIN(slice * 2, (u64)CHECKPOINT_TICKS / 2);
    if (machine_tick(machine) > stretch->end) stretch->seconds += seconds;
    return good;
}

static u64 number_of(Timeline *timeline, const WireLaunch *launch) {
    VEC_EACH (stretch, &timeline->stretches)
        if ((*stretch)->launch.launch == launch->launch) return (*stretch)->number;
    return ++timeline->launch_count;
}

static void begin_stretch(Timeline *timeline, Machine *machine, const WireLaunch *launch) {
    LaunchStretch *stretch = xalloc(sizeof *stretch);
    *stretch = (LaunchStretch){*launch, number_of(timeline, launch), timeline->next_tick,
                               .end = timeline->next_tick};
    VEC_PUSH(&timeline->stretches, stretch);
    machine->stretch = stretch;
    machine->halt.at.tick = timeline->next_tick++;
    timeline->original = machine;
    add_checkpoint(timeline);
}

// A released process may greet again, but most just close their connection.
static Machine *next_greeting(Timeline *timeline, int milliseconds, Packet *greeting) {
    struct pollfd *all = timeline->sockets.items;
    if (poll(all, timeline->sockets.count, milliseconds) <= 0) return NULL;
    size_t ready = timeline->sockets.count - 1;
    while (!all[ready].revents) ready--;
    int socket = ready ? all[ready].fd : accept4(all->fd, NULL, NULL, SOCK_CLOEXEC);
    if (ready) all[ready] = all[--timeline->sockets.count];
    return machine_greeted(socket, greeting);
}

void timeline_await(Timeline *timeline, int milliseconds) {
    Packet greeting = {0};
    Machine *machine = timeline->original ? NULL : next_greeting(timeline, milliseconds, &greeting);
    Unpacker rest = unpacker_of(&greeting);
    const WireLaunch *launch = UNPACK(&rest, WireLaunch, 1);
    if (machine && launch)
        begin_stretch(timeline, machine, launch);
    else if (machine)
        machine_close(machine);
    VEC_FREE(&greeting);
    if (timeline->original) set_now(timeline, timeline->original);
}

static bool is_present(const Timeline *timeline, const LaunchStretch *stretch) {
    return timeline->original && timeline->original->stretch == stretch;
}

bool timeline_is_between(const Timeline *timeline) {
    const Machine *now = timeline->now;
    return now->halt.ended || now->socket < 0 ||
           (!is_present(timeline, now->stretch) && machine_tick(now) >= now->stretch->end);
}

Machine *copy_of(Machine *machine, Error *error) {
    Machine *copy = machine_copy(machine);
    if (!copy)
        error_set(error,
                  "The program could not be copied, which going back needs. Is memory short?");
    return copy;
}

// A stretch that cannot be entered is passed over.
void timeline_next_stretch(Timeline *timeline) {
    const LaunchStretch *left = timeline->now->stretch;
    VEC_EACH (stretch, &timeline->stretches)
        if ((*stretch)->begin > left->begin &&
            timeline_seek(timeline, (*stretch)->begin, &(Error){0}))
            return;
    set_now(timeline, NULL);
    if (!timeline->original || !(timeline->original->halt.ended || timeline->original->socket < 0))
        return;
    int socket = machine_release(timeline->original);
    if (socket >= 0) VEC_PUSH(&timeline->sockets, (struct pollfd){socket, POLLIN, 0});
    timeline->original = NULL;
}

bool copy_run(Machine *copy, u64 until, const Traps *traps, Hits *hits, Error *error) {
    if (!run_slice(copy, until, traps, hits))
        return error_set(error, "The copy of the program that repeats this launch has died.");
    return !copy->halt.ended || machine_tick(copy) >= copy->stretch->end ||
           error_set(error,
                     "This launch took another course when it was repeated. The host may have "
                     "changed its memory while it ran.");
}

// If the process dies, its stretch is simply over.
bool timeline_run(Timeline *timeline, u64 until, const Traps *traps, Hits *hits, Error *error) {
    LaunchStretch *stretch = timeline->now->stretch;
    if (is_present(timeline, stretch) && machine_tick(timeline->now) == stretch->end)
        set_now(timeline, timeline->original);
    Machine *now = timeline->now;
    timeline->moves++;
    if (now != timeline->original)
        return copy_run(now, MIN(until, stretch->end), traps, hits, error);
    if (now->halt.ended || !run_slice(now, until, traps, hits)) return true;
    stretch->end = machine_tick(now);
    stretch->idle = now->halt.ended && !now->halt.moved;
    timeline->next_tick = stretch->end + 1;
    if (!now->halt.ended && needs_checkpoint(stretch)) add_checkpoint(timeline);
    return true;
}

LaunchStretch *timeline_stretch_at(const Timeline *timeline, u64 tick) {
    VEC_EACH (stretch, &timeline->stretches)
        if ((*stretch)->begin <= tick && tick <= (*stretch)->end) return *stretch;
    return NULL;
}

bool timeline_seek(Timeline *timeline, u64 tick, Error *error) {
    const LaunchStretch *stretch = timeline_stretch_at(timeline, tick);
    if (stretch && is_present(timeline, stretch) && tick == stretch->end) {
        set_now(timeline, timeline->original);
        return true;
    }
    Machine *nearest = NULL, *now = timeline->now;
    for (size_t i = 0; stretch && i < stretch->checkpoints.count; i++)
        if (machine_tick(stretch->checkpoints.items[i]) <= tick)
            nearest = stretch->checkpoints.items[i];
    if (!nearest)
        return error_set(error, stretch ? "The program could not be copied at that launch."
                                        : "That launch is no longer kept.");
    bool is_nearer = now && now->socket >= 0 && machine_tick(now) <= tick &&
                     machine_tick(now) >= machine_tick(nearest);
    Machine *copy = is_nearer ? now : copy_of(nearest, error);
    if (!copy) return false;
    set_now(timeline, copy);
    bool good = true;
    while (good && machine_tick(copy) < tick)
        good = copy_run(copy, tick, &(Traps){0}, &(Hits){0}, error);
    return good;
}
