// Brings the GPU's memory to the host for the CPU engine, and takes results back. Under the API
// lock.
//
// A new allocation is filled with PATTERN_WORD. A closed kernel may write where none of its
// arguments point, and then the words that have lost the pattern show it.
#pragma once
#include "engine/gpu/batch/nvidia.h"
#include "memory/spans.h"

// For a new allocation, with room for whole words. It is queued in the stream, if one is given.
void fetch_prepare(u64 address, u64 size, GpuStream *stream);
void fetch_note_new(Allocation *allocation); // nothing has written it yet
void fetch_expect_unseen_writes(void);       // a closed kernel is launched

// These two serve as those of a Remote. The second first waits for the stream that was last named.
void fetch_allocation(Allocation *allocation);
void fetch_refresh(Allocation *allocation);
void fetch_name_stream(GpuStream *stream);

// Brings the texels of the arrays. Returns NULL, or else what the CPU cannot follow.
typedef const char *TextureSupply(void);
void fetch_textures_with(TextureSupply *supply);
const char *fetch_textures(void);

// Between these two, allocations are fetched as they are met. Those whose serials are in `saved`
// come from the address there.
void fetch_begin(const Map *saved);
void fetch_end(void);

// In place of fetch_begin, when the CPU's results are the ones that count. Kernels then work on the
// host's memory itself, and on copies of the device's, which the next two keep in step with it.
void fetch_begin_live(void);
// Gives the GPU what the CPU has changed. After fetch_begin, that is all that was fetched.
void fetch_store_changes(void);
void fetch_load_changes(void); // and the reverse, which leaves the CPU's own changes alone
