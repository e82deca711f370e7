#include "host/runtime_calls.h"

#include "base/text.h"
#include "check/access/namesake.h"
#include "code/image/elf_file.h"
#include "cuda/common/api.h"
#include "cuda/common/vendors.h"
#include "cuda/intercept/any_call.h"
#include "cuda/intercept/entry.h"
#include "finding/progress.h"
#include "host/patch.h"
#include "host/stripped.h"

#include <string.h>

typedef struct KnownCall {
    const char *symbol, *name;
} KnownCall;

typedef struct WrappedCall {
    const char *name;
    void (*inspect)(const u64 *arguments);
    AnyFunction *original;
} WrappedCall;

static const KnownCall known_calls[] = {
#define PER_THREAD(name, symbol, ...) {#symbol, #name},
#define RUNTIME(name, form, ...) {#name, #name}, IF_##form(PER_THREAD, name, )
#define RUNTIME_VALUE(...)
#include "cuda/table/runtime.def"
    {"__cudaRegisterVar", NULL},
    {"__cudaUnregisterFatBinary", NULL},
};

static Map variable_names; // by the address of the namesake

static void register_variable(const u64 *arguments) {
    enum { MODULE, NAMESAKE, NAME = 3, IS_EXTERN, SIZE };
    if ((int)arguments[IS_EXTERN]) return;
    char *name = (char *)memory_pointer(arguments[NAME]);
    map_put(&variable_names, arguments[NAMESAKE], name);
    namesake_register(memory_pointer(arguments[MODULE]), name, memory_pointer(arguments[NAMESAKE]),
                      arguments[SIZE]);
}

static void unregister_module(const u64 *arguments) {
    namesakes_forget(memory_pointer(arguments[0]));
}

// A program that copies between a variable and its namesake knows that they are two.
static void inspect_symbol_copy(const u64 *arguments) {
    const char *name = arguments[0] == arguments[1] ? map_get(&variable_names, arguments[0]) : NULL;
    if (name) namesake_excuse(name);
}

// The runtime gives the driver only the lowest byte.
static void inspect_fill(const u64 *arguments) { check_fill_byte((u32)arguments[1]); }
static void inspect_fill_2d(const u64 *arguments) { check_fill_byte((u32)arguments[2]); }

static void (*inspector_of(const char *symbol))(const u64 *) {
    if (same_text(symbol, "__cudaRegisterVar")) return register_variable;
    if (same_text(symbol, "__cudaUnregisterFatBinary")) return unregister_module;
    if (starts_with(symbol, "cudaMemcpy") && strstr(symbol, "Symbol")) return inspect_symbol_copy;
    if (starts_with(symbol, "cudaMemset2D")) return inspect_fill_2d;
    return starts_with(symbol, "cudaMemset") && !strstr(symbol, "3D") ? inspect_fill : NULL;
}

// Programs ask questions to learn what a GPU can do, and hints may be refused.
static bool may_fail(const char *name) {
    static const char *const parts[] = {"Get",       "Peek",      "Query",    "IsCapturing",
                                        "Attribute", "Occupancy", "Register", "Advise",
                                        "Prefetch",  "Limit",     "Ipc",      "Update"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strstr(name, parts[i])) return true;
    return false;
}

static bool is_misuse(Status status) {
    switch (status) {
    case STATUS_INVALID_VALUE:
    case STATUS_INVALID_CONFIGURATION:
    case STATUS_INVALID_PITCH_VALUE:
    case STATUS_INVALID_SYMBOL:
    case STATUS_INVALID_CHANNEL_DESCRIPTOR:
    case STATUS_INVALID_MEMCPY_DIRECTION:
    case STATUS_INVALID_FILTER_SETTING:
    case STATUS_INVALID_NORM_SETTING:
    case STATUS_INVALID_DEVICE:
    case STATUS_INVALID_RESOURCE_HANDLE:
    case STATUS_STREAM_CAPTURE_UNSUPPORTED:
    case STATUS_STREAM_CAPTURE_UNJOINED:
    case STATUS_STREAM_CAPTURE_ISOLATION:
    case STATUS_STREAM_CAPTURE_IMPLICIT:
    case STATUS_STREAM_CAPTURE_WRONG_THREAD: return true;
    default: return false;
    }
}

