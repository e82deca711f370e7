#include "tool/debug/breakpoints.h"

#include <string.h>

Breakpoint *breakpoints_add(Breakpoints *list, Breakpoint point) {
    point.number = (u32)list->all.count + 1;
    VEC_PUSH(&list->all, memcpy(xalloc(sizeof point), &point, sizeof point));
    return VEC_LAST(&list->all);
}

Breakpoint *breakpoints_find(const Breakpoints *list, u64 number) {
    return number - 1 < list->all.count && !list->all.items[number - 1]->deleted
               ? list->all.items[number - 1]
               : NULL;
}

static const CodeSites *sites_of(Breakpoint *point, Machine *machine) {
    u64 key = (uintptr_t)code_of(machine);
    CodeSites *sites = map_get(&point->sites, key);
    if (sites) return sites;
    map_put(&point->sites, key, sites = xalloc(sizeof *sites));
    *sites = location_starts(machine, &point->location);
    if (sites->count && !point->placed)
        point->placed = code_place(sites->items->function, sites->items->instruction);
    return sites;
}

void breakpoints_place(const Breakpoints *list, Machine *machine) {
    VEC_EACH (point, &list->all)
        if (!(*point)->deleted && !breakpoint_is_watch(*point)) sites_of(*point, machine);
}

// Narrows an index to the breakpoint's own. False if that leaves none.
static bool narrow(u64 *index, Coordinates own, const u32 shape[3]) {
    if (!own.given) return true;
    u64 wanted = coordinates_index(own, shape), before = *index;
    *index = wanted;
    return wanted != ANY_INDEX && (before == ANY_INDEX || before == wanted);
}

// The one thread or block that a condition such as `threadIdx.x == 3 && ...` allows, if it is only
// one. The process then passes the others by itself, which is far quicker than asking about each.
static Coordinates demanded_by(Expression condition, const char *name, const u32 shape[3]) {
    Coordinates at = {0};
    bool known[3] = {shape[0] == 1, shape[1] == 1, shape[2] == 1};
    if (!condition.text || lexeme_find(condition.first, "|| ?")->class) return at;
    for (const Lexeme *term = condition.first, *end = NULL; term->class; term = lexeme_after(end)) {
        end = lexeme_find(term, "&&");
        if (end != term + 5 || !lexeme_is(term, name) || !lexeme_is(term + 1, ".") ||
            !lexeme_is(term + 2, "x y z") || !lexeme_is(term + 3, "==") ||
            strspn(term[4].text.start, "0123456789") != term[4].text.length)
            continue;
        int axis = *term[2].text.start - 'x';
        at.axes[axis] = (u32)strtoul(term[4].text.start, NULL, 0);
        known[axis] = true;
    }
    at.given = known[0] && known[1] && known[2];
    return at;
}

static bool narrow_to(ThreadId *who, const Breakpoint *point, const WireLaunch *launch) {
    return narrow(&who->block, point->block, launch->grid) &&
           narrow(&who->thread, point->thread, launch->block) &&
           narrow(&who->block, demanded_by(point->condition, "blockIdx", launch->grid),
                  launch->grid) &&
           narrow(&who->thread, demanded_by(point->condition, "threadIdx", launch->block),
                  launch->block);
}

void breakpoints_arm(const Breakpoints *list, Machine *machine, ThreadId only, bool halts,
                     Traps *traps) {
    const WireLaunch *launch = &machine->stretch->launch;
    VEC_EACH (each, &list->all) {
        Breakpoint *point = *each;
        Trap trap = {TRAP_CODE,
                     halts || point->condition.text,
                     point->reads,
                     point->writes,
                     .tag = point->number,
                     .who = breakpoint_is_watch(point) ? (ThreadId){ANY_INDEX, ANY_INDEX} : only,
                     .most_depth = UINT32_MAX};
        if (point->deleted || point->disabled) continue;
        const CodeSites *sites = breakpoint_is_watch(point) ? NULL : sites_of(point, machine);
        if (!narrow_to(&trap.who, point, launch)) continue;
        if (!sites) watched_arm(&point->watched, machine, trap, traps);
        for (size_t i = 0; sites && i < sites->count; i++) {
            trap.function = sites->items[i].function->id;
            trap.instruction = sites->items[i].instruction;
            VEC_PUSH(traps, trap);
        }
    }
}

// A breakpoint in the user's code may lie on an instruction that was inlined from a library.
bool breakpoint_applies(const Breakpoint *point, Machine *machine, Hit *hit, Error *error) {
    if (breakpoint_is_watch(point) && !watched_is_hit(&point->watched, hit)) return false;
    if (!point->condition.text) return true;
    FOR_EACH_BIT (lane, hit->at.lanes) {
        ThreadId who = {hit->at.block, (u64)hit->at.warp * WARP_LANES + lane};
        const LaneGroup *group = threads_group(machine, who);
        if (!group) continue;
        Viewpoint view = {machine, who, group->frames};
        Error failure;
        bool holds = false;
        if (!expression_test(&view, point->condition, &holds, &failure)) {
            view.frame += threads_user_frame(group);
            holds = !expression_test(&view, point->condition, &holds, error) || holds;
        }
        if (!holds) continue;
        hit->at.lanes = 1U << lane;
        return true;
    }
    return false;
}
