// Finds CUDA's functions in an object's symbol tables and redirects them.
#include "host/takeover.h"
#include "base/map.h"
#include "base/text.h"
#include "base/vec.h"
#include "code/image/elf_file.h"
#include "device/call.h"
#include "device/runtimes.h"
#include "host/patch.h"
#include "host/stripped.h"

#include <dlfcn.h>
#include <string.h>

// A library whose functions share a prefix, and the status by which it says "not supported".
typedef struct CallFamily {
    const char *file, *prefix;
    int unsupported;
} CallFamily;

static const CallFamily families[] = {
    {"libcudart", "cuda", STATUS_NOT_SUPPORTED},
    {"libcublas", "cublas", 15},
    {"libcurand", "curand", 999},
    {"libcufft", "cufft", 16},
    {"libcusparse", "cusparse", 10},
    {"libcusolver", "cusolver", 9},
    {"libcudnn", "cudnn", 3000},
    {"libcutensor", "cutensor", 15},
    {"libnccl", "nccl", 5},
    {"libnpp", "npp", -9999},
    {"libnvjpeg", "nvjpeg", 9},
};
static const CallFamily *const runtime = &families[0];

typedef struct Refusal {
    const char *name;
    const CallFamily *family;
} Refusal;

static Refusal refusals[UINT16_MAX + 1];

static int refuse(u32 number) {
    const Refusal *refusal = &refusals[(u16)number];
    call_refuse(refusal->name, refusal->family == runtime);
    return refusal->family->unsupported;
}

// Entry 0 serves all names once the table is full.
static u16 refusal_number(const char *name, const CallFamily *family) {
    static Map numbers;
    refusals[0] = (Refusal){"a call to a CUDA library", family};
    uintptr_t number = (uintptr_t)map_get(&numbers, hash_text(name));
    if (number || numbers.count == UINT16_MAX) return number;
    number = numbers.count + 1;
    refusals[number] = (Refusal){xformat("%s", name), family};
    map_put(&numbers, hash_text(name), (void *)number);
    return number;
}

static bool is_function(const Elf64_Sym *symbol) {
    return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF;
}

// The address of what this library exports under a name, or 0. dlsym would find the program's.
static uintptr_t own_function(const char *name) {
    static Map exports;
    Dl_info self;
    ElfFile file;
    if (!exports.count && dladdr(&exports, &self) && elf_file_map(&file, self.dli_fname)) {
        ElfSymbols symbols = elf_file_symbols(&file, SHT_DYNSYM);
        for (size_t i = 0; i < symbols.count; i++) {
            Elf64_Sym symbol;
            const char *exported = elf_file_symbol(&symbols, i, &symbol);
            if (is_function(&symbol))
                map_put(&exports, hash_text(exported), (u8 *)self.dli_fbase + symbol.st_value);
        }
        elf_file_unmap(&file);
    }
    return (uintptr_t)map_get(&exports, hash_text(name));
}

typedef struct PatchTarget {
    const char *name;
    uintptr_t address, replacement;
} PatchTarget;

typedef VEC(PatchTarget) Targets;

static Targets find_targets(const ElfSymbols *symbols, const CallFamily *family, uintptr_t base) {
    Targets targets = {0};
    for (size_t i = 0; i < symbols->count; i++) {
        Elf64_Sym symbol;
        const char *name = elf_file_symbol(symbols, i, &symbol);
        bool has_room = symbol.st_size >= PATCH_BYTES || symbol.st_value % PATCH_BYTES == 0;
        if (!is_function(&symbol) || !has_room) continue;
        bool internal = starts_with(name, "__");
        if (!starts_with(name + (internal ? 2 : 0), family->prefix) || strchr(name, '.')) continue;
        PatchTarget target = {name, base + symbol.st_value, own_function(name)};
        if (target.replacement || !internal) VEC_PUSH(&targets, target);
    }
    return targets;
}

static Targets find_stripped_targets(const struct dl_phdr_info *object) {
    Targets targets = {0};
    NamedFunctions functions = stripped_runtime_functions(object);
    VEC_EACH (each, &functions) {
        PatchTarget target = {each->name, each->address, own_function(each->name)};
        if (target.replacement || !starts_with(each->name, "__")) VEC_PUSH(&targets, target);
    }
    VEC_FREE(&functions);
    return targets;
}

static uintptr_t address_of(const Targets *targets, const char *name) {
    VEC_EACH (target, targets)
        if (strcmp(target->name, name) == 0) return target->address;
    return 0;
}

