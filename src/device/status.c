#include "device/status.h"

#include <stddef.h>

static const struct {
    const char *name, *text;
} statuses[STATUS_UNKNOWN + 1] = {
#define STATUS(name, number, cuda_name, text) [number] = {cuda_name, text},
#include "device/status.def"
#undef STATUS
};

const char *status_name(Status status) {
    return (unsigned)status <= STATUS_UNKNOWN ? statuses[status].name : NULL;
}

const char *status_text(Status status) {
    return (unsigned)status <= STATUS_UNKNOWN ? statuses[status].text : NULL;
}
