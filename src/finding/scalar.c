#include "finding/scalar.h"

#include <inttypes.h>
#include <string.h>

char *scalar_text(ScalarForm form, const u8 *bytes, u64 size) {
    union {
        u64 bits;
        float narrow;
        double wide;
    } number = {0};
    if (!size || size > sizeof number) return NULL;
    memcpy(&number, bytes, size);
    u64 spare = 64 - 8 * size;
    switch (form) {
    case FORM_ADDRESS: return xformat("0x%" PRIx64, number.bits);
    case FORM_BOOLEAN: return xformat("%s", number.bits ? "true" : "false");
    case FORM_FLOAT:
        return size < sizeof(float) ? NULL : xformat("%g", spare ? number.narrow : number.wide);
    case FORM_SIGNED:
    case FORM_SIGNED_CHAR: return xformat("%" PRId64, (i64)(number.bits << spare) >> spare);
    case FORM_UNSIGNED:
    case FORM_UNSIGNED_CHAR: return xformat("%" PRIu64, number.bits);
    default: return NULL;
    }
}
