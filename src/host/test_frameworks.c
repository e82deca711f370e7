// GoogleTest and Catch2 tell their reporters of each test through two virtual functions, which take
// a description that starts with the test's name. Those functions are found by their symbols, and
// their slots in the reporters' virtual tables are given to functions that listen in.
// GoogleTest tells of each assertion and of GTEST_SKIP through a third.
#include "host/test_frameworks.h"

#include "base/text.h"
#include "base/vec.h"
#include "code/image/elf_file.h"
#include "device/call.h"
#include "finding/journal.h"
#include "finding/test_log.h"
#include "host/patch.h"

typedef struct TestFramework {
    const char *begins, *ends; // how the mangled names of the two functions end
    const char *has_result;    // likewise of the third, or NULL
    bool has_suites;           // the description starts with two strings, and not one
} TestFramework;

static const TestFramework frameworks[] = {
    {"17TestEventRepeater11OnTestStartERKNS_8TestInfoE",
     "17TestEventRepeater9OnTestEndERKNS_8TestInfoE",
     "17TestEventRepeater16OnTestPartResultERKNS_14TestPartResultE", true},
    {"16testCaseStartingERKNS_12TestCaseInfoE", "13testCaseEndedERKNS_13TestCaseStatsE", NULL,
     false},
};

typedef void TestEvent(void *reporter, const void *description);

typedef struct ReporterClass {
    uintptr_t table, table_end;
    TestEvent *begins, *ends, *has_result;
    const TestFramework *framework;
    size_t string_bytes;
} ReporterClass;

// The latest that has a table counts, since an object may be loaded where another one was.
static ReporterClass classes[256];
static _Atomic u32 class_count;

static const ReporterClass *class_of(const void *reporter) {
    uintptr_t table = *(const uintptr_t *)reporter;
    const ReporterClass *class = &classes[class_count - 1];
    while (table < class->table || table >= class->table_end) class --;
    return class;
}

// A std::string of libstdc++ starts with a pointer to its text.
static const char *string_at(const void *description, size_t offset) {
    return *(const char *const *)((const u8 *)description + offset);
}

// The first member of a testing::TestPartResult.
typedef enum PartResult { PART_PASSED, PART_FAILED, PART_FAILED_FATALLY, PART_SKIPPED } PartResult;

static _Atomic u32 part_results; // a bit for each that the test under way has had

static void on_result(void *reporter, const void *description) {
    PartResult result = *(const PartResult *)description;
    if (result <= PART_SKIPPED) part_results |= 1U << result;
    class_of(reporter)->has_result(reporter, description);
}

static void on_begin(void *reporter, const void *description) {
    const ReporterClass *class = class_of(reporter);
    const char *first = string_at(description, 0);
    char *name = class->framework->has_suites
                     ? xformat("%s.%s", first, string_at(description, class->string_bytes))
                     : xformat("%s", first);
    test_log_switch(name);
    free(name);
    part_results = 0;
    class->begins(reporter, description);
}

// For GoogleTest, a test that fails and is then skipped has failed.
static void on_end(void *reporter, const void *description) {
    if ((part_results & ~(1U << PART_PASSED)) == 1U << PART_SKIPPED) test_log_skip();
    test_log_switch("");
    class_of(reporter)->ends(reporter, description);
}

typedef VEC(uintptr_t) CodeAddresses;

typedef struct FrameworkCode {
    CodeAddresses begins, ends, has_result;
    bool has_new_strings; // libstdc++'s since C++11, which are 32 bytes and not 8
    bool has_libcxx;      // whose strings are not known here
} FrameworkCode;

