#include "tool/debug/watched.h"

#include "tool/debug/format.h"

static bool is_among(const u64 *numbers, size_t count, u64 number) {
    for (size_t i = 0; i < count; i++)
        if (numbers[i] == number) return true;
    return false;
}

// A move from one of the variable's registers to another assigns nothing.
static CodeSites assignments_of(const Viewpoint *view, const SourceVariable *variable) {
    VEC(u64) registers = {0};
    VEC(WireDefinition) definitions = {0};
    DeviceFunction *function = view->frame->function;
    VEC_EACH (home, &variable->homes) {
        if (home->kind != HOME_REGISTER) continue;
        Unpacker answer = machine_ask_about(
            view->machine, (WireRequest){ASK_DEFINITIONS, .subject = function->id}, home->name);
        u64 number = unpack_number(&answer);
        if (answer.at == answer.end || is_among(registers.items, registers.count, number)) continue;
        VEC_PUSH(&registers, number);
        for (const WireDefinition *one; (one = UNPACK(&answer, WireDefinition, 1));)
            VEC_PUSH(&definitions, *one);
    }
    CodeSites sites = {0};
    VEC_EACH (one, &definitions)
        if (!is_among(registers.items, registers.count, one->copied))
            VEC_PUSH(&sites, (CodeSite){function, one->instruction});
    VEC_FREE(&registers);
    VEC_FREE(&definitions);
    return sites;
}

bool watched_from(const Viewpoint *view, Datum datum, const char *text, WatchedPlace *watched,
                  Error *error) {
    datum = datum_referent(view, datum);
    *watched = (WatchedPlace){xformat("%s", text), datum.type, view->who,
                              view->machine->stretch->launch.launch, .address = datum.address};
    if (datum.in_memory) {
        watched->spot = datum_spot(view, datum);
        if (watched->spot.space == SPACE_GLOBAL) watched->launch = 0;
        return watched->spot.space || error_set(error, "%s is out of bounds.", text);
    }
    if (!datum.variable)
        return error_set(error, "%s is not a variable or an element, so nothing writes it.", text);
    watched->variable = datum.variable;
    watched->depth = view->frame->depth;
    watched->assignments = assignments_of(view, datum.variable);
    return watched->assignments.count ||
           error_set(error, "The compiled code never assigns %s.", text);
}

void watched_arm(const WatchedPlace *watched, const Machine *machine, Trap like, Traps *traps) {
    if (watched->launch && watched->launch != machine->stretch->launch.launch) return;
    if (!watched->variable) {
        like.kind = TRAP_MEMORY;
        like.spot = watched->spot;
        like.size = MAX(type_size(watched->type), 1);
        VEC_PUSH(traps, like);
    }
    VEC_EACH (site, &watched->assignments)
        VEC_PUSH(traps, (Trap){TRAP_RAN, like.halts, .tag = like.tag, .who = watched->who,
                               .most_depth = watched->depth, .instruction = site->instruction,
                               .function = site->function->id});
}

bool watched_is_hit(const WatchedPlace *watched, const Hit *hit) {
    return !watched->variable || hit->at.depth == watched->depth;
}

bool watched_value(const WatchedPlace *watched, Machine *machine, ThreadId reader, Viewpoint *view,
                   Datum *datum) {
    ThreadId who = watched->launch ? watched->who : reader;
    const LaneGroup *group = threads_group(machine, who);
    for (u32 i = 0; group && i < group->frame_count; i++) {
        *view = (Viewpoint){machine, who, &group->frames[i]};
        if (watched->variable && (view->frame->depth != watched->depth ||
                                  view->frame->function != watched->assignments.items->function))
            continue;
        *datum = watched->variable ? datum_of_variable(view, watched->variable)
                                   : datum_at(watched->type, watched->address);
        return true;
    }
    return false;
}

char *watched_text(const WatchedPlace *watched, Machine *machine, ThreadId reader) {
    Viewpoint view;
    Datum datum;
    return watched_value(watched, machine, reader, &view, &datum)
               ? format_value(&view, datum, (ValueStyle){0})
               : xformat("<gone>");
}
