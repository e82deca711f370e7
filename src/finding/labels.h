// The names that a program gives to its work and its memory, through Kokkos or NVTX. They are put
// on the stack of each call, and so reach the launcher with every location that shows that call.
#pragma once
#include "finding/finding.h"

// The kinds of label.
#define LABEL_RANGE "range"   // those that the thread is in, outermost first, with " > " between
#define LABEL_KERNEL "kernel" // of a parallel loop of Kokkos
#define LABEL_VIEW "view"     // its number is the bytes of the allocation before the View's data
#define LABEL_MEMORY "memory" // from NVTX

// Ranges nest within each domain. These return the depth of the range there, from 0; -1 if none is
// open.
int labels_push_range(const void *domain, const char *name);
int labels_pop_range(const void *domain);

void labels_begin_kernel(const char *name);
void labels_end_kernel(void);

StackId labels_add_to(StackId stack); // those that the calling thread has now