static FrameworkCode find_code(const ElfSymbols *symbols, const TestFramework *framework,
                               uintptr_t base) {
    FrameworkCode code = {0};
    for (size_t i = 0; i < symbols->count; i++) {
        Elf64_Sym symbol;
        const char *name = elf_file_symbol(symbols, i, &symbol);
        if (symbol.st_shndx == SHN_UNDEF ||
            !starts_with(name, framework->has_suites ? "_ZN7testing" : "_ZN5Catch"))
            continue;
        if (ends_with(name, framework->begins)) VEC_PUSH(&code.begins, base + symbol.st_value);
        if (ends_with(name, framework->ends)) VEC_PUSH(&code.ends, base + symbol.st_value);
        if (framework->has_result && ends_with(name, framework->has_result))
            VEC_PUSH(&code.has_result, base + symbol.st_value);
        code.has_new_strings |= strstr(name, "St7__cxx11") || strstr(name, "B5cxx11");
        code.has_libcxx |= strstr(name, "St3__1") != NULL;
    }
    return code;
}

// NULL unless exactly one slot holds such a function: a linker may fold empty functions into one.
static uintptr_t *only_slot(const ReporterClass *class, const CodeAddresses *functions) {
    uintptr_t *found = NULL;
    for (uintptr_t *slot = (uintptr_t *)class->table; (uintptr_t)slot < class->table_end; slot++)
        VEC_EACH (function, functions) {
            if (*slot != *function || found == slot) continue;
            if (found) return NULL;
            found = slot;
        }
    return found;
}

static void listen_in(ReporterClass class, const FrameworkCode *code) {
    uintptr_t *begins = only_slot(&class, &code->begins), *ends = only_slot(&class, &code->ends);
    if (!begins || !ends || begins == ends || class_count == COUNT_OF(classes)) return;
    memcpy(&class.begins, begins, sizeof *begins);
    memcpy(&class.ends, ends, sizeof *ends);
    uintptr_t *has_result = only_slot(&class, &code->has_result);
    if (has_result) memcpy(&class.has_result, has_result, sizeof *has_result);
    classes[class_count] = class;
    class_count++;
    patch_word((uintptr_t)begins, (uintptr_t)on_begin);
    patch_word((uintptr_t)ends, (uintptr_t)on_end);
    if (has_result) patch_word((uintptr_t)has_result, (uintptr_t)on_result);
}

static void follow(const ElfSymbols *symbols, const TestFramework *framework, uintptr_t base) {
    FrameworkCode code = find_code(symbols, framework, base);
    for (size_t i = 0; code.begins.count && !code.has_libcxx && i < symbols->count; i++) {
        Elf64_Sym symbol;
        if (!starts_with(elf_file_symbol(symbols, i, &symbol), "_ZTV") ||
            symbol.st_shndx == SHN_UNDEF)
            continue;
        uintptr_t table = base + symbol.st_value;
        listen_in((ReporterClass){table, table + symbol.st_size, .framework = framework,
                                  .string_bytes = code.has_new_strings ? 32 : 8},
                  &code);
    }
    VEC_FREE(&code.begins);
    VEC_FREE(&code.ends);
    VEC_FREE(&code.has_result);
}

void test_frameworks_follow(const char *path, uintptr_t base) {
    ElfFile file;
    if (!elf_file_map(&file, path)) return;
    // Distributions strip their libraries, which still export these symbols.
    const char *name = file_name(path);
    bool is_library = starts_with(name, "libgtest") || starts_with(name, "libgmock") ||
                      starts_with(name, "libCatch2");
    ElfSymbols symbols = elf_file_symbols(&file, SHT_SYMTAB);
    if (!symbols.count && is_library) symbols = elf_file_symbols(&file, SHT_DYNSYM);
    for (size_t i = 0; i < COUNT_OF(frameworks); i++) follow(&symbols, &frameworks[i], base);
    elf_file_unmap(&file);
}

// warpgrind's plugin for pytest calls these.
EXPORT void warpgrind_python_test(const char *name) { test_log_switch(name); }
EXPORT void warpgrind_python_skip(void) { test_log_skip(); }

// A program that a test of pytest starts belongs to that test. The text is "NAME (PHASE)".
__attribute__((constructor)) static void inherit_from_pytest(void) {
    const char *test = getenv("PYTEST_CURRENT_TEST"), *phase = test ? strrchr(test, ' ') : NULL;
    if (!phase || same_text(test, getenv(TEST_AROUND_LAUNCHER))) return;
    char *name = xformat("%.*s", (int)(phase - test), test);
    journal_set_test(name);
    free(name);
}
