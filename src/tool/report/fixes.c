#include "tool/report/fixes.h"

#include "base/map.h"
#include "tool/report/source.h"
#include "tool/report/test_cases.h"
#include "tool/report/words.h"

// Facts that last from attaching to joining.
#define FACT_REMOVES "!removes"
#define FACT_CAVEAT "!caveat"
#define FACT_WHY_UNTRIED "!untried"

static void set_fact(Record *record, Fact fact) {
    Fact *known = (Fact *)record_fact(record, fact.name);
    if (known)
        *known = fact;
    else
        VEC_PUSH(&record->facts, fact);
}

static void attach_fix(Record *finding, const Record *amendment) {
    if (record_number(finding, FACT_REMOVES, 0) >= (i64)amendment->amends.count) return;
    set_fact(finding, (Fact){FACT_REMOVES, .number = (i64)amendment->amends.count});
    set_fact(finding, (Fact){FACT_TRIED_ON,
                             .string = record_string(amendment, FACT_TRIED_ON, "the launch")});
    set_fact(finding,
             (Fact){FACT_WHOLE_STORY, .number = record_number(amendment, FACT_WHOLE_STORY, 0)});
    set_fact(finding, (Fact){FACT_CAVEAT,
                             .string = amendment->helps.count ? amendment->helps.items[0] : NULL});
    finding->fix = amendment->message;
    finding->edits.count = 0;
    VEC_EACH (edit, &amendment->edits) {
        VEC_PUSH(&finding->edits, *edit);
        VEC_LAST(&finding->edits).file = source_get(edit->file)->shown;
    }
}

static void attach_failure(Record *finding, const Record *amendment) {
    set_fact(finding, (Fact){FACT_WHY_UNTRIED, .string = amendment->message});
    set_fact(finding,
             (Fact){FACT_ALL_FAILED, .number = record_number(amendment, FACT_ALL_FAILED, 0)});
    if (amendment->helps.count && finding->helps.count &&
        record_fact(finding, FACT_ADVICE_IS_GUESS))
        finding->helps.items[0] = amendment->helps.items[0];
}

void fixes_attach(Records *records) {
    Map by_key = {0};
    size_t kept = 0;
    VEC_EACH (record, records) {
        VEC_EACH (key, &record->amends) {
            Record *finding = map_get(&by_key, *key);
            const Fact *follows = record_fact(record, FACT_FOLLOWS);
            if (finding && follows)
                set_fact(finding, *follows);
            else if (finding)
                (record->edits.count ? attach_fix : attach_failure)(finding, record);
        }
        if (record->amends.count) continue;
        if (record->kind == FINDING_RACE && record->severity != SEVERITY_NOTE)
            set_fact(record, (Fact){FACT_WHY_UNTRIED, .string = "This is untried"});
        records->items[kept] = *record;
        map_put(&by_key, record->key, &records->items[kept++]);
    }
    records->count = kept;
    map_free(&by_key);
}

// A fix that fails for one instance of a template must not be offered for the line.
u64 race_rank(const Record *race) {
    if (record_fact(race, FACT_FOLLOWS)) return 0;
    u64 spread = SPREAD_COUNT - 1;
    while (spread && !same_text(spread_names[spread], record_string(race, "between", NULL)))
        spread--;
    bool failed = !race->fix && record_number(race, FACT_ALL_FAILED, 0);
    return (spread + 1) << 34 | (u64)failed << 33 | (u64)(race->fix != NULL) << 32 |
           (u32)record_number(race, FACT_REMOVES, 0);
}

static u64 hash_edits(const Record *finding) {
    u64 hash = 0;
    VEC_EACH (edit, &finding->edits)
        hash = hash_mix(hash_mix(hash_mix(hash, hash_text(edit->file)), hash_text(edit->text)),
                        (u64)edit->line << 32 | edit->column);
    return hash;
}

static bool is_side(const Location *location) {
    return same_text(location->role, "read") || same_text(location->role, "write") ||
           same_text(location->role, "atomic");
}

// The other's accesses go after the finding's own.
static void add_sides(Record *finding, const Record *other) {
    VEC_EACH (side, &other->locations) {
        size_t at = 0;
        bool shown = !is_side(side);
        for (; at < finding->locations.count && is_side(&finding->locations.items[at]); at++) {
            const Frame *a = location_lead(&finding->locations.items[at]), *b = location_lead(side);
            shown |= a->line == b->line && same_text(a->file, b->file);
        }
        if (shown) continue;
        VEC_PUSH(&finding->locations, *side);
        Location *place = &finding->locations.items[at];
        memmove(place + 1, place, (finding->locations.count - 1 - at) * sizeof *place);
        *place = *side;
    }
}

// The other comes with all that it has been joined with.
static void keep_joined(Record *leader, const Record *other) {
    Record *kept = xalloc(sizeof *kept), *last = kept;
    *kept = *other;
    while (last->joined) last = last->joined;
    last->joined = leader->joined;
    leader->joined = kept;
    if (leader->severity == other->severity) finding_take_tests(leader, other);
}

static void join(Record *leader, const Record *other) {
    if (other->kind == FINDING_RACE) {
        add_sides(leader, other);
        leader->count += other->count;
    }
    keep_joined(leader, other);
}

