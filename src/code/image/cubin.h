// What can be learnt from machine code without running it.
#pragma once
#include "base/map.h"
#include "code/image/elf_file.h"
#include "code/image/target.h"

BuildTarget cubin_target(const ElfFile *cubin);

// Enters each kernel's registers per thread under the hash_bytes of its name.
void cubin_registers(const ElfFile *cubin, Map *registers);

// The PTX that a build with line information keeps in one of its sections, with the source lines
// put back. NULL for any other section. The caller frees it.
char *cubin_ptx(const ElfFile *cubin, const ElfSection *section);
