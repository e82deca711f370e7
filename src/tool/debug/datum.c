#include "tool/debug/datum.h"

#include "base/text.h"

#include <math.h>

enum {
    REGISTER_BYTES = 8,
    MEMORY_PIECE = 256,
    DEEPEST_MEMBER = 32,
    HALF_FRACTION_BITS = 10,
    HALF_BIAS = 15
};

const ValueType *datum_array_type(const ValueType *element, u64 count) {
    static Map made;
    u64 key = hash_mix(hash_mix(0, (uintptr_t)element), count);
    ValueType *type = map_get(&made, key);
    if (type) return type;
    map_put(&made, key, type = xalloc(sizeof *type));
    *type = type_array_of(element, count);
    return type;
}

const char *flaw_text(Flaw flaw) {
    switch (flaw) {
    case FLAW_COMPUTED: return "<computed from unwritten>";
    case FLAW_QUOTIENT: return "<divided by zero>";
    case FLAW_REFUSED: return "<from a bad read>";
    case FLAW_LEFT_OUT: return "<left out by --blocks>";
    case FLAW_OUTSIDE: return "<out of bounds>";
    case FLAW_FREED: return "<freed>";
    default: return "<unwritten>";
    }
}

static const WireByte *bytes_of(const Viewpoint *view, u64 bits, u64 size, Flaw flaw) {
    WireByte *bytes = ARENA_NEW(&view->machine->arena, WireByte, size + 1);
    for (u64 i = 0; i < size; i++)
        bytes[i] =
            (WireByte){i < sizeof bits ? (u8)(bits >> 8 * i) : 0, flaw ? UINT8_MAX : 0, flaw};
    return bytes;
}

static double half_value(u64 bits) {
    int exponent = bits >> HALF_FRACTION_BITS & 31;
    double fraction = (double)(bits & low_bits(HALF_FRACTION_BITS)) / (1 << HALF_FRACTION_BITS);
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                                 : ldexp(fraction + (exponent != 0), MAX(exponent, 1) - HALF_BIAS);
    return bits >> 15 & 1 ? -size : size;
}

typedef union NumberBits {
    u64 bits;
    float narrow;
    double wide;
} NumberBits;

Datum datum_of_scalar(const Viewpoint *view, const ValueType *type, Scalar scalar) {
    NumberBits number = {scalar.bits};
    if (type_kind(type) == TYPE_FLOAT && type_size(type) == sizeof(float))
        number.narrow = (float)scalar.real;
    if (type_kind(type) == TYPE_FLOAT && type_size(type) == sizeof(double))
        number.wide = scalar.real;
    return (Datum){type, .bytes = bytes_of(view, number.bits, MIN(type_size(type), 2 * sizeof(u64)),
                                           scalar.flaw)};
}

static u64 extended(u64 bits, u32 width, bool is_signed) {
    if (!width || width >= 64) return bits;
    bits <<= 64 - width;
    return is_signed ? (u64)((i64)bits >> (64 - width)) : bits >> (64 - width);
}

// `width` bits from bit `first` on.
static Scalar read_bits(const WireByte *bytes, u32 first, u32 width, bool is_signed) {
    Scalar scalar = {.flaw = bytes ? FLAW_NONE : FLAW_UNWRITTEN};
    for (u32 bit = 0; bytes && bit < width; bit++) {
        const WireByte *byte = &bytes[(first + bit) / 8];
        scalar.bits |= (u64)(byte->value >> (first + bit) % 8 & 1) << bit;
        if (byte->flawed_bits >> (first + bit) % 8 & 1) scalar.flaw = byte->flaw;
    }
    scalar.bits = extended(scalar.bits, width, is_signed);
    return scalar;
}

Scalar datum_scalar(const Viewpoint *view, Datum datum) {
    const ValueType *type = type_plain(datum.type);
    u32 size = (u32)MIN(type->size, sizeof(u64));
    Scalar scalar = read_bits(datum_bytes(view, datum, 0, size), 0, 8 * size, type->is_signed);
    NumberBits number = {type->kind == TYPE_BFLOAT ? scalar.bits << 16 : scalar.bits};
    if (!kind_is_float(type->kind))
        scalar.real = type->is_signed ? (double)(i64)scalar.bits : (double)scalar.bits;
    else if (size == sizeof(double))
        scalar.real = number.wide;
    else
        scalar.real = size == sizeof(float) || type->kind == TYPE_BFLOAT ? number.narrow
                                                                         : half_value(scalar.bits);
    return scalar;
}

// Global memory is the same to all threads, so they share the answers.
static Unpacker ask_memory(const Viewpoint *view, u64 address, u64 size) {
    ThreadId who = address >> 56 ? view->who : warp_leader(view->who);
    return machine_ask(view->machine, (WireRequest){ASK_MEMORY, who, address, size}, NULL, 0);
}

MemorySpot datum_spot(const Viewpoint *view, Datum datum) {
    Unpacker answer = ask_memory(view, datum.address, 0);
    const MemorySpot *spot = UNPACK(&answer, MemorySpot, 1);
    return spot ? *spot : (MemorySpot){0};
}

// Memory comes in aligned pieces, so that the elements of an array do not each need a question.
const WireByte *datum_bytes(const Viewpoint *view, Datum datum, u64 offset, u64 size) {
    if (!datum.in_memory) return datum.bytes ? datum.bytes + offset : NULL;
    u64 address = datum.address + offset, skipped = address % MEMORY_PIECE,
        total = align_up(skipped + size, MEMORY_PIECE);
    Unpacker answer = ask_memory(view, address - skipped, total);
    UNPACK(&answer, MemorySpot, 1);
    const WireByte *bytes = UNPACK(&answer, WireByte, total);
    return bytes ? bytes + skipped : NULL;
}

