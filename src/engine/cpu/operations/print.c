// Reads the format and the arguments through the checks, and lets the C library convert each one.
#include "engine/cpu/operations/print.h"

#include "base/text.h"
#include "check/access/print_arguments.h"
#include "device/printout.h"
#include "engine/cpu/access/transfer.h"
#include "engine/cpu/operations/arith/format.h"

#include <stdio.h>

enum { LONGEST_TEXT = 1 << 16, MOST_KEPT_BYTES = 8 << 20, WIDEST_FIELD = 1 << 12 };

typedef struct Printed {
    u64 cluster, order;
    char *text;
    size_t size;
} Printed;

typedef struct Printout {
    VEC(Printed) kept;
    size_t bytes;
} Printout;

static int in_order(const void *left, const void *right) {
    const Printed *a = left, *b = right;
    if (a->cluster != b->cluster) return a->cluster < b->cluster ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

void print_flush(Run *run) {
    Printout *printout = run->printout;
    if (!printout) return;
    qsort(printout->kept.items, printout->kept.count, sizeof(Printed), in_order);
    VEC_EACH (printed, &printout->kept) {
        printout_add(&run->launch->info, printed->text, printed->size);
        free(printed->text);
    }
    VEC_FREE(&printout->kept);
    free(printout);
    run->printout = NULL;
}

static void keep(Run *run, Printed printed) {
    pthread_mutex_lock(&run->lock);
    if (!run->printout) run->printout = xalloc(sizeof(Printout));
    Printout *printout = run->printout;
    printed.order = printout->kept.count;
    VEC_PUSH(&printout->kept, printed);
    if ((printout->bytes += printed.size + sizeof printed) > MOST_KEPT_BYTES) print_flush(run);
    pthread_mutex_unlock(&run->lock);
}

char *print_read_text(Warp *warp, const Site *site, u32 lane, u64 address) {
    // A string literal is never written, so there is nothing to check but where it ends.
    const Allocation *literal = warp->run->plain ? NULL : memory_near(address);
    if (literal && literal->name && starts_with(literal->name, "$str") &&
        address == literal->base && memory_holds(literal, address, 1) &&
        literal->size <= LONGEST_TEXT && !literal->data[literal->size - 1])
        return xformat("%s", (const char *)literal->data);
    VEC(char) text = {0};
    for (u64 byte; text.count < LONGEST_TEXT &&
                   transfer_read(warp, site, lane, address++, 1, USE_PRINT, &byte) && byte;)
        VEC_PUSH(&text, (char)byte);
    VEC_PUSH(&text, '\0');
    return text.items;
}

typedef struct PrintCall {
    Warp *warp;
    const Site *site;
    u32 lane;
    u64 buffer, next; // the addresses of the first and the next argument
    i32 count;
    Conversion conversion; // that is being printed
    PrintCheck check;
} PrintCall;

// After a conversion that does not fit, the holes and the end of the buffer are no new fault.
static u64 word_if_passed(const PrintCall *call, u64 address) {
    const PrintSite *passed = call->check.passed;
    u64 word = 0;
    for (u32 i = 0; i < passed->count; i++)
        if (address - call->buffer - passed->arguments[i].offset < passed->arguments[i].size)
            transfer_read(call->warp, call->site, call->lane, address, 4, USE_PRINT, &word);
    return word;
}

static u64 take(PrintCall *call, u32 size, NumberKind kind) {
    u64 value = 0;
    call->conversion.size = size;
    call->conversion.kind = kind;
    if (warp_checks(call->warp, CHECK_API)) print_check_conversion(&call->check, call->conversion);
    call->next = align_up(call->next, size) + size;
    call->count++;
    if (!call->check.misread) {
        transfer_read(call->warp, call->site, call->lane, call->next - size, size, USE_PRINT,
                      &value);
        return value;
    }
    for (u32 at = 0; at < size; at += 4)
        value |= word_if_passed(call, call->next - size + at) << at * 8;
    return value;
}

static int take_number(PrintCall *call, const char **at) {
    long number = 0;
    if (**at == '*') {
        (*at)++;
        number = (i32)take(call, 4, NUMBER_INTEGER);
    } else if (**at >= '0' && **at <= '9') {
        number = strtol(*at, (char **)at, 10);
    }
    return (int)MAX(MIN(number, WIDEST_FIELD), -WIDEST_FIELD);
}

// Prints the conversion that follows a percent sign, and returns its end.
static const char *convert(PrintCall *call, FILE *out, const char *start) {
    const char *at = start + strspn(start, "-+ #0");
    size_t length = strspn(start, "-+ #0123456789.*hlzjtL");
    call->conversion = (Conversion){.text = start - 1, .length = (u32)length + 1 + !!start[length]};
    int flags = (int)MIN(at - start, 8), width = take_number(call, &at), precision = -1;
    if (*at == '.') at++, precision = take_number(call, &at);
    size_t modifiers = strspn(at, "hlzjtL");
    bool wide = modifiers && *at != 'h';
    char letter = at[modifiers], format[32];
    bool integer = letter && strchr("diouxX", letter);
    snprintf(format, sizeof format, "%%%.*s*.*%.*s%c", flags, start,
             integer ? (wide ? 2 : (int)MIN(modifiers, 2)) : 0, wide ? "ll" : at, letter);
    if (integer && wide) {
        fprintf(out, format, width, precision,
                take(call, 8, strchr("xX", letter) ? NUMBER_UNKNOWN : NUMBER_INTEGER));
    } else if (integer || letter == 'c') {
        fprintf(out, format, width, precision, (u32)take(call, 4, NUMBER_INTEGER));
    } else if (letter && strchr("fFeEgGaA", letter)) {
        fprintf(out, format, width, precision, double_of(take(call, 8, NUMBER_FLOAT)));
    } else if (letter == 'p') {
        fprintf(out, format, width, precision, memory_pointer(take(call, 8, NUMBER_INTEGER)));
    } else if (letter == 's') {
        u64 address = take(call, 8, NUMBER_INTEGER);
        if (call->check.misread) address = 0;
        char *text = address ? print_read_text(call->warp, call->site, call->lane, address) : NULL;
        fprintf(out, format, width, precision, text ? text : "(null)");
        free(text);
    } else {
        fputc('%', out);
        return letter == '%' ? at + modifiers + 1 : start;
    }
    return at + modifiers + 1;
}

i32 print_formatted(Warp *warp, const PrintSite *passed, u32 lane, u64 format, u64 arguments) {
    if (!format) return -1;
    static const PrintSite none = {.known = true};
    const Site *site = passed->site;
    PrintCall call = {warp,
                      site,
                      lane,
                      arguments,
                      arguments,
                      .check = {.passed = arguments ? passed : &none,
                                .launch = &warp->run->launch->info,
                                .place = context_place(warp->context, site->place),
                                .block = warp->block->index,
                                .thread = warp->index * WARP_SIZE + lane}};
    Printed printed = {.cluster = warp->run->seeded ? 0 : warp->block->cluster->index};
    char *text = print_read_text(warp, site, lane, format);
    FILE *out = open_memstream(&printed.text, &printed.size);
    for (const char *at = text; *at;) {
        if (*at == '%')
            at = convert(&call, out, at + 1);
        else
            fputc(*at++, out);
    }
    fclose(out);
    free(text);
    if (warp->run->launch->silent) {
        free(printed.text);
        return call.count;
    }
    keep(warp->run, printed);
    return call.count;
}
