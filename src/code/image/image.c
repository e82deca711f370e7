// Tells the forms of device code apart and gathers the PTX and register counts from each.
#include "code/image/image.h"
#include "base/text.h"
#include "code/image/cubin.h"
#include "code/image/fatbin.h"

#include <string.h>

// __fatBinC_Wrapper_t of the toolkit's fatbinary_section.h.
typedef struct FatbinWrapper {
    u32 magic, version;
    const u8 *fatbin;
    const u8 *const *units; // WRAPPER_LINKED: the fatbins that were linked, ending in NULL
} FatbinWrapper;

enum { WRAPPER_LINKED = 2 };

// What to take from a piece of code. A linked fatbin has the final register counts, and its units
// have the PTX.
enum { TAKE_PTX = 1, TAKE_REGISTERS = 2 };

void image_add_ptx(Image *image, const char *text, size_t size) {
    size = strnlen(text, size);
    VEC_PUSH(&image->ptx, (ImageText){memcpy(xalloc(size + 1), text, size), size, false});
}

static bool forbid_fusing(Bytes options) {
    static const char *const spellings[] = {"-fmad false", "-fmad=false",  "-O0",
                                            "-O 0",        "-opt-level 0", "-opt-level=0"};
    for (size_t i = 0; options.size && i < COUNT_OF(spellings); i++)
        if (memmem(options.data, options.size, spellings[i], strlen(spellings[i]))) return true;
    return false;
}

static bool add_cubin(Image *image, Bytes bytes, u32 take, Error *error) {
    ElfFile cubin;
    if (!elf_file_open(&cubin, bytes)) return error_set(error, "its cubin is damaged");
    bool runs = target_runs_on(cubin_target(&cubin), image->arch);
    if (take & TAKE_REGISTERS) {
        image->cubin = cubin_target(&cubin);
        cubin_registers(&cubin, &image->registers);
    }
    if (!runs) return true;
    bool unfused = forbid_fusing(elf_file_find(&cubin, ".note.nv.tkinfo"));
    for (u32 i = 0; (take & TAKE_PTX) && i < cubin.header.e_shnum; i++) {
        ElfSection section = elf_file_section(&cubin, i);
        char *text = cubin_ptx(&cubin, &section);
        if (text) VEC_PUSH(&image->ptx, (ImageText){text, strlen(text), unfused});
    }
    return true;
}

static bool add_fatbin(Image *image, Bytes fatbin, u32 take, Error *error) {
    if (!fatbin_recognise(fatbin)) return error_set(error, "its fatbin has an unknown format");
    FatbinChoice ptx = {0}, cubin;
    BuildTargets targets = {0};
    u32 older = 0; // machine code for another GPU still gives an estimate of the registers
    fatbin_targets(fatbin, &targets);
    VEC_EACH (target, &targets)
        if (!target->is_ptx && target->arch <= image->arch) older = MAX(older, target->arch);
    bool ptx_runs = targets_fit(&targets, image->arch).ptx_runs;
    VEC_FREE(&targets);
    if ((take & TAKE_PTX) && ptx_runs &&
        !fatbin_extract(fatbin, FATBIN_PTX, image->arch, &ptx, error))
        return false;
    if (ptx.data) {
        VEC_PUSH(&image->ptx, (ImageText){(char *)ptx.data, strlen((char *)ptx.data),
                                          forbid_fusing(ptx.options)});
        take &= ~TAKE_PTX;
    }
    if (!take) return true;
    if (!fatbin_extract(fatbin, FATBIN_CUBIN, image->arch, &cubin, error)) return false;
    if (!cubin.data && (take & TAKE_REGISTERS) &&
        !fatbin_extract(fatbin, FATBIN_CUBIN, older, &cubin, error))
        return false;
    bool added = !cubin.data || add_cubin(image, (Bytes){cubin.data, cubin.size}, take, error);
    free(cubin.data);
    return added;
}

