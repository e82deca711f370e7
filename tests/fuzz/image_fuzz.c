// Fuzz target: reads the input as a fatbin, a cubin or PTX text.
#include "code/image/image.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const u8 *data, size_t size) {
    Image image = {.arch = 90};
    Error error = {0};
    if (!image_add(&image, data, size, &error) && !error.text[0]) abort();
    VEC_EACH (unit, &image.ptx)
        if (strlen(unit->text) != unit->size) abort();
    image_free(&image);
    return 0;
}