// The race's own advice stays where it says more than the fix does.
static void give_fix_as_help(Record *race) {
    u32 races = 1;
    const char *followers = "";
    for (const Record *other = race->joined; other; other = other->joined) {
        if (record_fact(other, FACT_FOLLOWS)) continue;
        races += other->kind == FINDING_RACE;
        if (other->kind != FINDING_RACE) followers = ", and the faults that follow from it";
    }
    set_fact(race, (Fact){"races", .number = races});
    const char *removed = races == 1   ? "the race"
                          : races == 2 ? "both races"
                                       : xformat("all %u races", races);
    const char *help = xformat("%s removes %s%s. This was tried, by running %s again", race->fix,
                               removed, followers, record_string(race, FACT_TRIED_ON, ""));
    bool says_more =
        record_fact(race, FACT_ADVICE_STANDS) ||
        !(record_number(race, FACT_WHOLE_STORY, 0) || record_fact(race, FACT_ADVICE_IS_GUESS));
    const char *own = race->helps.count && says_more ? race->helps.items[0] : NULL;
    if (ends_with(race->fix, ","))
        race->fix = xformat("%.*s", (int)strlen(race->fix) - 1, race->fix);
    race->helps.count = 0;
    VEC_PUSH(&race->helps, help);
    if (record_string(race, FACT_CAVEAT, NULL))
        VEC_PUSH(&race->helps, record_string(race, FACT_CAVEAT, NULL));
    if (own) VEC_PUSH(&race->helps, own);
}

static void drop_private_facts(Record *finding) {
    size_t kept = 0;
    VEC_EACH (fact, &finding->facts)
        if (*fact->name != '!') finding->facts.items[kept++] = *fact;
    finding->facts.count = kept;
}

// The race that a finding may follow from, unless that is suppressed.
static Record *race_behind(const Report *report, const Record *follower) {
    const char *kernel = record_string(follower, FACT_FOLLOWS, NULL);
    VEC_EACH (race, &report->findings)
        if (kernel && race->severity == SEVERITY_ERROR && !record_fact(race, FACT_FOLLOWS) &&
            same_text(record_string(race, FACT_KERNEL, NULL), kernel))
            return race;
    return NULL;
}

static void hide_followers(Report *report) {
    Records kept = {0};
    VEC_EACH (finding, &report->findings) {
        Record *race = race_behind(report, finding);
        if (race) keep_joined(race, finding);
    }
    VEC_EACH (finding, &report->findings)
        if (!race_behind(report, finding)) VEC_PUSH(&kept, *finding);
    VEC_FREE(&report->findings);
    report->findings = kept;
}

static void note_followers(Record *race) {
    i64 count = 0;
    for (const Record *other = race->joined; other; other = other->joined)
        count += record_fact(other, FACT_FOLLOWS) != NULL;
    if (count)
        VEC_PUSH(&race->notes,
                 xformat("later launches take indices from what this one computed. Their %s may "
                         "follow from this race, and will be shown once it is mended",
                         counted((u64)count, "finding")));
}

void fixes_join(Report *report) {
    hide_followers(report);
    Map leaders = {0}; // of each fix: the gravest race, and of those the widest
    VEC_EACH (finding, &report->findings) {
        bool leads =
            finding->fix && finding->kind == FINDING_RACE && finding->severity != SEVERITY_NOTE;
        const Record *rival = leads ? map_get(&leaders, hash_edits(finding)) : NULL;
        if (leads && (!rival || (rival->severity == finding->severity &&
                                 race_rank(finding) > race_rank(rival))))
            map_put(&leaders, hash_edits(finding), finding);
    }
    Records kept = {0};
    VEC_EACH (finding, &report->findings) {
        Record *leader = finding->fix ? map_get(&leaders, hash_edits(finding)) : NULL;
        if (leader && leader->severity > finding->severity) leader = NULL;
        if (leader && leader != finding) join(leader, finding);
        if (!leader) finding->fix = NULL, finding->edits.count = 0;
    }
    VEC_EACH (finding, &report->findings) {
        if (finding->fix && map_get(&leaders, hash_edits(finding)) != finding) continue;
        if (finding->fix && record_fact(finding, FACT_TRIED_ON)) give_fix_as_help(finding);
        if (!finding->fix && finding->helps.count && record_fact(finding, FACT_WHY_UNTRIED))
            VEC_LAST(&finding->helps) = xformat("%s. %s", VEC_LAST(&finding->helps),
                                                record_string(finding, FACT_WHY_UNTRIED, ""));
        note_followers(finding);
        drop_private_facts(finding);
        VEC_PUSH(&kept, *finding);
    }
    VEC_FREE(&report->findings);
    map_free(&leaders);
    report->findings = kept;
}

static void add_lines(EditLines *lines, char sign, u32 number, const char *text) {
    do {
        size_t length = strcspn(text, "\r\n");
        VEC_PUSH(lines, (EditLine){sign, number, printable_part(text, length)});
        number += number != 0;
        text += length + (starts_with(text + length, "\r\n") ? 2 : text[length] != '\0');
    } while (*text);
}

EditLines edit_lines(const SourceEdit *edit) {
    EditLines lines = {0};
    size_t length = 0, last_length = 0;
    bool adds_lines = edit->column == 1 && edit->end_column == 1 && edit->line == edit->end_line;
    const char *first = source_line(edit->file, edit->line - adds_lines, &length);
    const char *last = source_line(edit->file, edit->end_line, &last_length);
    if (!first || !last || last < first || edit->column - 1 > length ||
        edit->end_column - 1 > last_length)
        return lines;
    if (adds_lines) {
        add_lines(&lines, ' ', edit->line - 1, xformat("%.*s", (int)length, first));
        add_lines(&lines, '+', 0, edit->text);
        return lines;
    }
    add_lines(&lines, '-', edit->line, xformat("%.*s", (int)(last + last_length - first), first));
    add_lines(&lines, '+', 0,
              xformat("%.*s%s%.*s", (int)edit->column - 1, first, edit->text,
                      (int)(last_length - (edit->end_column - 1)), last + edit->end_column - 1));
    return lines;
}
