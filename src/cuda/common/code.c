#include "cuda/common/code.h"
#include "code/image/elf_file.h"
#include "device/card_choice.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static const char unit_mark[] = "\n// a unit linked by warpgrind\n";

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map remembered; // the packed PTX, by cubin_key

// A cubin ends with its section and program headers.
static u64 cubin_key(const ElfFile *cubin) {
    const Elf64_Ehdr *header = &cubin->header;
    u64 size = MAX(header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr),
                   header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr));
    return hash_bytes(cubin->bytes.data, MIN(size, cubin->bytes.size));
}

char *code_pack(const Image *image) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    VEC_EACH (unit, &image->ptx) fprintf(out, "%s%s", unit_mark, unit->text);
    fclose(out);
    return text;
}

static void unpack(Image *image, const char *text, size_t size) {
    for (const char *end = text + strnlen(text, size); text < end;) {
        text += strlen(unit_mark);
        const char *next = memmem(text, end - text, unit_mark, strlen(unit_mark)) ?: end;
        image_add_ptx(image, text, next - text);
        text = next;
    }
}

void code_remember(const void *cubin, size_t size, Image *source) {
    ElfFile file;
    if (source->ptx.count && elf_file_open(&file, (Bytes){cubin, size})) {
        u64 key = cubin_key(&file);
        pthread_mutex_lock(&lock);
        if (!map_get(&remembered, key)) map_put(&remembered, key, code_pack(source));
        pthread_mutex_unlock(&lock);
    }
    image_free(source);
}

static bool add_for_card(Image *image, Bytes code, Error *error) {
    if (!image->arch) image->arch = card_require(code.data, code.size);
    return image_add(image, code.data, code.size, error);
}

static bool add_elf(Image *image, const ElfFile *file, Error *error) {
    if (file->header.e_machine != EM_CUDA) {
        Bytes fatbin = elf_file_find(file, "__nv_relfatbin");
        if (!fatbin.size)
            return error_set(error, "it is an object without relocatable device code");
        return add_for_card(image, fatbin, error);
    }
    u64 key = cubin_key(file);
    pthread_mutex_lock(&lock);
    const char *packed = map_get(&remembered, key);
    pthread_mutex_unlock(&lock);

    size_t units = image->ptx.count;
    bool lacked = image->lacking.count;
    if (!add_for_card(image, file->bytes, error)) return false;
    if (!packed || image_is_foreign(image)) return true;
    if (!lacked) VEC_FREE(&image->lacking);
    // The PTX inside a cubin has lost its columns.
    while (image->ptx.count > units) free(image->ptx.items[--image->ptx.count].text);
    unpack(image, packed, IMAGE_SIZE_UNKNOWN);
    return true;
}

bool code_add(Image *image, const void *data, size_t size, Error *error) {
    ElfFile file;
    if (size >= SELFMAG && strncmp(data, ELFMAG, SELFMAG) == 0 &&
        elf_file_open(&file, (Bytes){data, size}))
        return add_elf(image, &file, error);
    if (size < strlen(unit_mark) || strncmp(data, unit_mark, strlen(unit_mark)) != 0)
        return add_for_card(image, (Bytes){data, size}, error);
    if (!image->arch) image->arch = profile_current()->arch;
    unpack(image, data, size);
    return true;
}

bool code_add_file(Image *image, const char *path, Error *error) {
    struct stat status;
    if (stat(path, &status) == 0 && (size_t)status.st_size > IMAGE_MAX_BYTES) {
        errno = 0;
        return error_set(error, "it is larger than the limit of 1 GiB");
    }
    FILE *file = fopen(path, "rbe");
    if (!file) return error_set(error, "%s cannot be read: %m", path);
    char *data = xalloc(status.st_size + 1);
    bool added = code_add(image, data, fread(data, 1, status.st_size, file), error);
    free(data);
    fclose(file);
    errno = 0;
    return added;
}
