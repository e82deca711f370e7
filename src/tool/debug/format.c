#include "tool/debug/format.h"

#include "tool/report/words.h"

#include <inttypes.h>
#include <math.h>

enum {
    MOST_REPEATS = 10, // that are written out
    DEEPEST_VALUE = 20,
    MOST_SCALARS = 100000,   // of one value
    MOST_COMPARED = 1 << 20, // bytes, in looking for repeats
};

typedef struct Formatter {
    const Viewpoint *view;
    ValueStyle style;
    FILE *out;
    u32 depth, elements, scalars;
} Formatter;

static void write_character(FILE *out, u8 byte, char quote) {
    static const char plain[] = "\a\b\f\n\r\t\v\\", escaped[] = "abfnrtv\\";
    const char *special = byte ? strchr(plain, byte) : NULL;
    if (special || byte == (u8)quote)
        fprintf(out, "\\%c", special ? escaped[special - plain] : quote);
    else
        fprintf(out, byte < ' ' || byte > '~' ? "\\%03o" : "%c", byte);
}

static void write_char_value(FILE *out, i64 value) {
    fprintf(out, "%" PRId64 " '", value);
    write_character(out, (u8)value, '\'');
    fputc('\'', out);
}

static void write_float(FILE *out, const ValueType *type, Scalar scalar) {
    u32 fraction_bits = type->size == 8             ? 52
                        : type->size == 4           ? 23
                        : type->kind == TYPE_BFLOAT ? 7
                                                    : 10;
    if (isnan(scalar.real))
        fprintf(out, "%snan(0x%" PRIx64 ")", signbit(scalar.real) ? "-" : "",
                scalar.bits & ((UINT64_C(1) << fraction_bits) - 1));
    else
        fprintf(out, "%.*g", type->size == 8 ? 17 : type->size == 4 ? 9 : 5, scalar.real);
}

// A float is first made an integer, as gdb does.
static void write_in_base(FILE *out, char letter, const ValueType *type, Scalar scalar) {
    u32 spare = 64 - 8 * (u32)MIN(type->size, sizeof(u64));
    bool is_real = kind_is_float(type->kind) && fabs(scalar.real) < 0x1p63;
    u64 top = (is_real ? (u64)(i64)scalar.real : scalar.bits) << spare, bits = top >> spare;
    switch (letter) {
    case 'x': fprintf(out, "0x%" PRIx64, bits); break;
    case 'z': fprintf(out, "0x%0*" PRIx64, (int)(64 - spare) / 4, bits); break;
    case 'o': fprintf(out, "%#" PRIo64, bits); break;
    case 'u': fprintf(out, "%" PRIu64, bits); break;
    case 'c': write_char_value(out, type->is_signed ? (i8)bits : (u8)bits); break;
    case 't':
        for (int bit = bits ? 63 - __builtin_clzll(bits) : 0; bit >= 0; bit--)
            fputc('0' + (int)(bits >> bit & 1), out);
        break;
    default: fprintf(out, "%" PRId64, (i64)top >> spare);
    }
}

static void write_integer(FILE *out, const ValueType *type, Scalar scalar) {
    u64 kept = type->size < sizeof(u64) ? (UINT64_C(1) << 8 * type->size) - 1 : UINT64_MAX;
    VEC_EACH (enumerator, &type->enumerators)
        if (!(((u64)enumerator->value ^ scalar.bits) & kept))
            return (void)fputs(enumerator->name, out);
    if (type->kind == TYPE_BOOL && scalar.bits <= 1)
        fputs(scalar.bits ? "true" : "false", out);
    else if (type->kind == TYPE_CHAR)
        write_char_value(out, (i64)scalar.bits);
    else
        fprintf(out, type->is_signed ? "%" PRId64 : "%" PRIu64, scalar.bits);
}

static bool is_text(const Formatter *formatter, const ValueType *element) {
    return type_kind(element) == TYPE_CHAR && type_size(element) == 1 && !formatter->style.letter;
}

