// What CUDA's calls return. The runtime and the driver number their statuses alike.
#pragma once

typedef enum Status {
#define STATUS(name, number, cuda_name, text) STATUS_##name = number,
#include "device/status.def"
#undef STATUS
} Status;

const char *status_name(Status status); // "cudaErrorInvalidValue"; NULL for an unknown number
const char *status_text(Status status); // "invalid argument"; likewise