// An array of no stated length, such as dynamic shared memory, has all of its symbol.
Datum datum_of_symbol(const Viewpoint *view, const char *symbol, u64 offset,
                      const ValueType *type) {
    Unpacker answer = machine_ask_about(
        view->machine, (WireRequest){ASK_SYMBOL, warp_leader(view->who), view->frame->context, 0},
        symbol);
    u64 address = unpack_number(&answer), size = unpack_number(&answer);
    const ValueType *plain = type_plain(type);
    if (plain->kind == TYPE_ARRAY && !plain->count && type_size(plain->target))
        type = datum_array_type(plain->target, size / type_size(plain->target));
    return address ? datum_at(type, address + offset) : (Datum){.type = type};
}

static const WireByte *register_bytes(const Viewpoint *view, const char *name) {
    Unpacker answer = machine_ask_about(
        view->machine, (WireRequest){ASK_REGISTER, warp_leader(view->who), view->frame->context, 0},
        name);
    const WireByte *all = UNPACK(&answer, WireByte, WARP_LANES * REGISTER_BYTES);
    return all ? all + view->who.thread % WARP_LANES * REGISTER_BYTES : NULL;
}

// The compiler lists the homes in the order of the code, which says little where paths join. So the
// home is the one that this thread last came to. NULL if it has come to none.
static const VariableHome *present_home(const Viewpoint *view, const SourceVariable *variable) {
    if (!variable->moves.count) return variable->homes.items;
    Unpacker answer = machine_ask(
        view->machine, (WireRequest){ASK_LATEST, warp_leader(view->who), view->frame->context, 0},
        variable->moves.items, variable->moves.count * sizeof(u64));
    const u64 *latest = UNPACK(&answer, u64, WARP_LANES);
    u64 index = latest ? latest[view->who.thread % WARP_LANES] : ANY_INDEX;
    return index < variable->homes.count ? &variable->homes.items[index] : NULL;
}

Datum datum_of_variable(const Viewpoint *view, const SourceVariable *variable) {
    Datum datum = {variable->type, .variable = variable};
    const VariableHome *home = present_home(view, variable);
    u64 size = type_size(variable->type);
    bool fits = size <= REGISTER_BYTES;
    if (!home) {
        if (variable->homes.count && fits) datum.bytes = bytes_of(view, 0, size, FLAW_UNWRITTEN);
        return datum;
    }
    Scalar pointer;
    switch (home->kind) {
    case HOME_REGISTER: datum.bytes = fits ? register_bytes(view, home->name) : NULL; break;
    case HOME_CONSTANT:
        datum.bytes = fits ? bytes_of(view, home->number, size, FLAW_NONE) : NULL;
        break;
    case HOME_SYMBOL: return datum_of_symbol(view, home->name, home->number, variable->type);
    case HOME_POINTED_TO:
        pointer = read_bits(register_bytes(view, home->name), 0, 64, false);
        return pointer.flaw ? datum : datum_at(variable->type, pointer.bits + home->number);
    case HOME_UNKNOWN: break;
    }
    return datum;
}

static Datum part_of(Datum whole, const ValueType *type, u64 offset) {
    bool inside =
        offset <= type_size(whole.type) && type_size(type) <= type_size(whole.type) - offset;
    return (Datum){type, whole.bytes && inside ? whole.bytes + offset : NULL, whole.in_memory,
                   whole.address + offset, whole.variable};
}

Datum datum_element(Datum array, i64 index) {
    const ValueType *element = type_plain(array.type)->target;
    return part_of(array, element, (u64)index * type_size(element));
}

Datum datum_member(const Viewpoint *view, Datum whole, const TypeMember *member) {
    if (!member->bit_count) return part_of(whole, member->type, member->offset);
    u64 size = divide_up(member->first_bit + member->bit_count, 8);
    const WireByte *bytes = datum_bytes(
        view, part_of(whole, datum_array_type(type_builtin("char"), size), member->offset), 0,
        size);
    if (!bytes || !kind_is_integer(type_kind(member->type))) return (Datum){.type = member->type};
    // C++ takes such a field for an int.
    bool is_narrow = type_kind(member->type) == TYPE_INTEGER && member->bit_count < 32;
    return datum_of_scalar(view, is_narrow ? type_builtin("int") : member->type,
                           read_bits(bytes, member->first_bit, member->bit_count,
                                     type_plain(member->type)->is_signed));
}

static bool find_member(const Viewpoint *view, Datum whole, const char *name, Datum *found,
                        u32 depth) {
    const ValueType *type = type_plain(whole.type);
    VEC_EACH (member, &type->members) {
        if (!same_text(member->name, name)) continue;
        *found = datum_member(view, whole, member);
        return true;
    }
    VEC_EACH (member, &type->members)
        if ((member->is_base || !member->name) && depth < DEEPEST_MEMBER &&
            type_plain(member->type) != type &&
            find_member(view, datum_member(view, whole, member), name, found, depth + 1))
            return true;
    return false;
}

bool datum_find_member(const Viewpoint *view, Datum whole, const char *name, Datum *member) {
    return find_member(view, whole, name, member, 0);
}

Datum datum_referent(const Viewpoint *view, Datum datum) {
    const ValueType *type = type_plain(datum.type);
    if (type->kind != TYPE_REFERENCE) return datum;
    Scalar pointer = datum_scalar(view, datum);
    return pointer.flaw ? (Datum){.type = type->target} : datum_at(type->target, pointer.bits);
}