// A program may call its own functions cudaSomething. The static runtime's lie together, from
// cudaGetExportTable to the graphics calls.
static void keep_static_runtime(Targets *targets) {
    uintptr_t first = address_of(targets, "cudaGetExportTable"), last = first;
    VEC_EACH (target, targets)
        if (target->replacement || starts_with(target->name, "cudaGraphicsVDPAU"))
            last = MAX(last, target->address);
    size_t kept = 0;
    VEC_EACH (target, targets)
        if (target->replacement || (target->address >= first && target->address <= last))
            targets->items[kept++] = *target;
    targets->count = kept;
}

// These need no GPU, and return no status.
static bool only_describes(const char *name) {
    return strstr(name, "ErrorString") || strstr(name, "ErrorName") || strstr(name, "GetStatus") ||
           strstr(name, "Version") || strstr(name, "GetProperty") || strstr(name, "GetLastError");
}

static bool redirect(const Targets *targets, const CallFamily *family) {
    uintptr_t begin = UINTPTR_MAX, end = 0;
    VEC_EACH (target, targets) {
        begin = MIN(begin, target->address);
        end = MAX(end, target->address + PATCH_BYTES);
    }
    if (!targets->count) return true;
    if (!patch_allow(begin, end, true)) return false;
    // Two names may share an address; then the one that warpgrind serves wins.
    VEC_EACH (target, targets)
        if (!target->replacement && (family == runtime || !only_describes(target->name)))
            patch_numbered(target->address, refuse, refusal_number(target->name, family));
    VEC_EACH (target, targets)
        if (target->replacement) patch_jump(target->address, target->replacement);
    return patch_allow(begin, end, false);
}

static bool imports(const ElfFile *file, const char *name) {
    ElfSymbols symbols = elf_file_symbols(file, SHT_DYNSYM);
    for (size_t i = 0; i < symbols.count; i++) {
        Elf64_Sym symbol;
        if (strcmp(elf_file_symbol(&symbols, i, &symbol), name) == 0) return true;
    }
    return false;
}

static void report_unpatched(const char *name) {
    Finding *finding = finding_new(
        FINDING_INCOMPLETE, SEVERITY_ERROR,
        "%s cannot be checked: its CUDA runtime is linked statically and cannot be patched here",
        name);
    finding_help(finding, "build it with -cudart shared");
    finding_send(finding, hash_mix(FINDING_INCOMPLETE, hash_text(name)), 1);
}

static bool is_runtime(const Targets *targets) {
    return address_of(targets, "cudaGetExportTable") &&
           address_of(targets, "__cudaRegisterFatBinary");
}

static u32 runtime_version(const Targets *targets) {
    if (address_of(targets, "cudaGetDeviceProperties_v2")) return 12;
    return address_of(targets, "cudaThreadSynchronize") ? 11 : 13;
}

static Range addresses_of(const struct dl_phdr_info *object) {
    Range all = {UINT64_MAX, 0};
    for (u32 i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD) continue;
        all.begin = MIN(all.begin, object->dlpi_addr + segment->p_vaddr);
        all.end = MAX(all.end, object->dlpi_addr + segment->p_vaddr + segment->p_memsz);
    }
    return all;
}

static const CallFamily *family_of(const char *path) {
    const char *slash = strrchr(path, '/');
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (starts_with(slash ? slash + 1 : path, families[i].file)) return &families[i];
    return NULL;
}

// A static runtime that is not found here shows itself when it is first used, by asking the driver
// for a private table.
void takeover_object(const char *path, const char *shown_name, const struct dl_phdr_info *object) {
    ElfFile file;
    if (!elf_file_map(&file, path)) return;
    const CallFamily *library = family_of(path), *family = library ? library : runtime;
    ElfSymbols symbols = elf_file_symbols(&file, library ? SHT_DYNSYM : SHT_SYMTAB);
    Targets targets = find_targets(&symbols, family, object->dlpi_addr);
    if (!library && is_runtime(&targets)) {
        keep_static_runtime(&targets);
    } else if (!library) {
        VEC_FREE(&targets);
        // A runtime opens the driver by itself.
        if (imports(&file, "dlopen")) targets = find_stripped_targets(object);
    }
    if (library == runtime && is_runtime(&targets)) runtimes_add_shared(runtime_version(&targets));
    if (!library && is_runtime(&targets))
        runtimes_add_static(addresses_of(object), runtime_version(&targets));
    // Calls into a library are also caught by name, since this one is preloaded.
    if (!redirect(&targets, family) && !library) report_unpatched(shown_name);
    VEC_FREE(&targets);
    elf_file_unmap(&file);
}
