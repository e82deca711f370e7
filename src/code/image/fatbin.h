// NVIDIA's container for the PTX and machine code of several GPUs.
#pragma once
#include "code/image/elf_file.h"
#include "code/image/target.h"

typedef enum FatbinKind { FATBIN_PTX = 1, FATBIN_CUBIN = 2 } FatbinKind;

bool fatbin_recognise(Bytes bytes);

typedef struct FatbinChoice {
    u8 *data; // decompressed, with a zero after it; NULL if the GPU runs none of that kind
    size_t size;
    Bytes options; // for the assembler, among other bytes
} FatbinChoice;

// Adds the target of each entry, as far as the fatbin is whole.
void fatbin_targets(Bytes fatbin, BuildTargets *targets);

// Extracts the entry that a GPU of `arch` would take. The caller frees choice->data.
bool fatbin_extract(Bytes fatbin, FatbinKind kind, u32 arch, FatbinChoice *choice, Error *error);
