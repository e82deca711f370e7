// NVIDIA's container for the PTX and machine code of several GPUs.
#pragma once
#include "code/image/elf_file.h"

typedef enum FatbinKind { FATBIN_PTX = 1, FATBIN_CUBIN = 2 } FatbinKind;

bool fatbin_recognise(Bytes bytes);

typedef struct FatbinChoice {
    u8 *data; // decompressed, with a zero after it; NULL if there is none of that kind
    size_t size;
    u32 arch;
} FatbinChoice;

// Extracts the entry that suits `arch` best. The caller frees choice->data.
bool fatbin_extract(Bytes fatbin, FatbinKind kind, u32 arch, FatbinChoice *choice, Error *error);