// Up to its first zero, if it is all there.
static void write_pointed_text(Formatter *formatter, u64 address) {
    u32 length = 0, most = MIN(formatter->style.elements, USUAL_ELEMENTS);
    const WireByte *bytes =
        datum_bytes(formatter->view, datum_at(type_builtin("char"), address), 0, most);
    while (bytes && length < most && bytes[length].value && !bytes[length].flaw) length++;
    if (!bytes || bytes->flaw) return;
    fputs(" \"", formatter->out);
    for (u32 i = 0; i < length; i++) write_character(formatter->out, bytes[i].value, '"');
    fputs(length == most || bytes[length].flaw ? "\"..." : "\"", formatter->out);
}

static void write_type_prefix(const Formatter *formatter, const ValueType *type) {
    if (!formatter->style.typed || formatter->depth) return;
    char *name = type_declaration(type, "");
    fprintf(formatter->out, "(%s) ", name);
    free(name);
}

static void write_value(Formatter *formatter, Datum datum);

static void write_scalar(Formatter *formatter, Datum datum) {
    const ValueType *type = type_plain(datum.type);
    Scalar scalar = datum_scalar(formatter->view, datum);
    char letter = formatter->style.letter == 'f' ? 0 : formatter->style.letter;
    FILE *out = formatter->out;
    if (scalar.flaw) {
        fputs(flaw_text(scalar.flaw), out);
    } else if (type->kind == TYPE_REFERENCE) {
        write_type_prefix(formatter, datum.type);
        fprintf(out, "@0x%" PRIx64 ": ", scalar.bits);
        formatter->depth++;
        write_value(formatter, datum_at(type->target, scalar.bits));
        formatter->depth--;
    } else if (letter) {
        write_in_base(out, letter, type, scalar);
    } else if (type->kind == TYPE_POINTER) {
        if (!is_text(formatter, type->target)) write_type_prefix(formatter, datum.type);
        fprintf(out, "0x%" PRIx64, scalar.bits);
        if (is_text(formatter, type->target)) write_pointed_text(formatter, scalar.bits);
    } else {
        (kind_is_float(type->kind) ? write_float : write_integer)(out, type, scalar);
    }
}

static void write_wide(Formatter *formatter, Datum datum) {
    const ValueType *type = type_plain(datum.type), *half = type_integer(sizeof(u64), false);
    datum.type = datum_array_type(half, 2);
    Scalar low = datum_scalar(formatter->view, datum_element(datum, 0)),
           high = datum_scalar(formatter->view, datum_element(datum, 1));
    if (low.flaw || high.flaw) return (void)fputs(flaw_text(low.flaw ?: high.flaw), formatter->out);
    if (formatter->style.letter == 'x')
        return (void)fprintf(formatter->out, "0x%016" PRIx64 "%016" PRIx64, high.bits, low.bits);
    bool negative = type->is_signed && (i64)high.bits < 0;
    unsigned __int128 bits = (unsigned __int128)high.bits << 64 | low.bits,
                      rest = negative ? -bits : bits;
    char digits[sizeof "340282366920938463463374607431768211455"] = "",
                       *first = digits + sizeof digits - 1;
    do *--first = (char)('0' + rest % 10);
    while (rest /= 10);
    fprintf(formatter->out, "%s%s", negative ? "-" : "", first);
}

static bool same_bytes(const WireByte *a, const WireByte *b, u64 size) {
    for (u64 i = 0; i < size; i++)
        if ((a[i].value ^ b[i].value) & ~a[i].flawed_bits || a[i].flawed_bits != b[i].flawed_bits ||
            a[i].flaw != b[i].flaw)
            return false;
    return true;
}

// How many elements from this one on are alike, among the first `known`.
static u64 run_length(const WireByte *bytes, u64 size, u64 index, u64 known) {
    u64 end = index + 1;
    while (size && end < known && same_bytes(bytes + index * size, bytes + end * size, size)) end++;
    return end - index;
}

static bool has_flaw(const WireByte *bytes, u64 size) {
    for (u64 i = 0; i < size; i++)
        if (bytes[i].flaw) return true;
    return false;
}

