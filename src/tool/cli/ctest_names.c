#include "tool/cli/ctest_names.h"

#include "finding/test_log.h"
#include "tool/cli/paths.h"
#include "tool/cli/process.h"
#include "tool/report/words.h"

#include <dirent.h>
#include <fcntl.h>
#include <jansson.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SECONDS_TO_LIST = 120 };

typedef struct RunFile {
    u64 number;
    Texts texts; // by CtestField
    Texts arguments;
    Map variables;   // a set of their hashes
    size_t position; // of its test in the list
    const char *name;
} RunFile;

static bool read_run(const char *path, RunFile *run) {
    FILE *file = fopen(path, "re");
    if (!file) return false;
    char *text = NULL;
    for (size_t room = 0; getdelim(&text, &room, '\0', file) > 0;) {
        if (run->texts.count < CTEST_FIELD_COUNT)
            VEC_PUSH(&run->texts, xformat("%s", text));
        else if (run->arguments.count < strtoull(run->texts.items[CTEST_ARGUMENT_COUNT], NULL, 10))
            VEC_PUSH(&run->arguments, xformat("%s", text));
        else
            map_put(&run->variables, strtoull(text, NULL, 16), run);
    }
    free(text);
    fclose(file);
    return run->arguments.count;
}

// Listing tests empties the log of the last run, so CTest is given a folder of its own, which names
// the real one. It runs unchecked, and NULL is returned if it fails.
static json_t *ask_for_list(const Texts *texts) {
    Error error;
    const char *folder = scratch_subfolder(false, &error);
    FILE *file = folder ? fopen(xformat("%s/CTestTestfile.cmake", folder), "we") : NULL;
    if (!file) return NULL;
    fprintf(file, "subdirs([=====[%s]=====])\n", texts->items[CTEST_BUILD_FOLDER]);
    fclose(file);
    const char *configuration = texts->items[CTEST_CONFIGURATION];
    const char *command[] = {"env",
                             "-u",
                             "WARPGRIND_RECORDS",
                             "-u",
                             "LD_PRELOAD",
                             "-C",
                             folder,
                             texts->items[CTEST_PROGRAM],
                             "--show-only=json-v1",
                             *configuration ? "-C" : NULL,
                             configuration,
                             NULL};
    int output = memfd_create("tests", MFD_CLOEXEC),
        nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    Child ctest;
    if (child_start(&ctest, "/usr/bin/env", (char *const *)command,
                    (Streams){nowhere, output, nowhere}, &error))
        for (double end = seconds_now() + SECONDS_TO_LIST;
             !ctest.ended && !ctest.interrupts && seconds_now() < end;)
            child_wait(&ctest, 100);
    lseek(output, 0, SEEK_SET);
    FILE *answer = fdopen(output, "r");
    json_t *list = answer ? json_loadf(answer, 0, NULL) : NULL;
    if (answer) fclose(answer);
    close(nowhere);
    return list;
}

typedef VEC(size_t) TestPositions;

typedef struct TestList {
    const json_t *tests;
    Map by_last_word; // of their commands; TestPositions
} TestList;

static const char *word_from_end(const json_t *test, size_t back) {
    const json_t *command = json_object_get(test, "command");
    return json_string_value(json_array_get(command, json_array_size(command) - 1 - back));
}

static const TestList *list_for(const RunFile *run) {
    static Map lists;
    u64 key = hash_mix(hash_text(run->texts.items[CTEST_BUILD_FOLDER]),
                       hash_text(run->texts.items[CTEST_CONFIGURATION]));
    TestList *list = map_get(&lists, key);
    if (list) return list;
    map_put(&lists, key, list = xalloc(sizeof *list));
    list->tests = json_object_get(ask_for_list(&run->texts), "tests");
    for (size_t i = 0; i < json_array_size(list->tests); i++) {
        u64 word = hash_text(word_from_end(json_array_get(list->tests, i), 0) ?: "");
        TestPositions *positions = map_get(&list->by_last_word, word);
        if (!positions) map_put(&list->by_last_word, word, positions = xalloc(sizeof *positions));
        VEC_PUSH(positions, i);
    }
    return list;
}

static const json_t *property_of(const json_t *test, const char *name) {
    size_t i = 0;
    const json_t *property = NULL;
    json_array_foreach(json_object_get(test, "properties"), i, property) {
        if (same_text(json_string_value(json_object_get(property, "name")), name))
            return json_object_get(property, "value");
    }
    return NULL;
}

// How well a test's description fits the run: 0 if not at all. The command may be only the end of
// the arguments, since a script's interpreter or a memory checker goes before it.
static u64 fit_of(const json_t *test, const RunFile *run) {
    size_t words = json_array_size(json_object_get(test, "command")), i = 0;
    if (!words || words > run->arguments.count) return 0;
    for (size_t back = 0; back < words; back++)
        if (!same_text(word_from_end(test, back),
                       run->arguments.items[run->arguments.count - 1 - back]))
            return 0;
    char *folder = realpath(json_string_value(property_of(test, "WORKING_DIRECTORY")) ?: "", NULL);
    bool in_folder = same_text(folder, run->texts.items[CTEST_WORKING_FOLDER]);
    free(folder);
    u64 fit = (u64)words << 32 | (u64)in_folder << 31 | 1 << 30;
    const json_t *variable = NULL;
    json_array_foreach(property_of(test, "ENVIRONMENT"), i, variable) {
        fit += map_get(&run->variables, hash_text(json_string_value(variable) ?: "")) ? 1 : -1;
    }
    return fit;
}

static void find_name(RunFile *run) {
    const TestList *list = list_for(run);
    const TestPositions *positions =
        map_get(&list->by_last_word, hash_text(VEC_LAST(&run->arguments)));
    u64 best = 1;
    for (size_t i = 0; positions && i < positions->count; i++) {
        const json_t *test = json_array_get(list->tests, positions->items[i]);
        const char *name = json_string_value(json_object_get(test, "name"));
        u64 fit = fit_of(test, run);
        if (fit < best || !name) continue;
        if (fit > best) run->position = positions->items[i];
        run->name = fit > best ? name : xformat("%s or %s", run->name, name);
        best = fit;
    }
}

static int by_position(const void *left, const void *right) {
    const RunFile *a = left, *b = right;
    return (a->position > b->position) - (a->position < b->position);
}

CtestRuns ctest_runs(const Journals *journals) {
    VEC(RunFile) files = {0};
    DIR *folder = opendir(journals->folder);
    for (const struct dirent *entry = NULL; folder && (entry = readdir(folder));) {
        if (!starts_with(entry->d_name, CTEST_RUN)) continue;
        RunFile run = {.number = strtoull(entry->d_name + strlen(CTEST_RUN), NULL, 16)};
        if (!read_run(xformat(CTEST_RUN_PATH, journals->folder, run.number), &run)) continue;
        find_name(&run);
        map_free(&run.variables);
        VEC_PUSH(&files, run);
    }
    if (folder) closedir(folder);
    if (files.count) qsort(files.items, files.count, sizeof *files.items, by_position);
    CtestRuns runs = {0};
    VEC_EACH (run, &files) VEC_PUSH(&runs, (CtestRun){run->number, run->name, run->arguments});
    VEC_FREE(&files);
    return runs;
}
