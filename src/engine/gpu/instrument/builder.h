// A kernel on its way to being instrumented. Private to this layer.
//
// Shared, local and parameter addresses are virtual: an object's number, then its offset in the
// space. So an overrun of one object never lands in the next. A sampled kernel keeps its real
// shared addresses, since it packs them into descriptors and gives them to other blocks.
#pragma once
#include "base/arena.h"
#include "base/map.h"
#include "base/settings.h"
#include "base/vec.h"
#include "code/decode/decode.h"
#include "code/flow/roles.h"
#include "engine/gpu/instrument/instrument.h"

enum { OBJECT_SHIFT = 19, MOST_OBJECTS = 64, MOST_SPACE_BYTES = 1 << 18 };

// A shared variable, a local array, or a parameter whose address is taken.
typedef struct Object {
    PtxSpace space;
    u32 offset, size;
    bool dynamic;                // the extern shared array
    const PtxVariable *variable; // that it is, or is part of
} Object;

// What an address may have been derived from.
typedef struct Sources {
    u64 objects, roots; // a bit each
    bool loaded;        // or a pointer in memory
} Sources;

// How an access counts against those of other lanes, warps or blocks. The values are chosen so that
// two accesses conflict just when the OR of theirs is MEETING_WRITE: a write conflicts with
// anything, and a plain read with a strong (atomic or volatile) access.
typedef enum Meeting { MEETING_NONE, MEETING_READ, MEETING_STRONG, MEETING_WRITE } Meeting;

typedef struct StepAccess {
    u32 address;    // the operand's index
    PtxSpace space; // as written
    u32 size;
    u32 lanes; // if not 0, only so many lanes give an address
    // A probe makes the checks of an access that a later step performs, and moves no data. If it is
    // out of bounds, it clears the predicate `fine`.
    bool is_probe, is_shared;
    const PtxOperand *limit; // of cp.async's source: its size, or a predicate that makes that 0
    Touch touch;
    u32 uses;
    Meeting lane, warp, block;
    // Found later.
    Sources from;
    u32 spaces;    // a bit for each space that it may be in
    u64 intervals; // a bit for each barrier that it may follow with no other between; of any step
    bool may_race;
    u32 idle_warps; // a bit for each warp in which the load goes nowhere, and so cannot race
    u32 leader;     // the step that checks the bounds, for itself and for some that follow
    i64 low, high;  // a leader's: the offsets that those cover
    u32 group_uses;
    u32 group_steps;   // a leader's: how many steps later its last member comes
    bool maps_by_runs; // a leader's: it does the work on the maps for its whole group
} StepAccess;

typedef enum StepKind {
    STEP_PLAIN,
    STEP_BRANCH,
    STEP_EXIT,
    STEP_GIVE_UP, // what only the CPU can follow, such as a trap
    STEP_PRINT,
    STEP_ENTER, // a function begins
    STEP_LEAVE,
    STEP_ADDRESS,              // of a variable
    STEP_CONVERT,              // cvta, isspacep, mapa or getctarank
    STEP_ARGUMENT,             // a parameter of the kernel is read
    STEP_GRID_BARRIER_ADDRESS, // half of it is read
    STEP_ACCESS,
    STEP_PROBED, // the probes before it have checked its addresses
    STEP_BULK,   // a bulk or tensor copy; `access` is its side in global memory, if it has one
    STEP_TEXTURE,
    STEP_MALLOC,
    STEP_FREE,
    STEP_BARRIER,
    STEP_COUNTED_BARRIER,
    STEP_CLUSTER_BARRIER,
    STEP_COLLECTIVE,
} StepKind;

// An instruction, with registers that are numbered across all inlined functions.
typedef struct KernelStep {
    StepKind kind;
    PtxInstruction instruction;
    const PtxInstruction *original; // NULL if the step was added
    Decoded decoded;                // zeroed if the step has no instruction to write
    AccessRole role;
    bool assigns; // its first operand
    bool is_target;
    u32 target;          // of a branch
    u32 index;           // of an address, its object or root; of a barrier, its number among them
    const PtxBody *body; // of ENTER and LEAVE, with its first register in `index`
    StepAccess access;
    u32 first_probe; // of one that is probed: the first of the steps that were added for that
    // If not 0, it is a wmma access whose safe address is left in the register aN by step N, which
    // may be itself.
    u32 first_alike;
} KernelStep;

