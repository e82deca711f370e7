#include "tool/report/reading.h"

#include "tool/report/arguments.h"
#include "tool/report/report.h"
#include "tool/report/source.h"
#include "tool/report/words.h"

#include <inttypes.h>

enum { MOST_ROUNDS = 200000, MOST_COUNTERS = 8, PROBE = 1 << 20 };

typedef struct AddressSearch {
    AccessReading *reading;
    i64 target;
    Quantity *counters[MOST_COUNTERS], *unknown;
    u32 counter_count, unknown_count, rounds, solutions;
    bool indices_vary;
} AddressSearch;

static const NamedValue *value_in(const Record *finding, ValueKind kind, const char *name) {
    VEC_EACH (location, &finding->locations)
        if (value_named(&location->values, kind, name))
            return value_named(&location->values, kind, name);
    return NULL;
}

static u64 sole_pointer(const NamedValues *launch, u64 base) {
    u64 found = 0;
    VEC_EACH (value, launch) {
        u64 address = value->kind == VALUE_POINTER && value->number == base
                          ? strtoull(value->name, NULL, 0)
                          : found;
        if (found && address != found) return 0;
        found = address;
    }
    VEC_EACH (value, launch)
        if ((value->kind == VALUE_BYTES && !*value->name) ||
            (value->kind == VALUE_ARGUMENT && strchr(value->name, '.')))
            return found;
    return 0;
}

TermReader reader_for(const Record *finding, const Location *location, const char *prefix) {
    static const NamedValues none;
    TermReader reader = {location, &none,
                         .element_size = (u32)record_number(finding, "element_size", 0),
                         .is_global = same_text(record_string(finding, "space", ""), "global")};
    const char *kernel = location->frames.count ? VEC_LAST(&location->frames).function : NULL;
    VEC_EACH (launch, &finding->locations) {
        const NamedValue *own = value_named(&launch->values, VALUE_KERNEL, NULL),
                         *lines = value_named(&launch->values, VALUE_LINES, NULL);
        if (!own || !lines || !same_text(short_name(own->name), kernel)) continue;
        const Fact *block = record_fact(finding, xformat("%sblock", prefix)),
                   *thread = record_fact(finding, xformat("%sthread", prefix));
        const NamedValue *base = value_in(finding, VALUE_BASE, NULL);
        reader.launch = &launch->values;
        reader.compiled_file = source_get(own->text)->shown;
        reader.compiled_lines = lines->text;
        if ((reader.has_thread = block && thread))
            reader.block = (u64)block->number, reader.thread = (u64)thread->number;
        if (base) reader.sole_pointer = sole_pointer(reader.launch, base->number);
        break;
    }
    return reader;
}

static void list_unknowns(AddressSearch *search, const SourceTerm *term) {
    Quantity *quantity = term ? term->quantity : NULL;
    for (int i = 0; term && i < 3; i++) list_unknowns(search, term->operands[i]);
    if (!quantity || quantity->is_set) return;
    if (quantity->definition) {
        list_unknowns(search, quantity->definition);
    } else if (quantity->start && search->counter_count < MOST_COUNTERS) {
        quantity->is_set = true; // until all are listed
        list_unknowns(search, quantity->start);
        list_unknowns(search, quantity->condition);
        list_unknowns(search, quantity->next);
        if (search->counter_count < MOST_COUNTERS)
            search->counters[search->counter_count++] = quantity;
    } else if (quantity != search->unknown) {
        search->unknown = quantity;
        search->unknown_count++;
    }
}

// 0 if the term does not depend on the unknown, 1 if only through sums and multiples, else more.
static u32 degree(const SourceTerm *term, const Quantity *unknown) {
    const Quantity *quantity = term ? term->quantity : NULL;
    if (!term || quantity == unknown) return term != NULL;
    if (quantity) return quantity->is_set ? 0 : degree(quantity->definition, unknown);
    u32 a = degree(term->operands[0], unknown), b = degree(term->operands[1], unknown);
    if (strchr("+-c", *term->op)) return MAX(a, b);
    if (*term->op == '*' || (same_text(term->op, "<<") && !b)) return a + b;
    return a || b || degree(term->operands[2], unknown) ? 2 : 0;
}

