#include "tool/debug/writers.h"

#include "tool/debug/names.h"
#include "tool/debug/travel.h"
#include "tool/report/source.h"
#include "tool/report/stacks.h"
#include "tool/report/words.h"

#include <inttypes.h>

enum { MOST_COMPARED_BYTES = 1 << 16, FARTHEST_ACCESS_TICKS = 1 << 24 };

// The address is known only once the instruction runs, so a copy runs it.
static bool next_access(DebugSession *session, Datum *datum, Error *error) {
    Viewpoint view;
    if (!session_view(session, &view, error)) return false;
    const StackFrame *innermost = session_group(session)->frames;
    Trap trap = trap_for(TRAP_RAN, view.who);
    trap.halts = true;
    trap.function = innermost->function->id;
    trap.instruction = innermost->instruction;
    Machine *copy = copy_of(view.machine, error);
    if (!copy) return false;
    Hits hits = {0};
    machine_run(copy, machine_tick(copy) + FARTHEST_ACCESS_TICKS, &(Traps){&trap, 1, 1}, &hits);
    machine_close(copy);
    u32 size = hits.count ? hits.items->size : 0;
    if (size)
        *datum =
            datum_at(type_integer(size, true) ?: datum_array_type(type_builtin("int"), size / 4),
                     hits.items->address);
    VEC_FREE(&hits);
    return size ||
           error_set(
               error,
               "The thread is not about to access memory. Say what to look for, as in: who a[i]");
}

typedef struct WriteSearch {
    Goal goal;
    WatchedPlace watched;
} WriteSearch;

static void arm_writes(Goal *goal, Machine *machine, Traps *traps) {
    Trap like = trap_for(TRAP_MEMORY, (ThreadId){ANY_INDEX, ANY_INDEX});
    like.writes = true;
    watched_arm(&((WriteSearch *)goal)->watched, machine, like, traps);
}

static bool take_write(Goal *goal, Machine *machine, const Hit *hit) {
    (void)machine;
    if (watched_is_hit(&((WriteSearch *)goal)->watched, hit)) goal->found = *hit;
    return goal->found.at.tick;
}

// What can be compared between two ticks.
typedef struct Contents {
    u64 hash;
    bool is_unwritten;
    Flaw refusal; // if it lies outside any buffer
    bool has_buffer;
    WireBuffer buffer;
    const char *allocation, *fill; // "cudaMalloc at pi.cu:22", or NULL
} Contents;

static const char *read_occasion(Unpacker *from) {
    const char *call = unpack_text(from);
    Location location = {0};
    for (u64 count = unpack_number(from); count && from->at < from->end; count--) {
        const char *texts[3];
        for (size_t i = 0; i < COUNT_OF(texts); i++) {
            const char *text = unpack_text(from);
            texts[i] = *text ? xformat("%s", text) : NULL;
        }
        Frame frame = {texts[1], texts[2],
                       .module = texts[0]
                                     ?: texts[1] || texts[2] ? NULL
                                                             : "",
                       .address = unpack_number(from)};
        frame.line = (u32)unpack_number(from);
        VEC_PUSH(&location.frames, frame);
    }
    stack_resolve(&location);
    const char *place = frame_place(location_lead(&location));
    return !*call ? NULL : place ? xformat("%s at %s", call, place) : xformat("%s", call);
}

static Contents contents_of(const WatchedPlace *watched, Machine *machine, ThreadId reader) {
    Contents contents = {0};
    Viewpoint view;
    Datum datum;
    u64 size = MIN(type_size(watched->type), MOST_COMPARED_BYTES);
    const WireByte *bytes = watched_value(watched, machine, reader, &view, &datum)
                                ? datum_bytes(&view, datum, 0, size)
                                : NULL;
    contents.is_unwritten = bytes;
    for (u64 i = 0; bytes && i < size; i++) {
        contents.hash = hash_mix(contents.hash, (bytes[i].value & ~bytes[i].flawed_bits) |
                                                    bytes[i].flawed_bits << 8);
        contents.is_unwritten &= bytes[i].flaw == FLAW_UNWRITTEN;
        if (bytes[i].flaw >= FLAW_OUTSIDE) contents.refusal = bytes[i].flaw;
    }
    if (watched->launch) return contents;
    Unpacker answer =
        machine_ask(machine, (WireRequest){ASK_BUFFER, .subject = watched->address}, NULL, 0);
    const WireBuffer *buffer = UNPACK(&answer, WireBuffer, 1);
    if (!(contents.has_buffer = buffer)) return contents;
    contents.buffer = *buffer;
    contents.allocation = read_occasion(&answer);
    contents.fill = read_occasion(&answer);
    return contents;
}

