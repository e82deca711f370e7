// A kernel on its way to being instrumented. Private to this layer.
//
// Shared, local and parameter addresses are virtual: an object's number, then its offset in the
// space. So an overrun of one object never lands in the next.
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
typedef enum Meeting { MEETING_READ = 1, MEETING_STRONG, MEETING_WRITE } Meeting;

typedef struct StepAccess {
    u32 address;    // the operand's index
    PtxSpace space; // as written
    u32 size;
    u32 lanes; // if not 0, only so many lanes give an address
    Touch touch;
    u32 uses;
    Meeting lane, warp, block;
    // Found later.
    Sources from;
    u32 spaces;    // a bit for each space that it may be in
    u64 intervals; // a bit for each barrier that it may follow with no other between
    bool may_race;
    u32 leader;    // the step that checks the bounds, for itself and for some that follow
    i64 low, high; // a leader's: the offsets that those cover
    u32 group_uses;
} StepAccess;

typedef enum StepKind {
    STEP_PLAIN,
    STEP_BRANCH,
    STEP_EXIT,
    STEP_GIVE_UP, // what only the CPU can follow, such as printf
    STEP_ENTER,   // a function begins
    STEP_LEAVE,
    STEP_ADDRESS,  // of a variable
    STEP_CONVERT,  // cvta or isspacep
    STEP_ARGUMENT, // a parameter of the kernel is read
    STEP_ACCESS,
    STEP_BARRIER,
    STEP_COLLECTIVE,
} StepKind;

// An instruction, with registers that are numbered across all inlined functions.
typedef struct KernelStep {
    StepKind kind;
    PtxInstruction instruction;
    Decoded decoded; // zeroed if the step has no instruction to write
    AccessRole role;
    bool assigns; // its first operand
    bool is_target;
    u32 target;          // of a branch
    u32 index;           // of an address, its object or root; of a barrier, its number among them
    const PtxBody *body; // of ENTER and LEAVE, with its first register in `index`
    StepAccess access;
} KernelStep;

typedef struct Register {
    PtxType type;
    u32 assignments;
    const KernelStep *definition; // the latest
    bool is_read;
    bool doubtful; // it may be read before it is assigned
    u8 rank;       // how surely it is a pointer; see sources.c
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
    u32 checks;
    InstrumentedKernel *instrumented;
    Error *error;
    bool refused;
    Arena arena;
    VEC(KernelStep) steps;
    VEC(Register) registers;
    VEC(Object) objects;
    Area shared, local;
    u32 barriers;
    bool collectives, reduces; // it has warp operations; it has barriers with a result
    bool computes_floats;
    FILE *out;
    u32 converged_until; // up to this step, whole warps are known to arrive together
} Builder;

void refuse(Builder *builder, const char *format, ...) PRINTF_LIKE(2, 3);

static inline bool checks(const Builder *builder, u32 any) { return builder->checks & any; }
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
static inline bool access_stores(const StepAccess *access) {
    return access->uses & (USE_WRITES | USE_UPDATES);
}
static inline bool step_may_leave(const KernelStep *step) {
    return step->kind == STEP_BRANCH || step->kind == STEP_EXIT || step->kind == STEP_GIVE_UP;
}
static inline bool breaks_straight_line(const KernelStep *step) {
    return step->is_target || step_may_leave(step) || step->kind == STEP_ENTER ||
           step->kind == STEP_LEAVE;
}
static inline u32 virtual_address(const Builder *builder, u32 object) {
    return (object + 1) << OBJECT_SHIFT | builder->objects.items[object].offset;
}
// The generic address of a space's virtual address 0.
static inline u64 window_of(PtxSpace space) { return (u64)(0x7100 + space) << 48; }

#define FOR_EACH_OF_64(bit, mask)                                                                  \
    for (u64 bit##_rest = (mask), bit;                                                             \
         bit##_rest && ((bit) = (u64)__builtin_ctzll(bit##_rest), true);                           \
         bit##_rest &= bit##_rest - 1)

// flatten.c: makes the steps and the registers.
void flatten(Builder *builder);

// classify.c
void classify(Builder *builder, KernelStep *step);
bool constant_of(const Builder *builder, const PtxOperand *operand, u32 *value);
typedef void RegisterVisit(Builder *builder, const PtxOperand *operand, void *context);
void visit_results(Builder *builder, const KernelStep *step, RegisterVisit *visit, void *context);
void visit_sources(Builder *builder, const KernelStep *step, RegisterVisit *visit, void *context);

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

// flow.c: which checks are needed.
bool is_copy(const KernelStep *step); // of one register to another
void find_doubtful_registers(Builder *builder);
void find_racing_accesses(Builder *builder);
void group_accesses(Builder *builder);

// print.c. The added code's scratch registers are w0-w4 (32 bits), d0-d3 (64 bits) and p0-p3. `bad`
// is a predicate that stays set once the thread has met something suspect.
void put(Builder *builder, const char *format, ...) PRINTF_LIKE(2, 3);
const char *text_of_operand(Builder *builder, const PtxOperand *operand);
const char *builder_format(Builder *builder, const char *format, ...) PRINTF_LIKE(2, 3);
// A non-null `guard` replaces the instruction's, and `address` the operand that is an address.
void put_instruction(Builder *builder, const KernelStep *step, const char *guard,
                     const char *spelling, const char *address);
void put_give_up(Builder *builder, const char *predicate); // if that holds, or always if it is NULL
void put_table_load(Builder *builder, const char *target, size_t offset, size_t size);
#define PUT_TABLE_LOAD(builder, target, field)                                                     \
    put_table_load(builder, target, offsetof(Table, field), sizeof(((Table *)0)->field))

// write_access.c
void write_address(Builder *builder, const KernelStep *step);
void write_conversion(Builder *builder, const KernelStep *step);
void write_access(Builder *builder, const KernelStep *step);

// write_numeric.c. `guard` is empty, or as in "@p ".
bool computes_floats(const Builder *builder);
void write_numeric(Builder *builder, const KernelStep *step, const char *guard);

// write_sync.c. The control block in shared memory has a word for barriers of each parity, and one
// for each thread; see gather in routines.ptx.
enum { CONTROL_THREADS = 16 };
enum { ME_THREAD_SHIFT = 6, ME_SYNCS_SHIFT = 16, ME_SYNCS_BITS = 7, ME_BARRIERS_SHIFT = 23 };
void write_barrier(Builder *builder, const KernelStep *step);
// Checks that the lanes of a mask, or of the whole warp if it is NULL, all come to this step.
void write_gathering(Builder *builder, const KernelStep *step, const PtxOperand *mask);
void write_collective(Builder *builder, const KernelStep *step);
// A loop that may wait, with its last step N, keeps in sumN, lastN, idleN and sinceN the sum of all
// polls, that of its last turn, and for how many turns and since when that has been the same.
bool may_wait(const Builder *builder, const KernelStep *branch);
void write_poll(Builder *builder, const KernelStep *step);
void write_loop_watch(Builder *builder, const KernelStep *branch);
void write_exit(Builder *builder);
