#include "finding/reproducer/likeness.h"

#include "base/text.h"

// Names are in marks, and are left out.
static u64 hash_words(u64 hash, const char *text, bool with_numbers) {
    for (u32 depth = 0; *text; text++) {
        depth += *text == '\001';
        if (!depth && (with_numbers || !strchr("0123456789,", *text)))
            hash = hash_mix(hash, (u8)*text);
        depth -= depth && *text == '\002';
    }
    return hash;
}

static bool is_at_fault(const Record *finding, const Location *location) {
    const char *role = location->role;
    if (!location->frames.count) return false;
    if (finding->kind == FINDING_RACE) return is_one_of(role, strlen(role), "read write atomic");
    // These are in host code.
    if (finding->kind == FINDING_UNINITIALIZED && is_one_of(role, strlen(role), "call use"))
        return false;
    return location == finding->locations.items && !same_text(role, "launch");
}

Likeness likeness_of(const Record *finding) {
    u64 lines = 0; // a sum, since the sides of a race come in either order
    VEC_EACH (location, &finding->locations)
        if (is_at_fault(finding, location))
            lines += hash_mix(location->frames.items->line, location->frames.items->column);
    Likeness likeness = {.lines = hash_mix(hash_mix(lines, finding->kind), finding->severity)};
    likeness.gist = hash_mix(likeness.lines, hash_text(record_string(finding, "cause", "")));
    // An assertion's message is its source text, which a reproducer does not keep.
    const char *message = finding->kind == FINDING_ASSERT ? "" : finding->message;
    likeness.gist = hash_words(likeness.gist, message, false);
    likeness.words = hash_words(likeness.gist, message, true);
    VEC_EACH (help, &finding->helps) likeness.words = hash_words(likeness.words, *help, true);
    static const char *const facts[] = {"block", "thread", "other_block", "other_thread", "offset"};
    likeness.example = likeness.words;
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        likeness.example = hash_mix(likeness.example, (u64)record_number(finding, facts[i], -1));
    return likeness;
}
