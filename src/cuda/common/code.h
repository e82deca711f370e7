// Device code as a program hands it to the driver. NVRTC and nvJitLink turn PTX into cubins, so the
// PTX of each cubin that they make is kept here until the program loads it. Thread-safe.
#pragma once
#include "code/image/image.h"

// Takes the image's PTX.
void code_remember(const void *cubin, size_t size, Image *source);

// As image_add, but an image that has no `arch` gets that of the program's GPU.
// It also knows remembered cubins, host objects, and the result of code_pack.
bool code_add(Image *image, const void *data, size_t size, Error *error);
bool code_add_file(Image *image, const char *path, Error *error); // sets errno if it cannot read

// The units of an image as one text, which stands for a linked cubin. The caller frees it.
char *code_pack(const Image *image);
