// The table by which both the reader and the writer know the lines of a reproducer.
#pragma once
#include "finding/reproducer/reproducer.h"

#define CONTENTS_MARK '|'          // begins each line of bytes or PTX
#define LAST_LINE "end crc32=%08x" // the sum is of all lines before it

typedef enum SavedFieldType { SAVED_NUMBER, SAVED_HEX, SAVED_TEXT } SavedFieldType;

// `name=value`, or `name=1,2,3` for an array. One that is left out is zero.
typedef struct SavedField {
    const char *name;
    SavedFieldType type;
    size_t offset, count;
    u64 most; // of each number
    bool only_in_draft;
} SavedField;

// What follows a line whose record begins with a SavedSpan.
typedef enum SavedContents { CONTENTS_NONE, CONTENTS_BYTES, CONTENTS_TEXT } SavedContents;

typedef struct SavedLine {
    const char *keyword;
    const SavedField *fields; // the last has no name
    size_t offset, size;      // of the record or the vector in a Reproducer, and of one record
    size_t most;              // records in the vector; 0 if it is no vector
    SavedContents contents;
    bool only_in_draft;
} SavedLine;

typedef VEC(u8) SavedRecords; // any of a Reproducer's vectors

extern const SavedLine saved_lines[]; // in the order of writing; the last has no keyword

u32 saved_crc32(u32 so_far, const void *bytes, size_t size); // as zlib's