static bool quantity_value(const Quantity *quantity, i64 *value) {
    return term_value(&(SourceTerm){"quantity", quantity->type, .quantity = (Quantity *)quantity},
                      value);
}

static void try_solution(AddressSearch *search) {
    AccessReading *reading = search->reading;
    i64 value = 0;
    if (!term_value(reading->address, &value) ||
        (u64)search->target - (u64)value >= reading->address->type.strides[0])
        return;
    for (u32 i = 0; i < reading->rank; i++) {
        search->indices_vary |= !term_value(reading->subscripts[i], &value) ||
                                (search->solutions && value != reading->indices[i]);
        reading->indices[i] = value;
    }
    VEC_EACH (each, &reading->reader.quantities) {
        Quantity *quantity = *each;
        quantity->varies |=
            !quantity_value(quantity, &value) || (search->solutions && value != quantity->solution);
        quantity->solution = value;
    }
    search->solutions++;
}

static void solve_unknown(AddressSearch *search) {
    Quantity *unknown = search->unknown;
    i64 at[2] = {0, 0};
    unknown->is_set = true;
    for (int i = 0; i < 2; i++) {
        unknown->value = unknown->type.bits && unknown->type.bits < 32 ? i : PROBE + i;
        term_value(search->reading->address, &at[i]);
    }
    i64 step = (i64)((u64)at[1] - (u64)at[0]), distance = (i64)((u64)search->target - (u64)at[1]),
        last = unknown->value;
    for (int nudge = -1; nudge <= 1 && step && step != -1; nudge++) {
        unknown->value = (i64)((u64)last + (u64)(distance / step) + (u64)nudge);
        try_solution(search);
    }
    unknown->is_set = false;
}

static void try_rounds(AddressSearch *search, u32 level) {
    if (level == search->counter_count) {
        (search->unknown ? solve_unknown : try_solution)(search);
        return;
    }
    Quantity *counter = search->counters[level];
    i64 goes_on = 0;
    counter->is_set = term_value(counter->start, &counter->value);
    while (counter->is_set && term_value(counter->condition, &goes_on) && goes_on &&
           search->rounds++ < MOST_ROUNDS) {
        try_rounds(search, level + 1);
        counter->is_set = term_value(counter->next, &counter->value);
    }
    counter->is_set = false;
}

// READING_IN_OBJECT if there are too many unknowns.
static Certainty search_for(AccessReading *reading, i64 target) {
    AddressSearch search = {reading, .target = target};
    list_unknowns(&search, reading->address);
    for (u32 i = 0; i < search.counter_count; i++) search.counters[i]->is_set = false;
    if (search.unknown_count > 1 ||
        (search.unknown && degree(reading->address, search.unknown) != 1))
        return READING_IN_OBJECT;
    try_rounds(&search, 0);
    // A long loop is solved for, if its counter is all that is open.
    if (search.rounds > MOST_ROUNDS) {
        if (search.unknown || search.counter_count > 1 ||
            degree(reading->address, search.counters[0]) != 1)
            return READING_IN_OBJECT;
        search.unknown = search.counters[0];
        solve_unknown(&search);
    }
    if (!search.solutions) return READING_REFUTED;
    reading->has_indices = !search.indices_vary;
    VEC_EACH (each, &reading->reader.quantities)
        if (!(*each)->varies && !(*each)->definition)
            (*each)->is_set = true, (*each)->value = (*each)->solution;
    return search.unknown ? READING_SOLVED : READING_EXACT;
}

