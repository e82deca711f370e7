#include "check/access/print_arguments.h"

#include "check/words.h"

static const char *name_of(u32 size, NumberKind kind) {
    if (size == 4) return kind == NUMBER_FLOAT ? "a 32-bit value" : "a 32-bit integer";
    return kind == NUMBER_FLOAT     ? "a floating-point number"
           : kind == NUMBER_INTEGER ? "a 64-bit integer"
                                    : "a 64-bit value";
}

static const char *advice_for(const PrintArgument *argument) {
    if (!argument)
        return "pass an argument for each conversion, and write %% for a percent sign. The "
               "compiler also drops an argument that was never assigned";
    if (argument->size == 4) return "print it with %d or %u, or cast it to the type that is meant";
    if (argument->kind == NUMBER_FLOAT) return "print it with %f or %g, or cast it to an integer";
    return "print a size_t or long long with %llu or %lld, a pointer with %p, and a float or "
           "double with %f; or cast it to the type that is meant";
}

// `argument` is NULL if there is none.
static void report(PrintCheck *check, Conversion conversion, const PrintArgument *argument) {
    u64 key = hash_place(FINDING_ARGUMENT_MISMATCH, check->place);
    check->misread = true;
    if (finding_repeat(key, 1)) return;
    // The low half of a last integer is all of it, as long as the number is small. And a value of
    // the right size may have had its bits reinterpreted, which leaves no trace.
    bool may_work = argument && argument->size == 8 &&
                    (conversion.size == 8 ||
                     (argument->kind != NUMBER_FLOAT && check->taken + 1 == check->passed->count));
    Phrase shown = phrase("%.*s", (int)conversion.length, conversion.text);
    Finding *finding =
        argument
            ? finding_new(FINDING_ARGUMENT_MISMATCH, may_work ? SEVERITY_WARNING : SEVERITY_ERROR,
                          MARK_SYMBOL " gives printf %s for %s", check->launch->kernel,
                          name_of(argument->size, argument->kind), shown.text)
            : finding_new(FINDING_ARGUMENT_MISMATCH, SEVERITY_ERROR,
                          MARK_SYMBOL " gives printf no argument for %s", check->launch->kernel,
                          shown.text);
    finding_at_device(finding, "call", check->place, "argument %u after the format, in %s",
                      check->taken + 1,
                      words_thread(check->launch, check->block, check->thread).text);
    finding_at_launch(finding, check->launch);
    if (argument && argument->size != conversion.size)
        finding_note(finding,
                     "%s takes %u bytes and the argument has %u. A kernel's arguments lie side by "
                     "side in memory, so those after it may be misread too",
                     shown.text, conversion.size, argument->size);
    finding_help(finding, "%s", advice_for(argument));
    finding_number(finding, "block", (i64)check->block);
    finding_number(finding, "thread", check->thread);
    finding_send(finding, key, 1);
}

void print_check_conversion(PrintCheck *check, Conversion conversion) {
    if (!check->passed->known || check->misread) return;
    if (check->taken == check->passed->count) {
        report(check, conversion, NULL);
        return;
    }
    const PrintArgument *argument = &check->passed->arguments[check->taken];
    if (argument->constant && argument->size == 8 && conversion.size == 4) {
        check->taken += check->half_taken;
        check->half_taken = !check->half_taken;
    } else if (argument->size != conversion.size || check->half_taken ||
               (argument->size == 8 && argument->kind && conversion.kind &&
                argument->kind != conversion.kind)) {
        report(check, conversion, argument);
    } else {
        check->taken++;
    }
}
