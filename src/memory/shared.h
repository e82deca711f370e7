// Device memory whose bytes other processes have too. They lie in a file of memory, which each
// process maps. Shadows are not shared, so such memory counts as written. These are for the thread
// that holds the API lock, but the last is for any.
#pragma once
#include "memory/memory.h"

// A file that starts with these bytes, or with zeros if they are NULL.
int shared_file_new(const u8 *bytes, u64 size);
// The file that another process has under this descriptor, or -1.
int shared_file_open(int process, int descriptor);
u64 shared_file_identity(int file); // which no later file has
u64 shared_file_size(int file);     // 0 for a file of any other kind

// From now on the allocation's bytes are the file's, which it keeps open until it is freed.
void shared_adopt(Allocation *allocation, int file);
int shared_file_of(const Allocation *allocation); // or -1
void shared_release(Allocation *allocation);      // for storage_free

// The same for part of a reserved range. A file of -1 gives it bytes of its own again.
void shared_map(Allocation *range, u64 offset, u64 size, int file);

bool shared_has_partner(void); // some other process has one of this one's files
bool shared_in_use(void);      // this process has ever shared memory
