#include "device/coverage.h"

#include "base/settings.h"
#include "code/flow/coverage_points.h"
#include "device/profile.h"

static VEC(const void *) expected;

void coverage_expect(const void *fatbin) {
    if (settings()->coverage) VEC_PUSH(&expected, fatbin);
}

void coverage_list_image(const Image *image) {
    VEC_EACH (unit, &image->ptx)
        if (settings()->coverage) coverage_points_list(unit->text, unit->size);
}

void coverage_list_expected(void) {
    VEC_EACH (fatbin, &expected) {
        Image image = {.arch = profile_current()->arch};
        if (image_add(&image, *fatbin, IMAGE_SIZE_UNKNOWN, &(Error){0}))
            coverage_list_image(&image);
        image_free(&image);
    }
    expected.count = 0;
}
