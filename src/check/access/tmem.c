// PTX ISA, "Tensor Memory Allocation and Management Instructions" and "Access restrictions".
#include "check/access/tmem.h"

#include "base/settings.h"
#include "check/words.h"

static u32 units_of(u32 column, u32 columns) {
    u32 first = column / TMEM_UNIT_COLUMNS, last = (column + columns - 1) / TMEM_UNIT_COLUMNS;
    return low_bits(MIN(last, TMEM_UNITS) + 1) & ~low_bits(MIN(first, TMEM_UNITS));
}

static Phrase span_text(const char *noun, u32 first, u32 count) {
    return count == 1 ? phrase("%s %u", noun, first)
                      : phrase("%ss %u to %u", noun, first, first + count - 1);
}

static Phrase held_text(const TmemHoldings *holdings) {
    u32 units = holdings->units, count = count_bits(units) * TMEM_UNIT_COLUMNS;
    if (!units) return phrase("none");
    bool is_one_run = highest_bit(units) - lowest_bit(units) + 1 == count_bits(units);
    return is_one_run ? span_text("column", lowest_bit(units) * TMEM_UNIT_COLUMNS, count)
                      : words_count(count, "column");
}

// What a finding has beside its main location.
typedef struct TmemFault {
    FindingKind kind;
    Severity severity;
    const char *text, *help;
    const char *role, *label; // of a second place, if there is one
    const Place *place;
} TmemFault;

static COLD void report(const BulkIssue *issue, TmemFault fault) {
    u64 key = hash_place(hash_mix(fault.kind, (uintptr_t)fault.help), issue->place);
    if (finding_repeat(key, 1)) return;
    Finding *finding = finding_new(fault.kind, fault.severity, "in " MARK_SYMBOL ", %s",
                                   issue->launch->kernel, fault.text);
    finding_at_device(finding, "access", issue->place, "issued by %s",
                      words_thread(issue->launch, issue->block, issue->thread).text);
    if (fault.place) finding_at_device(finding, fault.role, fault.place, "%s", fault.label);
    finding_at_launch(finding, issue->launch);
    finding_string(finding, "space", "tensor");
    finding_help(finding, "%s", fault.help);
    finding_send(finding, key, 1);
}

void tmem_report(const BulkIssue *issue, FindingKind kind, Severity severity, const char *fault,
                 const char *help) {
    report(issue, (TmemFault){.kind = kind, .severity = severity, .text = fault, .help = help});
}

u32 tmem_check_count(const BulkIssue *issue, u32 columns) {
    u32 meant = TMEM_UNIT_COLUMNS;
    while (meant < MIN(columns, TMEM_COLUMNS)) meant *= 2;
    if (meant != columns)
        tmem_report(issue, FINDING_API_ERROR, SEVERITY_ERROR,
                    phrase("tcgen05.alloc or tcgen05.dealloc is given %s",
                           words_count(columns, "column").text)
                        .text,
                    "the number must be 32, 64, 128, 256 or 512. Round it up, and give both "
                    "instructions the same one");
    return meant;
}

u32 tmem_find_room(const TmemHoldings *holdings, u32 columns) {
    u32 column = 0;
    while (column < TMEM_COLUMNS && holdings->units & units_of(column, columns)) column += columns;
    return column;
}

void tmem_allocate(TmemHoldings *holdings, const BulkIssue *issue, u32 column, u32 columns,
                   bool pair) {
    if (holdings->relinquished)
        report(issue, (TmemFault){FINDING_API_ERROR, SEVERITY_ERROR,
                                  "a block allocates tensor memory after it gave up the right to",
                                  "run tcgen05.relinquish_alloc_permit only after the block's last "
                                  "tcgen05.alloc",
                                  "call", "given up here", holdings->relinquished});
    if (holdings->last_request && columns > holdings->last_request)
        tmem_report(issue, FINDING_API_ERROR, SEVERITY_WARNING,
                    phrase("a block allocates %u columns of tensor memory after only %u", columns,
                           holdings->last_request)
                        .text,
                    "PTX asks that no allocation of a block be larger than the one before it. Make "
                    "the largest first, or make one and divide it yourself");
    tmem_check_group(holdings, issue, pair);
    holdings->last_request = columns;
    holdings->pair = pair;
    holdings->units |= units_of(column, columns);
    FOR_EACH_BIT (unit, units_of(column, columns)) holdings->allocated[unit] = issue->place;
}