// One zero at its end is left out.
static void write_text(Formatter *formatter, const WireByte *bytes, u64 count) {
    FILE *out = formatter->out;
    count -= !bytes[count - 1].value;
    bool open = false;
    u64 at = 0;
    for (u64 run; at < count && formatter->elements < formatter->style.elements; at += run) {
        run = run_length(bytes, 1, at, count);
        if (run > MOST_REPEATS) {
            fprintf(out, "%s%s'", open ? "\"" : "", at ? ", " : "");
            write_character(out, bytes[at].value, '\'');
            fprintf(out, "' <repeats %" PRIu64 " times>", run);
        } else {
            if (!open) fputs(at ? ", \"" : "\"", out);
            for (u64 i = 0; i < run; i++) write_character(out, bytes[at].value, '"');
        }
        open = run <= MOST_REPEATS;
        formatter->elements += (u32)MIN(run, MOST_REPEATS);
    }
    fprintf(out, "%s%s", !count ? "\"\"" : open ? "\"" : "", at < count ? "..." : "");
}

static void write_array(Formatter *formatter, Datum array) {
    const ValueType *type = type_plain(array.type);
    u64 size = type_size(type->target), known = size ? MIN(type->count, MOST_COMPARED / size) : 0,
        at = 0;
    const WireByte *bytes = datum_bytes(formatter->view, array, 0, known * size);
    if (bytes && known && known == type->count && is_text(formatter, type->target) &&
        !has_flaw(bytes, known))
        return write_text(formatter, bytes, known);
    fputc('{', formatter->out);
    for (u64 run; at < type->count && formatter->elements < formatter->style.elements &&
                  formatter->scalars < MOST_SCALARS;
         at += run) {
        if ((run = bytes ? run_length(bytes, size, at, known) : 1) <= MOST_REPEATS) run = 1;
        Datum element = datum_element(array, (i64)at);
        if (bytes && at < known) element = (Datum){element.type, .bytes = bytes + at * size};
        if (at) fputs(", ", formatter->out);
        write_value(formatter, element);
        if (run > 1) fprintf(formatter->out, " <repeats %" PRIu64 " times>", run);
        if (type_kind(type->target) != TYPE_ARRAY)
            formatter->elements += (u32)MIN(run, MOST_REPEATS);
    }
    fputs(at < type->count ? "...}" : "}", formatter->out);
}

static void write_struct(Formatter *formatter, Datum whole) {
    const ValueType *type = type_plain(whole.type);
    fputs(type->members.count ? "{" : "{<No data fields>", formatter->out);
    VEC_EACH (member, &type->members) {
        if (formatter->scalars >= MOST_SCALARS) break;
        if (member > type->members.items) fputs(", ", formatter->out);
        if (member->is_base)
            fprintf(formatter->out, "<%s> = ", type_plain(member->type)->name ?: "base");
        else if (member->name)
            fprintf(formatter->out, "%s = ", member->name);
        u32 elements = formatter->elements;
        write_value(formatter, datum_member(formatter->view, whole, member));
        if (formatter->depth == 1) formatter->elements = elements;
    }
    fputc('}', formatter->out);
}

static void write_value(Formatter *formatter, Datum datum) {
    const ValueType *type = type_plain(datum.type);
    bool is_whole = type->kind == TYPE_ARRAY || type->kind == TYPE_STRUCT;
    formatter->scalars++;
    if (datum_is_lost(datum)) {
        fputs("<optimized out>", formatter->out);
    } else if ((is_whole && formatter->style.brief) || formatter->depth > DEEPEST_VALUE) {
        fputs("...", formatter->out);
    } else if (is_whole) {
        formatter->depth++;
        (type->kind == TYPE_ARRAY ? write_array : write_struct)(formatter, datum);
        formatter->depth--;
    } else if (type->kind == TYPE_INTEGER && type->size == 2 * sizeof(u64)) {
        write_wide(formatter, datum);
    } else if (type->kind == TYPE_VOID || !type->size || type->size > sizeof(u64)) {
        fprintf(formatter->out, "<%s>", type->name ?: "unknown type");
    } else {
        write_scalar(formatter, datum);
    }
}

char *format_value(const Viewpoint *view, Datum datum, ValueStyle style) {
    Writer text;
    if (!style.elements) style.elements = USUAL_ELEMENTS;
    write_value(&(Formatter){view, style, .out = writer_open(&text)}, datum);
    return writer_close(&text);
}
