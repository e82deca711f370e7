// The rules on the operands of bulk and tensor copies. An H100 aborts a kernel whose tensor copy
// breaks one. Here it is reported, and the copy is then made as it was meant.
#pragma once
#include "check/init/origin.h"

typedef struct BulkIssue {
    const LaunchInfo *launch;
    const Place *place;
    u64 block;
    u32 thread;
} BulkIssue;

typedef struct TileOperands {
    u32 shared_address, rank, element_bits;
    const i32 *corner;
    bool stores; // to the tensor
} TileOperands;

enum { BULK_UNIT_BYTES = 16, TILE_ALIGNMENT = 128, TENSOR_MAP_ALIGNMENT = 64 };

void bulk_check_size(const BulkIssue *issue, u32 bytes);
void bulk_check_fill(const BulkIssue *issue, u32 bytes); // of st.bulk
void bulk_report_foreign_mbarrier(const BulkIssue *issue, bool pair);
void bulk_report_late_cancel(const BulkIssue *issue);
void bulk_check_map(const BulkIssue *issue, u64 address);
void bulk_check_tile(const BulkIssue *issue, const TileOperands *tile);