// Where the first of these units that is not held was freed, or NULL.
static const Place *freed_at(const TmemHoldings *holdings, u32 units) {
    u32 unit = lowest_bit(units & ~holdings->units);
    return unit < TMEM_UNITS ? holdings->freed[unit] : NULL;
}

static const Place *last_allocation(const TmemHoldings *holdings) {
    return holdings->units ? holdings->allocated[highest_bit(holdings->units)] : NULL;
}

u32 tmem_free(TmemHoldings *holdings, const BulkIssue *issue, u32 address, u32 columns) {
    u32 column = tmem_column_of(address), units = units_of(column, columns);
    const Place *freed = units & holdings->units ? NULL : freed_at(holdings, units);
    if (freed)
        report(issue,
               (TmemFault){FINDING_INVALID_FREE, SEVERITY_ERROR, "tensor memory is freed twice",
                           "let just one warp of the block run tcgen05.dealloc, once for "
                           "each allocation",
                           "free", "first freed here", freed});
    else if (units & ~holdings->units || address % TMEM_UNIT_COLUMNS || tmem_lane_of(address))
        report(issue,
               (TmemFault){FINDING_INVALID_FREE, SEVERITY_ERROR,
                           phrase("tcgen05.dealloc frees %s from lane %u, but the block holds %s",
                                  span_text("column", column, columns).text, tmem_lane_of(address),
                                  held_text(holdings).text)
                               .text,
                           "give it the very address that tcgen05.alloc wrote to shared "
                           "memory, and the same number of columns",
                           "allocation", "allocated here", last_allocation(holdings)});
    units &= holdings->units;
    holdings->units &= ~units;
    FOR_EACH_BIT (unit, units) holdings->freed[unit] = issue->place;
    return units;
}

// This is no mere leak: the manual forbids it. So it is reported without --checks=leak.
void tmem_check_exit(const TmemHoldings *holdings, const LaunchInfo *launch, u64 block) {
    const Place *place = last_allocation(holdings);
    if (!place) return;
    u64 key = hash_place(FINDING_LEAK, place);
    if (finding_repeat(key, 1)) return;
    u32 columns = count_bits(holdings->units) * TMEM_UNIT_COLUMNS;
    Finding *finding =
        finding_new(FINDING_LEAK, SEVERITY_ERROR,
                    "in " MARK_SYMBOL ", a block exits with %u columns of tensor memory not freed",
                    launch->kernel, columns);
    finding_belongs_to(finding, CHECK_MEMORY | CHECK_LEAK);
    finding_at_device(finding, "allocation", place, "block %s allocated them here",
                      words_index(block, launch->grid).text);
    finding_at_launch(finding, launch);
    finding_string(finding, "space", "tensor");
    finding_number(finding, "object_size", (i64)columns * TMEM_LANES * 4);
    finding_help(finding,
                 "nothing frees tensor memory for a kernel. On every path to the exit, one "
                 "warp must run tcgen05.dealloc with the address and the number of columns "
                 "of each allocation, after all warps have finished with it");
    finding_send(finding, key, 1);
}