typedef struct Register {
    PtxType type;
    u32 assignments;
    const KernelStep *definition; // the latest
    bool is_read;
    bool doubtful;       // it may hold no value; see no_value.c
    bool carries_poison; // likewise
    u16 wanted;          // a bit for each byte that can have an effect; only if values are followed
    u8 rank;             // how surely it is a pointer; see sources.c
    Sources from;
} Register;

// Shared memory, or local memory.
typedef struct Area {
    u32 bytes; // at least those of any group of accesses
    u32 shift; // of the smallest access; its shadows have an entry for each so many bytes
    bool used;
} Area;

typedef struct Builder {
    const Kernel *kernel;
    InstrumentOptions options;
    InstrumentedKernel *instrumented;
    Error *error;
    bool refused;
    Arena arena;
    VEC(KernelStep) steps;
    VEC(Register) registers;
    VEC(Object) objects;
    Area shared, local;
    u32 barriers;
    u64 forking_intervals;     // those of StepAccess.intervals that may end at several barriers
    bool collectives, reduces; // it has warp operations; it has barriers with a result
    bool counted_barriers, clusters, grid_barriers;
    bool computes_floats;
    // In the usual form it would keep the assembler busy for too long. So it is sampled, and
    // accesses share more of their checks.
    bool is_long;
    bool is_tritons;  // its compiler, not its author, lays out shared memory and the registers
    bool poisons;     // unwritten shared memory is told by its content, and not by marks
    u64 probed_roots; // a bit for each that a probe or a bulk copy reaches
    FILE *out;
    u32 converged_until; // up to this step, whole warps are known to arrive together
    const Place *place;  // of the step that is being made or written
    Map check_numbers;   // plus one, by suspicion and place
    u32 check_count, labels;
} Builder;

void refuse(Builder *builder, const char *format, ...) PRINTF_LIKE(2, 3);

static inline bool checks(const Builder *builder, u32 any) { return builder->options.checks & any; }
static inline bool follows_values(const Builder *builder) {
    return builder->options.leniency & LENIENT_ON_VALUES;
}
static inline bool uses_heap(const Builder *builder) {
    return builder->kernel->effects & EFFECT_HEAP;
}
static inline bool is_sampled(const Builder *builder) { return builder->instrumented->sampled_for; }
// Whether the GPU checks the order and the definedness of shared memory.
static inline bool follows_shared(const Builder *builder) {
    return !is_sampled(builder) && !builder->is_tritons;
}
static inline u32 step_number(const Builder *builder, const KernelStep *step) {
    return (u32)(step - builder->steps.items);
}
static inline Register *register_of(const Builder *builder, const PtxOperand *operand) {
    return &builder->registers.items[operand->index];
}
static inline u32 register_bits(const Builder *builder, const PtxOperand *operand) {
    return ptx_type_bits(register_of(builder, operand)->type);
}
static inline const PtxOperand *address_of(const KernelStep *step) {
    return &step->instruction.operands[step->access.address];
}
// Of an ld or an st: the elements that it moves.
static inline u32 data_count(const KernelStep *step) {
    return MAX(step->instruction.operands[!step->access.address].count, 1);
}
static inline const PtxOperand *data_element(const KernelStep *step, u32 index) {
    const PtxOperand *data = &step->instruction.operands[!step->access.address];
    return data->count ? &data->items[index] : data;
}
static inline bool access_stores(const StepAccess *access) { return uses_store(access->uses); }
static inline bool is_plain_store(const StepAccess *access) {
    return access->lane == MEETING_WRITE && access->block == MEETING_WRITE;
}
static inline bool step_reads(const KernelStep *step) {
    return step->decoded.effects & EFFECT_READS;
}
static inline bool step_may_leave(const KernelStep *step) {
    return step->kind == STEP_BRANCH || step->kind == STEP_EXIT || step->kind == STEP_GIVE_UP;
}
static inline bool breaks_straight_line(const KernelStep *step) {
    return step->is_target || step_may_leave(step) || step->kind == STEP_ENTER ||
           step->kind == STEP_LEAVE || step->kind == STEP_MALLOC || step->kind == STEP_FREE;
}
static inline bool has_real_addresses(const Builder *builder, PtxSpace space) {
    return space == PTX_SHARED && is_sampled(builder);
}
// Where addresses are real, this is their distance from the start of shared memory.
static inline u32 virtual_address(const Builder *builder, u32 object) {
    const Object *found = &builder->objects.items[object];
    return (has_real_addresses(builder, found->space) ? 0 : (object + 1) << OBJECT_SHIFT) |
           found->offset;
}
// The generic address of a space's virtual address 0.
static inline u64 window_of(PtxSpace space) { return (u64)(0x7100 + space) << 48; }