static void report_failure(const char *name, Status status) {
    CALL_SCOPE(call_begin(name + strspn(name, "_"), 0));
    FindingKind kind = strstr(name, "LaunchKernel") ? FINDING_INVALID_LAUNCH : FINDING_API_ERROR;
    call_send(call_finding(kind, "CUDA returns %s (%s)", status_name(status), status_text(status)),
              status);
}

static int wrapper(u64 a, u64 b, u64 c, u64 d, u64 e, u64 f, double x, double y, AnyStack rest) {
    const WrappedCall *call = patch_current_record;
    if (call->inspect) {
        CALL_SCOPE(call_begin(call->name ?: "a module", 0));
        call->inspect((const u64[]){a, b, c, d, e, f});
    }
    if (!call->name) return call->original(a, b, c, d, e, f, x, y, rest);
    progress_cuda_used();
    u64 findings = finding_total(ALL_FAULTS);
    const char *outer = intercept_name_calls(call->name);
    if (outer && *outer == '_') intercept_name_calls(outer); // nvcc's own call goes on to this one
    Status status = (Status)call->original(a, b, c, d, e, f, x, y, rest);
    intercept_name_calls(outer);
    if (is_misuse(status) && !may_fail(call->name) && findings == finding_total(ALL_FAULTS) &&
        !vendor_at(__builtin_return_address(0)))
        report_failure(call->name, status);
    return (int)status;
}

static const KnownCall *known_call(const char *symbol) {
    static Map by_symbol;
    for (size_t i = by_symbol.count; i < COUNT_OF(known_calls); i++)
        map_put(&by_symbol, hash_text(known_calls[i].symbol), (void *)&known_calls[i]);
    return map_get(&by_symbol, hash_text(symbol));
}

// A program may have functions of such names, but not the one that only a runtime has.
static NamedFunctions named_functions(const ElfFile *file, u32 table, uintptr_t base) {
    NamedFunctions functions = {0};
    ElfSymbols symbols = elf_file_symbols(file, table);
    bool is_runtime = false;
    for (size_t i = 0; i < symbols.count; i++) {
        Elf64_Sym symbol;
        const char *name = elf_file_symbol(&symbols, i, &symbol);
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF ||
            !starts_with(name + strspn(name, "_"), "cuda"))
            continue;
        is_runtime |= same_text(name, "cudaGetExportTable");
        VEC_PUSH(&functions, (NamedFunction){name, base + symbol.st_value});
    }
    if (!is_runtime) functions.count = 0;
    return functions;
}

static void wrap_all(const NamedFunctions *functions) {
    uintptr_t begin = UINTPTR_MAX, end = 0;
    VEC_EACH (function, functions) {
        begin = MIN(begin, function->address);
        end = MAX(end, function->address + PATCH_BYTES);
    }
    if (!functions->count || !patch_allow(begin, end, true)) return;
    VEC_EACH (function, functions) {
        const KnownCall *known = known_call(function->name);
        if (!known || (known->name && *known->name == '_' && !strstr(known->name, "Launch")))
            continue;
        WrappedCall *call = xalloc(sizeof *call);
        *call = (WrappedCall){known->name, inspector_of(known->symbol),
                              patch_around(function->address, wrapper, call)};
        if (!call->original) free(call);
    }
    patch_allow(begin, end, false);
}

void runtime_calls_wrap(const char *path, const struct dl_phdr_info *object) {
    ElfFile file;
    if (vendor_of_object(path) || starts_with(file_name(path), "libcuda.") ||
        starts_with(file_name(path), "libwarpgrind") || !elf_file_map(&file, path))
        return;
    bool is_shared = starts_with(file_name(path), "libcudart");
    NamedFunctions functions =
        named_functions(&file, is_shared ? SHT_DYNSYM : SHT_SYMTAB, object->dlpi_addr);
    if (!functions.count && elf_file_find(&file, ".nvFatBinSegment").size) {
        VEC_FREE(&functions);
        functions = stripped_runtime_functions(object);
    }
    wrap_all(&functions);
    VEC_FREE(&functions);
    elf_file_unmap(&file);
}
