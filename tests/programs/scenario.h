// Many scenarios in one program, run as PROGRAM NAME [fixed]. See docs/testing.md.
#pragma once
#include <cstdio>
#include <cstdlib>
#include <cstring>

struct Scenario {
    const char *name;
    void (*run)(bool fixed);
    Scenario *next;
    static inline Scenario *first;

    Scenario(const char *name, void (*run)(bool)) : name(name), run(run), next(first) {
        first = this;
    }
};

// A correct program: it must be silent and exit with 0.
#define OK(name)                                                                                   \
    static void scenario_##name(bool);                                                             \
    static Scenario entry_##name(#name, scenario_##name);                                          \
    static void scenario_##name([[maybe_unused]] bool fixed)

// It must give the expected findings, and be silent when `fixed` is true.
#define BUG(name) OK(name)

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            printf("%s:%d: CHECK failed: %s\n", __FILE__, __LINE__, #condition);                   \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

int main(int argc, char **argv) {
    for (Scenario *scenario = Scenario::first; scenario && argc > 1; scenario = scenario->next) {
        if (strcmp(scenario->name, argv[1]) != 0) continue;
        scenario->run(argc > 2 && strcmp(argv[2], "fixed") == 0);
        return 0;
    }
    for (Scenario *scenario = Scenario::first; scenario; scenario = scenario->next)
        puts(scenario->name);
    return 2;
}