static bool add_wrapper(Image *image, const FatbinWrapper *wrapper, Error *error) {
    bool linked = wrapper->version == WRAPPER_LINKED && wrapper->units;
    u32 take = linked ? TAKE_REGISTERS : TAKE_REGISTERS | TAKE_PTX;
    if (!add_fatbin(image, (Bytes){wrapper->fatbin, IMAGE_SIZE_UNKNOWN}, take, error)) return false;
    for (const u8 *const *unit = wrapper->units; linked && *unit; unit++)
        if (!add_fatbin(image, (Bytes){*unit, IMAGE_SIZE_UNKNOWN}, TAKE_PTX, error)) return false;
    return true;
}

static bool has_magic(Bytes bytes, const char *magic) {
    return bytes.size >= 4 && strncmp((const char *)bytes.data, magic, 4) == 0;
}

static bool is_wrapper(Bytes bytes) {
    return bytes.size == IMAGE_SIZE_UNKNOWN && has_magic(bytes, "\xb1\x43\x62\x46");
}

static bool is_text(Bytes bytes) {
    return !is_wrapper(bytes) && !fatbin_recognise(bytes) && !has_magic(bytes, ELFMAG);
}

static size_t text_size(Bytes bytes) {
    return strnlen((const char *)bytes.data, MIN(bytes.size, IMAGE_MAX_BYTES + 1));
}

// A linked fatbin's units were built alike, so the first that has PTX speaks for all.
static void wrapper_targets(const FatbinWrapper *wrapper, BuildTargets *targets) {
    Bytes fatbin = {wrapper->fatbin, IMAGE_SIZE_UNKNOWN};
    if (fatbin_recognise(fatbin)) fatbin_targets(fatbin, targets);
    const u8 *const *unit = wrapper->version == WRAPPER_LINKED ? wrapper->units : NULL;
    for (; unit && *unit && !targets_fit(targets, 0).has_ptx; unit++) {
        BuildTargets own = image_targets(*unit, IMAGE_SIZE_UNKNOWN);
        VEC_EACH (target, &own)
            if (target->is_ptx) VEC_PUSH(targets, *target);
        VEC_FREE(&own);
    }
}

BuildTargets image_targets(const void *data, size_t size) {
    Bytes bytes = {data, size};
    BuildTargets targets = {0};
    ElfFile cubin;
    if (is_wrapper(bytes))
        wrapper_targets(data, &targets);
    else if (fatbin_recognise(bytes))
        fatbin_targets(bytes, &targets);
    else if (is_text(bytes))
        VEC_PUSH(&targets, target_of_ptx(data, text_size(bytes)));
    else if (elf_file_open(&cubin, bytes))
        VEC_PUSH(&targets, cubin_target(&cubin));
    return targets;
}

static bool add_any(Image *image, Bytes bytes, Error *error) {
    const void *data = bytes.data;
    if (is_wrapper(bytes)) return add_wrapper(image, data, error);
    if (fatbin_recognise(bytes)) return add_fatbin(image, bytes, TAKE_PTX | TAKE_REGISTERS, error);
    if (!is_text(bytes)) return add_cubin(image, bytes, TAKE_PTX | TAKE_REGISTERS, error);

    size_t size = text_size(bytes);
    if (size > IMAGE_MAX_BYTES)
        return error_set(error, "its PTX is larger than the limit of 1 GiB");
    if (!memmem(data, size, ".version", strlen(".version")))
        return error_set(error, "it is not PTX, a cubin or a fatbin");
    if (target_runs_on(target_of_ptx(data, size), image->arch)) image_add_ptx(image, data, size);
    return true;
}

bool image_add(Image *image, const void *data, size_t size, Error *error) {
    size_t units = image->ptx.count;
    if (!add_any(image, (Bytes){data, size}, error)) return false;
    if (image->ptx.count == units && !image->lacking.count) {
        image->lacking = image_targets(data, size);
        image->lacking_is_text = is_text((Bytes){data, size});
    }
    return true;
}

void image_free(Image *image) {
    VEC_EACH (unit, &image->ptx) free(unit->text);
    VEC_FREE(&image->ptx);
    VEC_FREE(&image->lacking);
    map_free(&image->registers);
}

u32 image_registers(const Image *image, const char *kernel) {
    return (u32)(uintptr_t)map_get(&image->registers, hash_text(kernel));
}
