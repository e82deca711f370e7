// The device code of a program, chosen for one GPU from whatever a compiler made.
#pragma once
#include "base/map.h"
#include "code/image/target.h"

#define IMAGE_SIZE_UNKNOWN SIZE_MAX       // trust the data's own headers or terminator
#define IMAGE_MAX_BYTES ((size_t)1 << 30) // of one PTX text or cubin, once decompressed

typedef struct ImageText {
    char *text; // terminated
    size_t size;
    bool unfused; // the assembler was told to fuse no multiplications
} ImageText;

// Set `arch` in a zeroed one before adding to it. Architectures are numbers: sm_90a is 90.
typedef struct Image {
    u32 arch;
    VEC(ImageText) ptx; // units to be linked together
    BuildTarget cubin;  // of the machine code that gave the register counts
    Map registers;
    // Of the first piece that gave no PTX: what it was built for, and what kind of piece it is.
    BuildTargets lacking;
    bool lacking_is_text;
} Image;

// Adds a fatbin, a cubin, PTX text or, with IMAGE_SIZE_UNKNOWN, the wrapper that nvcc registers.
// It takes only what a GPU of the image's `arch` could run. Code that has no PTX for that GPU adds
// no unit and is no error.
bool image_add(Image *image, const void *data, size_t size, Error *error);
// What such data was built for. It is quick, for it decompresses nothing. Free the vector.
BuildTargets image_targets(const void *data, size_t size);
void image_add_ptx(Image *image, const char *text, size_t size); // copies it
void image_free(Image *image);

// Whether the GPU could not run one of the pieces at all.
static inline bool image_is_foreign(const Image *image) {
    return image->lacking.count && !targets_fit(&image->lacking, image->arch).runs;
}

u32 image_registers(const Image *image, const char *kernel); // for each thread; 0 if unknown
// Whether the GPU would run that very machine code, rather than compile the PTX.
static inline bool image_registers_exact(const Image *image) {
    return target_runs_on(image->cubin, image->arch);
}