// Whether the root is of the finding's object. If so, this sets the reading's origin.
static Certainty place_root(const Record *finding, AccessReading *reading, const char *variable) {
    const Quantity *root = term_root(reading->pointer);
    const NamedValue *base = value_in(finding, VALUE_BASE, NULL);
    bool is_global = reading->reader.is_global;
    if (!root || !root->is_set) return READING_UNCHECKED;
    if (root->is_array) {
        u64 size = root->counts[0] * root->type.strides[0];
        if (variable)
            return same_text(unqualified(variable), root->name) ? READING_IN_OBJECT
                                                                : READING_REFUTED;
        if (is_global) return READING_REFUTED;
        return !size || size == (u64)record_number(finding, "object_size", 0) ? READING_IN_OBJECT
                                                                              : READING_UNCHECKED;
    }
    const NamedValue *target =
        value_in(finding, VALUE_POINTER, xformat("0x%" PRIx64, (u64)root->value));
    u64 own = target ? target->number : 0;
    reading->origin = base ? (i64)base->number : 0;
    if (!is_global) return own ? READING_REFUTED : READING_UNCHECKED;
    // The object may be a piece of a pool.
    bool is_inside =
        base && (u64)root->value - base->number <= (u64)record_number(finding, "object_size", 0);
    if (own == (u64)reading->origin || is_inside) return READING_IN_OBJECT;
    if (own && finding->kind == FINDING_HOST_POINTER) return READING_REFUTED;
    return reading->reader.guessed || !base ? READING_UNCHECKED : READING_REFUTED;
}

// The subscripts that can be computed with no help from the address.
static void compute_indices(AccessReading *reading) {
    reading->has_indices = reading->rank;
    for (u32 i = 0; i < reading->rank; i++)
        reading->has_indices &= term_value(reading->subscripts[i], &reading->indices[i]);
}

// Those that follow from the address alone. Outside an array of arrays, they are many.
static void divide_address(AccessReading *reading, i64 target, bool is_inside) {
    i64 start = 0;
    if (!term_value(reading->pointer, &start) || (reading->rank > 1 && !is_inside)) return;
    i64 rest = (i64)((u64)target - (u64)start);
    for (u32 i = 0; i < reading->rank; i++) {
        i64 stride = (i64)reading->pointer->type.strides[i];
        reading->indices[i] = rest / stride - (rest % stride < 0);
        rest -= reading->indices[i] * stride;
    }
    reading->has_indices = true;
}

static void read_access(AccessReading *reading) {
    TermReader *reader = &reading->reader;
    const Lexeme *at =
        lexeme_at(reader_vantage(reader, reader->location->lead).file, reading->mention.name.start);
    if (at->text.start != reading->mention.name.start) return;
    reader->use = at;
    // A member after the subscripts shows that the elements are structs.
    const Lexeme *after = at;
    while (after->class == LEXEME_WORD || lexeme_is(after, ". ->")) after++;
    while (lexeme_is(after, "[")) after = lexeme_after(after);
    if (lexeme_is(after, ".")) reader->element_size = 0;
    reading->pointer = reading->address = term_read_name(reader, &at);
    bool is_bare = !lexeme_is(at, "[ -> + -");
    for (; lexeme_is(at, "[") && reading->rank < MOST_RANK; at = at->partner + 1)
        reading->subscripts[reading->rank++] = term_read(reader, &(const Lexeme *){at + 1});
    if (is_bare)
        reading->subscripts[reading->rank++] =
            term_read(reader, &(const Lexeme *){lexed_text("0")});
    bool whole = reading->rank && reading->rank == reading->pointer->type.rank;
    for (u32 i = 0; i < reading->rank && (whole &= reading->pointer->type.strides[i] != 0); i++)
        reading->address = term_element(reading->address, reading->subscripts[i]);
    if (!whole) reading->address = NULL;
}

// The call may go anywhere from the pointer on, so only the address can tell the subscript.
static void read_passed_pointer(const Record *finding, AccessReading *reading,
                                const char *variable) {
    TermReader *reader = &reading->reader;
    const Lexeme *name =
        lexeme_at(reader_vantage(reader, reader->location->lead).file, reading->mention.name.start);
    const Fact *offset = record_fact(finding, "offset");
    if (name->text.start != reading->mention.name.start) return;
    reader->use = name;
    reading->pointer = term_read_name(reader, &(const Lexeme *){name});
    term_read(reader, &name); // so that the variables in it are shown
    TermType type = reading->pointer->type;
    reading->certainty = type.rank ? place_root(finding, reading, variable) : READING_REFUTED;
    if (reading->certainty != READING_IN_OBJECT || !offset || type.rank != 1 || !type.strides[0])
        return;
    reading->rank = 1;
    divide_address(reading, (i64)((u64)reading->origin + (u64)offset->number), false);
}

