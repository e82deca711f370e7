// Fuzz target: reads the input as a reproducer, both as it is and as the lines of one. A refusal
// must give a reason, and what is accepted must be written and read again with no change.
#include "sealed.h"

static void require(bool holds) {
    if (!holds) abort();
}

static void check_round_trip(const Reproducer *saved) {
    Reproducer again;
    size_t size = 0, second_size = 0;
    char *text = reproducer_text(saved, &size);
    require(reproducer_parse(&again, REPRODUCER_STORED, text, size, &(Error){0}));
    char *second = reproducer_text(&again, &second_size);
    require(size == second_size && !memcmp(text, second, size));
    free(text), free(second);
    reproducer_free(&again);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size) {
    for (int sealed = 0; sealed < 2; sealed++) {
        Reproducer saved;
        Error error = {0};
        bool good =
            sealed ? parse_sealed(&saved, data, size, &error)
                   : reproducer_parse(&saved, REPRODUCER_STORED, (const char *)data, size, &error);
        require(good || error.text[0]);
        if (good) check_round_trip(&saved);
        reproducer_free(&saved);
    }
    return 0;
}
