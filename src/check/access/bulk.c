#include "check/access/bulk.h"

#include "check/words.h"

static COLD void report(const BulkIssue *issue, FindingKind kind, const char *fault,
                        const char *help) {
    u64 key = hash_place(hash_mix(kind, (uintptr_t)help), issue->place);
    if (finding_repeat(key, 1)) return;
    Finding *finding =
        finding_new(kind, SEVERITY_ERROR, "in " MARK_SYMBOL ", %s", issue->launch->kernel, fault);
    finding_at_device(finding, "access", issue->place, "issued by %s",
                      words_thread(issue->launch, issue->block, issue->thread).text);
    finding_at_launch(finding, issue->launch);
    finding_help(finding, "%s", help);
    finding_send(finding, key, 1);
}

void bulk_check_size(const BulkIssue *issue, u32 bytes) {
    if (bytes % BULK_UNIT_BYTES)
        report(issue, FINDING_MISALIGNED,
               phrase("a bulk copy is given %s, which is no multiple of 16",
                      words_count(bytes, "byte").text)
                   .text,
               "round the size to a multiple of 16 bytes, and pad both buffers or copy the rest "
               "with ordinary loads and stores");
}

void bulk_check_fill(const BulkIssue *issue, u32 bytes) {
    if (bytes % 8)
        report(issue, FINDING_MISALIGNED,
               phrase("st.bulk is given %s, which is no multiple of 8",
                      words_count(bytes, "byte").text)
                   .text,
               "round the size to a multiple of 8 bytes, and clear the rest with ordinary stores");
}

void bulk_report_foreign_mbarrier(const BulkIssue *issue, bool pair) {
    report(issue, FINDING_API_ERROR,
           "a tensor copy writes to one block, and names the mbarrier of another",
           pair ? "with .cta_group::2 the mbarrier must lie in the destination's block, or in the "
                  "other block of its pair, whose rank differs only in the lowest bit"
                : "the mbarrier must lie in the block that the tile is written to. To signal the "
                  "other block of a pair, on sm_100, add .cta_group::2 to the copy");
}

void bulk_report_late_cancel(const BulkIssue *issue) {
    report(issue, FINDING_API_ERROR,
           "clusterlaunchcontrol.try_cancel is run again after a request was seen to fail",
           "that is undefined. Leave the loop as soon as query_cancel.is_canceled gives false");
}

void bulk_check_map(const BulkIssue *issue, u64 address) {
    if (address % TENSOR_MAP_ALIGNMENT)
        report(issue, FINDING_MISALIGNED,
               phrase("a tensor map lies %u bytes past a multiple of 64",
                      (u32)(address % TENSOR_MAP_ALIGNMENT))
                   .text,
               "keep it in a CUtensorMap, which has that alignment, or round its offset up");
}

void bulk_check_tile(const BulkIssue *issue, const TileOperands *tile) {
    if (tile->shared_address % TILE_ALIGNMENT)
        report(issue, FINDING_MISALIGNED,
               phrase("the shared tile of a tensor copy lies %u bytes past a multiple of 128",
                      tile->shared_address % TILE_ALIGNMENT)
                   .text,
               "declare the tile alignas(128), and make the offset of each stage a multiple of 128 "
               "bytes");
    if ((u32)tile->corner[0] * tile->element_bits % (BULK_UNIT_BYTES * 8))
        report(issue, FINDING_MISALIGNED,
               phrase("a tensor copy starts at element %d of a row, which is no multiple of %u",
                      tile->corner[0], BULK_UNIT_BYTES * 8 / tile->element_bits)
                   .text,
               "the first coordinate times the size of an element must be a multiple of 16 bytes. "
               "Round it down, and use a wider tile");
    for (u32 d = 0; tile->stores && d < tile->rank; d++) {
        if (tile->corner[d] >= 0) continue;
        report(issue, FINDING_OUT_OF_BOUNDS,
               phrase("a tensor copy to global memory starts at coordinate %d of dimension %u",
                      tile->corner[d], d)
                   .text,
               "only a load may start before the tensor; a store may only run past its end. Start "
               "at 0 and shift the tile, or write the edge with ordinary stores");
        return;
    }
}