static AccessReading read_candidate(const Record *finding, TermReader reader, Mention mention,
                                    const char *variable) {
    AccessReading reading = {reader, mention, .certainty = READING_UNCHECKED,
                             .has_object = record_fact(finding, "offset")};
    if (mention.is_passed) return read_passed_pointer(finding, &reading, variable), reading;
    read_access(&reading);
    if (!reading.pointer) return reading;
    reading.certainty = place_root(finding, &reading, variable);
    // In rows[y][x], the fault is in the table of pointers or else in one of the rows.
    if (reading.pointer->type.rank && reading.rank > reading.pointer->type.rank) {
        if (reading.certainty == READING_IN_OBJECT) reading.rank = reading.pointer->type.rank;
        if (reading.certainty == READING_REFUTED) reading.certainty = READING_UNCHECKED;
    }
    const Fact *offset = record_fact(finding, "offset") ?: record_fact(finding, "address");
    if (reading.certainty != READING_IN_OBJECT || !reading.address || !offset) {
        compute_indices(&reading);
        return reading;
    }
    i64 target = (i64)((u64)reading.origin + (u64)offset->number);
    Certainty found = search_for(&reading, target);
    reading.certainty = MAX(found, READING_IN_OBJECT);
    // If the source was misread, none of its values can be trusted.
    if (found == READING_REFUTED) reading.reader.quantities.count = 0;
    if (!reading.has_indices &&
        (found != READING_REFUTED || term_root(reading.pointer) == reading.pointer->quantity))
        divide_address(&reading, target,
                       (u64)offset->number < (u64)record_number(finding, "object_size", 0));
    if (found == READING_REFUTED && reading.reader.guessed) reading.has_indices = false;
    return reading;
}

// A guess at a pointer says nothing about which access it was, and nor does one that fits any
// address.
static Certainty weight_of(const AccessReading *reading) {
    bool weak =
        reading->reader.guessed || (!reading->has_object && reading->certainty != READING_EXACT);
    return weak ? MIN(reading->certainty, READING_UNCHECKED) : reading->certainty;
}

AccessReading reading_of(const Record *finding, size_t location, TermReader reader,
                         const char *variable) {
    Mentions candidates = mentions_at(finding, location);
    AccessReading best = {reader, .certainty = READING_REFUTED};
    bool same_name = true, same_access = true;
    u32 possible = 0;
    VEC_EACH (mention, &candidates) {
        AccessReading next = read_candidate(finding, reader, *mention, variable);
        Certainty weight = weight_of(&next), most = weight_of(&best);
        possible += weight > READING_REFUTED;
        if (weight > most) best = next, same_name = same_access = true;
        if (weight != most) continue;
        same_name &= same_span(mention->name, best.mention.name);
        same_access &= same_span(mention->expression, best.mention.expression) ||
                       mention->name.start == best.mention.name.start;
    }
    VEC_FREE(&candidates);
    if (!possible) return best;
    if (!same_name) {
        Mention named = mention_at(finding, location);
        return named.expression.start ? read_candidate(finding, reader, named, variable)
                                      : (AccessReading){reader, .mention = named};
    }
    if (same_access) return best;
    best.mention.expression = (Span){0};
    best.has_indices &= best.certainty >= READING_IN_OBJECT && best.address;
    if (best.certainty < READING_EXACT) best.reader.quantities.count = 0;
    return best;
}

void reading_of_statement(TermReader *reader) {
    Span statement = statement_at(location_lead(reader->location));
    if (!statement.start) return;
    const Lexeme *at =
        lexeme_at(reader_vantage(reader, reader->location->lead).file, statement.start);
    for (; at->class && at->text.start < statement.start + statement.length; at++) {
        if (at->class != LEXEME_WORD || lexeme_is(at - 1, ". -> ::") || lexeme_is(at + 1, "( ="))
            continue;
        reader->use = at;
        term_read_name(reader, &(const Lexeme *){at});
    }
}