void tmem_report_full(const TmemHoldings *holdings, const BulkIssue *issue, u32 columns) {
    report(issue, (TmemFault){FINDING_DEADLOCK, SEVERITY_ERROR,
                              phrase("tcgen05.alloc waits for ever for %u columns, since its own "
                                     "block holds %s of the 512",
                                     columns, held_text(holdings).text)
                                  .text,
                              "each warp that runs tcgen05.alloc makes an allocation. Let only one "
                              "warp run it, and free the columns before asking for more",
                              "allocation", "allocated here", last_allocation(holdings)});
}

bool tmem_holds(const TmemHoldings *holdings, u32 column, u32 columns) {
    return !(units_of(column, columns) & ~holdings->units);
}

void tmem_check_group(const TmemHoldings *holdings, const BulkIssue *issue, bool pair) {
    if (!holdings->units || holdings->pair == pair) return;
    report(issue, (TmemFault){FINDING_API_ERROR, SEVERITY_ERROR,
                              "tcgen05 instructions mix .cta_group::1 and .cta_group::2",
                              "give every tcgen05 instruction of the kernel the same .cta_group",
                              "allocation", "allocated with the other one here",
                              last_allocation(holdings)});
}

bool tmem_check_columns(const TmemHoldings *holdings, const BulkIssue *issue, const char *deed,
                        u32 column, u32 columns) {
    if (LIKELY(tmem_holds(holdings, column, columns))) return true;
    const Place *freed = freed_at(holdings, units_of(column, columns));
    Phrase span = span_text("column", column, columns);
    if (freed)
        report(issue,
               (TmemFault){
                   FINDING_USE_AFTER_FREE, SEVERITY_ERROR,
                   phrase("%s %s of tensor memory after tcgen05.dealloc", deed, span.text).text,
                   "free it only when every warp has finished with it: put "
                   "__syncthreads(), or with .cta_group::2 a barrier of the cluster, "
                   "before tcgen05.dealloc",
                   "free", "freed here", freed});
    else
        report(issue, (TmemFault){
                          FINDING_OUT_OF_BOUNDS, SEVERITY_ERROR,
                          phrase("%s %s of tensor memory, but the block holds %s", deed, span.text,
                                 held_text(holdings).text)
                              .text,
                          holdings->units
                              ? "allocate more columns, or correct the address. Its low 16 bits "
                                "count columns of 4 bytes, and the lane goes in its high 16"
                              : "one warp must run tcgen05.alloc first, and the others must wait "
                                "for that at a barrier before they read the address that it writes",
                          "allocation", "allocated here", last_allocation(holdings)});
    return false;
}

// A B200 is said to take the quarter from the warp, whatever the address says. DeepGEMM relies on
// that by naming lane 0 in every warp, and other code by counting on past lane 127.
u32 tmem_check_lanes(const BulkIssue *issue, const char *deed, u32 lane, u32 lanes) {
    u32 warp = issue->thread / 32, own = warp % 4 * TMEM_QUARTER, offset = lane % TMEM_QUARTER;
    bool fits = offset + lanes <= TMEM_QUARTER;
    if (LIKELY(fits && lane - offset == own)) return lane;
    Severity severity = !fits                                 ? SEVERITY_ERROR
                        : (lane - offset) % TMEM_LANES == own ? SEVERITY_NOTE
                        : lane == offset                      ? SEVERITY_WARNING
                                                              : SEVERITY_ERROR;
    tmem_report(
        issue, FINDING_OUT_OF_BOUNDS, severity,
        phrase("%s %s of tensor memory, but warp %u can reach only %s", deed,
               span_text("lane", lane, lanes).text, warp, span_text("lane", own, TMEM_QUARTER).text)
            .text,
        severity == SEVERITY_ERROR
            ? "each warp reaches the 32 lanes from 32 * (warp % 4) on, and the lane goes in "
              "the high 16 bits of the address. Other lanes need another warp"
            : "add (32 * (warp % 4)) << 16 to the address, as PTX requires. A B200 is "
              "reported to use the warp's own lanes whatever the address says, and so they "
              "were used here");
    return own + (fits ? offset : 0);
}
