// The device code of a program, chosen for one GPU from whatever a compiler made.
#pragma once
#include "base/map.h"
#include "base/vec.h"

#define IMAGE_SIZE_UNKNOWN SIZE_MAX       // trust the data's own headers or terminator
#define IMAGE_MAX_BYTES ((size_t)1 << 30) // of one PTX text or cubin, once decompressed

typedef struct ImageText {
    char *text; // terminated
    size_t size;
} ImageText;

// Set `arch` in a zeroed one before adding to it. Architectures are numbers: sm_90a is 90.
typedef struct Image {
    u32 arch;
    VEC(ImageText) ptx; // units to be linked together
    u32 cubin_arch;     // of the machine code that gave the register counts; 0 without any
    Map registers;
} Image;

// Adds a fatbin, a cubin, PTX text or, with IMAGE_SIZE_UNKNOWN, the wrapper that nvcc registers.
// Of several PTX texts it takes the newest that the GPU runs, else the oldest. Code without PTX
// adds no unit and is no error.
bool image_add(Image *image, const void *data, size_t size, Error *error);
void image_add_ptx(Image *image, const char *text, size_t size); // copies it
void image_free(Image *image);

u32 image_registers(const Image *image, const char *kernel); // for each thread; 0 if unknown
// Whether the GPU would run that very machine code, rather than compile the PTX.
bool image_registers_exact(const Image *image);