static void tell_of_buffer(FILE *out, const WatchedPlace *watched, const Contents *contents) {
    const WireBuffer *buffer = &contents->buffer;
    if (!contents->has_buffer) return;
    fprintf(out, "\nIt is at byte %" PRId64 " of a buffer of %s",
            (i64)(watched->address - buffer->base), counted(buffer->size, "byte"));
    fprintf(out, contents->allocation ? ", from %s." : ".", contents->allocation);
    if (buffer->fills && contents->fill)
        fprintf(out,
                buffer->fills == 1 ? "\nThe host has filled that once, with %s: bytes %" PRIu64
                                     " to %" PRIu64 "."
                                   : "\nThe host last filled that with %s. All that it filled lies "
                                     "within bytes %" PRIu64 " to %" PRIu64 ".",
                contents->fill, buffer->filled_begin, buffer->filled_end - 1);
}

static void tell_of_none(FILE *out, const DebugSession *session, const WatchedPlace *watched,
                         const Contents *now) {
    if (now->refusal)
        fprintf(out, "%s %s.", watched->text,
                now->refusal == FLAW_FREED ? "has been freed" : "is out of bounds");
    else if (now->is_unwritten)
        fprintf(out, "Nothing has written %s.", watched->text);
    else if (watched->spot.space == SPACE_PARAM)
        fprintf(out, "%s is an argument of the launch.", watched->text);
    else
        fprintf(out, "No kernel has written %s%s.", watched->text,
                session->timeline.has_forgotten && !watched->launch
                    ? " in the launches that are still kept"
                    : "");
    tell_of_buffer(out, watched, now);
}

static void tell_of_writer(FILE *out, const DebugSession *session, const WatchedPlace *watched,
                           const Hit *hit) {
    Viewpoint view;
    if (!session_view(session, &view, &(Error){0})) return;
    const LaunchStretch *stretch = view.machine->stretch;
    u64 threads[WARP_LANES];
    size_t count = 0;
    FOR_EACH_BIT (lane, hit->at.lanes) threads[count++] = (u64)hit->at.warp * WARP_LANES + lane;
    const CodeFrame *frame = &view.frame->code;
    fprintf(out, "%s was last written by %s of block %s, in %s", watched->text,
            thread_list_text(&stretch->launch, threads, count),
            index_text(hit->at.block, stretch->launch.grid), code_name(frame->symbol));
    if (frame->file) fprintf(out, " at %s:%u", source_get(frame->file)->shown, frame->line);
    if (session->timeline.launch_count > 1) fprintf(out, ", in launch %" PRIu64, stretch->number);
    fputs(".\n", out);
}

bool writers_subject(DebugSession *session, const char *expression, WatchedPlace *watched,
                     Error *error) {
    Viewpoint view;
    Datum datum;
    if (!session_view(session, &view, error)) return false;
    if (*expression)
        return expression_evaluate(&view, expression_read(expression), &datum, error) &&
               watched_from(&view, datum, expression, watched, error);
    if (!next_access(session, &datum, error)) return false;
    char *name = names_path_to(&view, datum.address, type_size(datum.type), &datum)
                     ?: xformat("*(%s) 0x%" PRIx64,
                                type_declaration(type_pointer_to(datum.type), ""), datum.address);
    return watched_from(&view, datum, name, watched, error);
}

// Only kernels can be repeated. If the bytes have changed since the last of their writes, the host
// did it.
Stop writers_find(DebugSession *session, const char *expression, bool moves) {
    WriteSearch search = {.goal = {.arm = arm_writes, .take = take_write}};
    const WatchedPlace *watched = &search.watched;
    const Hit *hit = &search.goal.found;
    Timeline *timeline = &session->timeline;
    Error error;
    if (!writers_subject(session, expression, &search.watched, &error)) return stop_failed(&error);
    ThreadMoment origin = session_moment(session);
    u32 frame = session->frame;
    Contents now = contents_of(watched, timeline->now, origin.who), then = {0};
    bool is_private = watched->variable || watched->spot.space == SPACE_LOCAL;
    if (!now.refusal && !(now.is_unwritten && is_private) &&
        !search_back(session, &search.goal, 0, origin.tick, &error))
        return stop_failed(&error);
    if (hit->at.tick && !watched->launch && timeline_seek(timeline, hit->at.tick + 1, &error))
        then = contents_of(watched, timeline->now, first_thread_at(&hit->at));
    bool by_host = then.has_buffer && then.hash != now.hash;
    Writer text;
    FILE *out = writer_open(&text);
    if (!hit->at.tick) {
        tell_of_none(out, session, watched, &now);
    } else if (by_host) {
        fprintf(out,
                "%s has been written since a kernel last did so: by the host, a copy or a library.",
                watched->text);
        tell_of_buffer(out, watched, &now);
    } else {
        char *change = travel_over_write(session, watched, hit, false);
        tell_of_writer(out, session, watched, hit);
        fputs(change, out);
        if (then.has_buffer && then.buffer.fills != now.buffer.fills && now.fill)
            fprintf(out, "\nSince then %s has copied into its buffer, perhaps the same value.",
                    now.fill);
    }
    bool stays = !moves || !hit->at.tick || by_host;
    if (stays) session_return_to(session, origin, frame);
    return (Stop){stays ? STOP_FAILED : STOP_STEP, .remark = writer_close(&text)};
}
