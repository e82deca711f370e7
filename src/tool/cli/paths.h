// Where things are: warpgrind's own files, programs, and the folder for this run.
#pragma once
#include "base/base.h"

char *path_beside_launcher(const char *relative); // to the folder of this executable
char *path_search(const char *name);              // as a shell would; NULL if not found

const char *temporary_folder(void); // TMPDIR
// A private folder under TMPDIR, removed when the launcher exits.
const char *scratch_folder(Error *error);
const char *scratch_subfolder(bool for_any_user, Error *error); // a new one in that

// Reads the first bytes of a regular file, and zeroes the rest of the buffer.
void read_head(const char *path, void *buffer, size_t size);
