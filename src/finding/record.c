// The reading side of the journal. A faulty program can overwrite its own, so nothing is trusted.
#include "finding/record.h"
#include "base/text.h"
#include "finding/journal.h"

#include <string.h>

static const char *or_null(const char *text) { return *text ? text : NULL; }

static void add_frame(Record *record, Frame frame) {
    if (record->locations.count) VEC_PUSH(&VEC_LAST(&record->locations).frames, frame);
}

static void add_item(Record *record, const JournalItem *item, const char *name, const char *text) {
    switch ((ItemTag)item->tag) {
    case ITEM_MESSAGE: record->message = text; break;
    case ITEM_LOCATION:
        VEC_PUSH(&record->locations, (Location){.role = name, .label = text});
        break;
    case ITEM_DEVICE_FRAME:
        add_frame(record, (Frame){.file = or_null(text),
                                  .function = or_null(name),
                                  .line = (u32)(item->number >> 32),
                                  .column = (u32)item->number});
        break;
    case ITEM_HOST_FRAME:
        add_frame(record, (Frame){.module = name, .address = item->number});
        break;
    case ITEM_NOTE: VEC_PUSH(&record->notes, text); break;
    case ITEM_HELP: VEC_PUSH(&record->helps, text); break;
    case ITEM_NUMBER: VEC_PUSH(&record->facts, (Fact){name, NULL, (i64)item->number}); break;
    case ITEM_STRING: VEC_PUSH(&record->facts, (Fact){name, text, 0}); break;
    case ITEM_AMENDS: VEC_PUSH(&record->amends, item->number); break;
    case ITEM_EDIT:
        VEC_PUSH(&record->edits,
                 (SourceEdit){name, (u32)(item->number >> 32), (u32)item->number, .text = text});
        break;
    case ITEM_EDIT_END:
        if (!record->edits.count) break;
        VEC_LAST(&record->edits).end_line = (u32)(item->number >> 32);
        VEC_LAST(&record->edits).end_column = (u32)item->number;
        break;
    default:
        if (record->locations.count)
            VEC_PUSH(&VEC_LAST(&record->locations).values,
                     (NamedValue){item->tag - ITEM_VALUE, name, text, item->number});
    }
}

static Record read_entry(const JournalEntry *entry) {
    Record record = {
        .kind = entry->kind, .severity = entry->severity, .message = "", .key = entry->key};
    record.count = journal_entry_count(entry);
    for (u32 at = 0; at + sizeof(JournalItem) < entry->item_bytes;) {
        const JournalItem *item = (const JournalItem *)(entry->items + at);
        if (item->size <= sizeof *item || item->size % 8 || item->size > entry->item_bytes - at)
            break;
        size_t room = item->size - sizeof *item, name_bytes = strnlen(item->strings, room) + 1;
        if (name_bytes >= room || item->strings[room - 1]) break;
        add_item(&record, item, item->strings, item->strings + name_bytes);
        at += item->size;
    }
    return record;
}

static void drop_withdrawn(Records *records) {
    size_t kept = 0;
    VEC_EACH (record, records) {
        if (record->count)
            records->items[kept++] = *record;
        else
            record_free(record);
    }
    records->count = kept;
}

// The revision is left behind with the old texts and no count.
static void revise(Record *old, Record *revision) {
    Record revised = *revision;
    revised.count = old->count;
    revised.key = old->key;
    *revision = *old;
    revision->count = 0;
    *old = revised;
}

Records records_read(const Journal *from) {
    Records records = {0};
    VEC(u64) positions = {0};
    u64 used = from->used;
    used = MIN(used, JOURNAL_BYTES - sizeof *from);
    for (u64 at = 0; at + sizeof(JournalEntry) <= used;) {
        const JournalEntry *entry = (const JournalEntry *)(from->entries + at);
        if (entry->size % _Alignof(JournalEntry) || entry->size > used - at ||
            entry->size < offsetof(JournalEntry, items) + entry->item_bytes ||
            entry->kind >= FINDING_KIND_COUNT || entry->severity > SEVERITY_NOTE) {
            VEC_PUSH(&records, (Record){FINDING_INCOMPLETE, SEVERITY_NOTE, .count = 1,
                                        .message = "the program overwrote warpgrind's record of "
                                                   "its findings, so some are lost"});
            break;
        }
        VEC_PUSH(&records, read_entry(entry));
        for (size_t i = entry->revises ? positions.count : 0; i-- > 0;)
            if (positions.items[i] + 1 == entry->revises)
                revise(&records.items[i], &VEC_LAST(&records));
        VEC_PUSH(&positions, at);
        at += entry->size;
    }
    VEC_FREE(&positions);
    drop_withdrawn(&records);
    return records;
}

void record_free(Record *record) {
    VEC_EACH (location, &record->locations)
        VEC_FREE(&location->frames), VEC_FREE(&location->values);
    VEC_FREE(&record->locations);
    VEC_FREE(&record->notes);
    VEC_FREE(&record->helps);
    VEC_FREE(&record->facts);
    VEC_FREE(&record->amends);
    VEC_FREE(&record->edits);
    VEC_FREE(&record->tests);
}

void records_free(Records *records) {
    VEC_EACH (record, records) record_free(record);
    VEC_FREE(records);
}

const Fact *record_fact(const Record *record, const char *name) {
    VEC_EACH (fact, &record->facts)
        if (strcmp(fact->name, name) == 0) return fact;
    return NULL;
}

i64 record_number(const Record *record, const char *name, i64 otherwise) {
    const Fact *fact = record_fact(record, name);
    return fact && !fact->string ? fact->number : otherwise;
}

const char *record_string(const Record *record, const char *name, const char *otherwise) {
    const Fact *fact = record_fact(record, name);
    return fact && fact->string ? fact->string : otherwise;
}

void record_drop_facts(Record *record, const char *prefix) {
    size_t kept = 0;
    VEC_EACH (fact, &record->facts)
        if (!starts_with(fact->name, prefix)) record->facts.items[kept++] = *fact;
    record->facts.count = kept;
}

void record_set_cause(Record *record, const char *cause) {
    record_drop_facts(record, "cause");
    VEC_PUSH(&record->facts, (Fact){"cause", cause, 0});
}