#define FOR_EACH_OF_64(bit, mask)                                                                  \
    for (u64 bit##_rest = (mask), bit;                                                             \
         bit##_rest && ((bit) = (u64)__builtin_ctzll(bit##_rest), true);                           \
         bit##_rest &= bit##_rest - 1)

// flatten.c: makes the steps and the registers.
void flatten(Builder *builder);

// steps.c. A pointer to a step lasts until the next is added.
PtxOperand register_operand(u32 index);
PtxOperand integer_operand(u64 value);
PtxOperand new_register(Builder *builder, PtxType type);
const PtxOperand *kept_operand(Builder *builder, PtxOperand operand);
KernelStep *add_step(Builder *builder, StepKind kind, const PtxOperand *guard);
KernelStep *add_plain(Builder *builder, Opcode opcode, const char *spelling,
                      const PtxOperand *guard, u32 count, const PtxOperand *operands);

// Adds a step with two sources, and returns the new register that has its result.
PtxOperand compute(Builder *builder, PtxType type, Opcode opcode, const char *spelling,
                   PtxOperand a, PtxOperand b);

// probes.c. For an instruction of CLASS_TRANSFER: adds its probes, and returns its kind of step, or
// STEP_GIVE_UP if it cannot be instrumented.
StepKind add_probes(Builder *builder, const PtxInstruction *instruction);
void drop_repeated_probes(Builder *builder); // of a long kernel
// The index of a bulk copy's operand in global memory; of its source, if it has none.
static inline u32 bulk_far_side(const Decoded *copy) { return copy->space != PTX_GLOBAL; }

// classify.c
void classify(Builder *builder, KernelStep *step);
void leave_to_sample(Builder *builder, const char *feature);
bool constant_of(const Builder *builder, const PtxOperand *operand, u32 *value);
typedef void RegisterVisit(Builder *builder, const PtxOperand *operand, void *context);
void visit_results(Builder *builder, const KernelStep *step, RegisterVisit *visit, void *context);
void visit_sources(Builder *builder, const KernelStep *step, RegisterVisit *visit, void *context);
bool step_uses(Builder *builder, const KernelStep *step, const PtxOperand *reg); // as a source

// objects.c
u32 param_offset_of(const Builder *builder,
                    const PtxVariable *variable); // UINT32_MAX if it is none
// `size` is that of an array at `offset` in a local variable, or 0.
u32 object_for(Builder *builder, const PtxVariable *variable, u32 offset, u32 size);
u32 root_for(Builder *builder, const PtxVariable *variable, u32 param_offset); // or MOST_ROOTS
u64 objects_in(const Builder *builder, PtxSpace space);

// sources.c: where each access points.
void trace_sources(Builder *builder);
u64 candidates_of(const Builder *builder, const StepAccess *access, PtxSpace space); // objects
bool has_one_root(const StepAccess *access);
u32 uses_around(const Builder *builder, const StepAccess *access); // of all that it may point into

// flow.c: which checks are needed.
bool is_copy(const KernelStep *step); // of one register to another
void find_doubtful_registers(Builder *builder);
void find_intervals(Builder *builder);
bool only_loads_global(const Builder *builder, const StepAccess *access);
void find_racing_accesses(Builder *builder);
void group_accesses(Builder *builder);

// wanted.c
void find_wanted_bytes(Builder *builder);
bool only_computes(const KernelStep *step);
const PtxOperand *shuffled_result(const KernelStep *step); // NULL unless it is a shuffle
// A bit for each byte of the whole load that can have an effect through this element.
u32 wanted_by_element(const Builder *builder, const KernelStep *load, u32 element);

// no_value.c
void find_carriers(Builder *builder);
bool is_doubtful(const Builder *builder, const PtxOperand *operand);
// Whether the access passes "no value" on through the marks of its memory.
bool load_gives_no_value(const Builder *builder, const KernelStep *step);
bool store_marks_no_value(const Builder *builder, const KernelStep *step);
void forget_registers(Builder *builder, u32 first, u32 count); // they hold no value from here on
// These go before the step. `guard` is its predicate, or NULL.
void track_registers(Builder *builder, const KernelStep *step, const char *guard);
void follow_shuffle(Builder *builder, const KernelStep *step);

// print.c. The added code's scratch registers are w0-w5 (32 bits), d0-d3 (64 bits) and p0-p3.
void put(Builder *builder, const char *format, ...) PRINTF_LIKE(2, 3);
const char *text_of_operand(Builder *builder, const PtxOperand *operand);
const char *builder_format(Builder *builder, const char *format, ...) PRINTF_LIKE(2, 3);
const char *text_of_guard(Builder *builder, const char *predicate); // "@p ", or empty for NULL
const char *new_label(Builder *builder);
// A non-null `guard` replaces the instruction's. If there are `addresses`, they replace in turn
// what the operands that are addresses start with.
void put_instruction(Builder *builder, const KernelStep *step, const char *guard,
                     const char *spelling, const char *const *addresses);
void put_table_load(Builder *builder, const char *target, size_t offset, size_t size);
#define PUT_TABLE_LOAD(builder, target, field)                                                     \
    put_table_load(builder, target, offsetof(Table, field), sizeof(((Table *)0)->field))
// `window` is the text of a Window's address, less that of the first in the table.
#define PUT_WINDOW_LOAD(builder, window, target, field)                                            \
    put(builder, "ld.param.u%zu %s, [%s+%zu];", 8 * sizeof(((Window *)0)->field), target, window,  \
        offsetof(Table, windows) + offsetof(Window, field))

// write_head.c
void write_head(Builder *builder, const char *name);

// write_suspect.c. A thread keeps the checks that it has failed in the registers why0 to why3, and
// reports them as it exits. The predicates `poisoned` and `odd` are cheaper forms of two checks.
// Each `predicate` may be NULL for always.
u32 check_for(Builder *builder, Suspicion suspicion); // its number, at the present place
void put_suspicion(Builder *builder, Suspicion suspicion, const char *predicate);
void put_stop(Builder *builder, const char *predicate);    // reports SUSPECT_STOP at once
void put_give_up(Builder *builder, const char *predicate); // likewise, and exits
void put_alarm_test(Builder *builder); // sets p0 if this thread or another has raised the alarm
void write_exit(Builder *builder);

// write_address.c
void write_address(Builder *builder, const KernelStep *step);
void write_conversion(Builder *builder, const KernelStep *step);
void write_grid_barrier_address(Builder *builder, const KernelStep *step);
// Returns the text of an address as the GPU knows it, which may be left in the register at`slot`.
const char *put_real_address(Builder *builder, const PtxOperand *address, PtxSpace space, u32 slot);

// write_access.c. The group that step N leads leaves its offset in the register oN or aN, and in
// okN whether it is in bounds.
typedef struct SpaceAccess { // one access, in one of the spaces that it may be in
    const KernelStep *step;
    const StepAccess *access, *group;
    u32 leader;
    PtxSpace space;
    const char *taken;  // the predicate under which it happens, or NULL
    i64 delta;          // from the group's lowest byte
    const char *window; // of a global one
} SpaceAccess;

void write_access(Builder *builder, const KernelStep *step);
// As on the CPU, a load that is skipped gives zero. This goes before it: the assembler takes a
// register that is assigned only under a predicate to be alive from the kernel's start.
void put_zero_results(Builder *builder, const KernelStep *step);
const char *window_of_root(Builder *builder, u32 root); // for PUT_WINDOW_LOAD
// For the address in d0, gives the window of the group that the step leads. It may clear p0.
const char *put_window_search(Builder *builder, const KernelStep *leader);
// Leaves in w0 or d0 the start of a shared or a local array, plus the group's offset shifted right.
const char *put_place_in(Builder *builder, const SpaceAccess *in_space, const char *array,
                         u32 shift);

// write_defined.c. Unwritten shared memory may hold this word, which is a NaN in every format.
#define POISON UINT32_C(0x7fa57fa5)
void write_object_marks(Builder *builder, const SpaceAccess *in_space); // before the access
void write_poison_test(Builder *builder, const SpaceAccess *in_space);  // after it
void write_maps(Builder *builder, const SpaceAccess *in_space);

// write_race.c
void write_shared_meeting(Builder *builder, const SpaceAccess *in_space);
void write_global_meeting(Builder *builder, const SpaceAccess *in_space);

// write_heap.c. The register heap_grain holds where the block at hand starts, or 0.
bool may_be_in_heap(const Builder *builder, const StepAccess *access);
void write_malloc(Builder *builder, const KernelStep *step);
void write_free(Builder *builder, const KernelStep *step);
// Makes the address in d0 real if the access is within a live block, and keeps it in heap_at.
void put_heap_address(Builder *builder, const SpaceAccess *in_space);
// For each global access, before it. `ok` says whether it happens.
void write_heap_access(Builder *builder, const SpaceAccess *in_space, const char *ok);

// write_tally.c
void find_tallied_roots(Builder *builder);
// If the access may be counted: returns the label that is to follow its work on the race cells.
const char *put_tally(Builder *builder, const SpaceAccess *in_space);
void write_tally_exit(Builder *builder);

// write_probed.c and write_bulk.c
void write_probed(Builder *builder, const KernelStep *step);
void put_with_real_addresses(Builder *builder, const KernelStep *step, const char *guard);
void write_bulk(Builder *builder, const KernelStep *step);

// write_numeric.c. `guard` is the step's predicate, or NULL.
bool computes_floats(const Builder *builder);
void write_numeric(Builder *builder, const KernelStep *step, const char *guard); // before the step
void write_numeric_result(Builder *builder, const KernelStep *step, const char *guard);

// write_barrier.c. The control block in shared memory has, at these offsets:
enum {
    CONTROL_BARRIERS = 0, // for each parity, which barrier the block is at
    CONTROL_ROUNDS = 8,   // for each parity, how many grid barriers it has passed
    CONTROL_COUNTED = 16, // a word for each barrier that counts threads
    CONTROL_EXITED = 80,  // how many threads have exited
    CONTROL_THREADS = 96, // a word for each thread; see gather in routines.ptx
};
enum { ME_THREAD_SHIFT = 6, ME_SYNCS_SHIFT = 16, ME_SYNCS_BITS = 7, ME_BARRIERS_SHIFT = 23 };
bool compares_barriers(const Builder *builder);
void write_barrier(Builder *builder, const KernelStep *step);
void write_counted_barrier(Builder *builder, const KernelStep *step);
void write_cluster_barrier(Builder *builder, const KernelStep *step);
void write_cluster_exit(Builder *builder);
void write_grid_barrier_use(Builder *builder, const KernelStep *access);

// write_warp.c
bool gathers_lanes(const Builder *builder);
// Checks that the lanes of a mask, or of the whole warp if it is NULL, all come to this step.
void write_gathering(Builder *builder, const KernelStep *step, const PtxOperand *mask);
void write_collective(Builder *builder, const KernelStep *step);

// write_wait.c. A loop that may wait, with its last step N, keeps in sumN, lastN, idleN and sinceN
// the sum of all polls, that of its last turn, and for how many turns and since when that has been
// the same.
bool may_wait(const Builder *builder, const KernelStep *branch);
void write_poll(Builder *builder, const KernelStep *step);
void write_loop_watch(Builder *builder, const KernelStep *branch);
// After a test of an mbarrier or a counted barrier, which has left its answer in `passed`.
void write_patience(Builder *builder, const char *passed);
