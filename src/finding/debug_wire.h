// How the launcher's debugger talks to the checked process, over a socket in the journals' folder.
//
// Whenever the engine advances a launch, the process connects, sends a WireLaunch, and then does as
// it is asked until it is released. Time is counted in ticks: 0 is before anything has
// run, each PTX instruction that some lanes of a warp are about to run is one more, and the last is
// after the engine has done all that it can. The process knows nothing of C++ or of DWARF.
#pragma once
#include "base/vec.h"

#define WIRE_SOCKET "debugger" // its name

// Both are linear indices.
typedef struct ThreadId {
    u64 block, thread;
} ThreadId;
#define ANY_INDEX UINT64_MAX

// A request is a WireRequest and perhaps more. Functions, units and contexts are known by numbers
// that the process chooses. Those of contexts are valid only until it runs again. "Each lane" is of
// the warp that has `who`.
typedef enum WireAsk {
    ASK_RUN, // until tick `number`, with the Traps that follow. Gives a Halt, and then Hits
    // Makes a copy of the process, which can change nothing else, and which listens on the socket
    // that comes with the request. Both then give 1.
    ASK_COPY,
    ASK_RELEASE, // gives nothing. A process that keeps the connection uses it for its next launch
    // Gives counted lists of: texts; WirePlaces; WireSymbols; and WireFunctions, the kernel first,
    // each followed by its WireInstructions.
    ASK_KERNEL,
    // Of unit `subject`. Gives a counted list of files, each a number and a path. Then for each of
    // .debug_abbrev, _info and _loc: a size, the bytes, and a counted list of positions and
    // symbols.
    ASK_UNIT,
    ASK_TEXT,  // the PTX of instruction `number` of function `subject`
    ASK_LABEL, // the instruction that the following label names in function `subject`; or nothing
    // For the following register of function `subject`: its number, and then WireDefinitions.
    ASK_DEFINITIONS,
    ASK_BLOCKS,   // the indices of those that have begun and not ended
    ASK_WARP,     // WireGroups, each with its WireFrames. Nothing if its block is not among those
    ASK_REGISTER, // 8 WireBytes of the following register of context `subject`, for each lane
    // For each lane: which of the following instructions it came to last in the present call of
    // context `subject`, or ANY_INDEX.
    ASK_LATEST,
    ASK_RESULT, // WireBytes: what `who` is about to return
    ASK_SYMBOL, // the generic address and the size of the following name in context `subject`
    ASK_MEMORY, // the MemorySpot of generic address `subject`, and `number` WireBytes
    ASK_BUFFER, // about global address `subject`: a WireBuffer, and two occasions; or nothing
} WireAsk;

typedef struct WireRequest {
    u64 ask;
    ThreadId who;
    u64 subject, number;
} WireRequest;

typedef struct WireLaunch {
    u64 launch;        // it differs from any other of any process
    u64 epoch, kernel; // within one epoch, a number always stands for the same code
    u64 held_bytes;    // of all allocations
    u32 grid[3], block[3];
} WireLaunch;

typedef enum MemorySpace {
    SPACE_NONE,
    SPACE_GLOBAL,
    SPACE_SHARED,
    SPACE_LOCAL,
    SPACE_PARAM
} MemorySpace;

// A byte of memory, however it is addressed.
typedef struct MemorySpot {
    u64 space;
    ThreadId owner; // the block of shared memory, and the thread of local memory; else 0
    u64 offset;
} MemorySpot;

static inline bool spots_overlap(const MemorySpot *a, u64 a_size, const MemorySpot *b, u64 b_size) {
    return a->offset < b->offset + b_size && b->offset < a->offset + a_size && a->space &&
           a->space == b->space && a->owner.block == b->owner.block &&
           a->owner.thread == b->owner.thread;
}

typedef enum TrapKind {
    TRAP_CODE,   // lanes are about to run an instruction
    TRAP_RAN,    // they have run it
    TRAP_EXIT,   // the thread has exited
    TRAP_LINES,  // the thread has come to another line or call, or has exited
    TRAP_MEMORY, // lanes have read or written some bytes
} TrapKind;

typedef struct Trap {
    TrapKind kind;
    bool halts; // else its hits are only listed
    bool reads, writes;
    bool each_instruction; // of TRAP_LINES: counts as a line of its own
    u32 tag;               // the launcher's own
    ThreadId who;
    u32 most_depth; // of calls
    u32 instruction;
    u64 function;
    MemorySpot spot;
    u64 size;
} Trap;

// Some lanes of a warp, about to run an instruction.
typedef struct WirePoint {
    u64 tick, block, function;
    u32 warp, lanes, instruction, depth;
} WirePoint;

// What has run is told one tick later, with the point from which it ran.
typedef struct Hit {
    WirePoint at;
    u32 tag;
    u32 undefined; // lanes in which a result is undefined, or is a NaN that is being followed
    bool exits, writes;
    u32 size; // of its access, or 0. The next two are of the lowest lane
    u64 address;
    MemorySpot spot;
} Hit;

typedef struct Halt {
    WirePoint at;
    bool ended;   // it is the last tick, which has no lanes
    bool moved;   // then: some thread got further since tick 0
    bool finding; // the journal has gained an error or a warning in the last tick
} Halt;

// Texts are named by their index, and 0 is none. So are places.
typedef struct WirePlace {
    u32 file, function, line, caller;
} WirePlace;

// A kernel's parameter, or a variable that it may use.
typedef struct WireSymbol {
    u32 name;
    u32 space;
} WireSymbol;

typedef struct WireFunction {
    u64 id, unit; // `unit` is 0 without -G
    u32 name, first_label, instruction_count;
} WireFunction;

typedef struct WireInstruction {
    u32 place, ptx_line;
    bool begins_block, returns;
} WireInstruction;

typedef struct WireDefinition {
    u32 instruction;
    u32 copied; // the number of the register that it only moves, or UINT32_MAX
} WireDefinition;

typedef enum LaneState {
    LANES_RUNNING,
    LANES_READY,
    LANES_UNSTARTED,
    LANES_YIELDED,
    LANES_AT_COLLECTIVE,
    LANES_AT_BARRIER,
    LANES_AT_CLUSTER,
    LANES_EXITED,
} LaneState;

typedef struct WireGroup {
    u32 lanes, state;
    u32 barrier, barrier_threads; // its number, and how many it waits for; 0 is the whole block
    u32 frame_count;
} WireGroup;

// The innermost comes first.
typedef struct WireFrame {
    u64 function, context, instruction;
} WireFrame;

// Why a byte has no value.
typedef enum Flaw {
    FLAW_NONE,
    FLAW_UNWRITTEN,
    FLAW_COPIED,   // it was assigned, from something unwritten
    FLAW_COMPUTED, // likewise
    FLAW_QUOTIENT, // by zero
    FLAW_REFUSED,  // it comes from a read that was reported
    FLAW_LEFT_OUT, // it depends on blocks that --blocks left out
    FLAW_OUTSIDE,
    FLAW_FREED,
} Flaw;

typedef struct WireByte {
    u8 value, flawed_bits, flaw;
} WireByte;

// The occasions are its allocation and its last fill. Each is the name of a call, and a counted
// list of frames: a module, a file, a function, an address and a line.
typedef struct WireBuffer {
    u64 base, size;
    u64 fills, filled_begin, filled_end; // copies and memsets into it, and the hull of those
} WireBuffer;

// A message. Each part of it begins on a multiple of 8 bytes.
typedef VEC(u8) Packet;

void packet_add(Packet *packet, const void *bytes, size_t size);
void packet_add_number(Packet *packet, u64 number);
void packet_add_text(Packet *packet, const char *text); // NULL goes as ""
#define PACKET_ADD(packet, part) packet_add(packet, &(part), sizeof(part))

typedef struct Unpacker {
    const u8 *at, *end;
} Unpacker;

static inline Unpacker unpacker_of(const Packet *packet) {
    return (Unpacker){packet->items, packet->items + packet->count};
}

// Past the end these give NULL, 0 and "".
const void *unpack(Unpacker *from, u64 count, size_t size);
u64 unpack_number(Unpacker *from);
const char *unpack_text(Unpacker *from);
#define UNPACK(from, Type, count) ((const Type *)unpack(from, count, sizeof(Type)))

// A socket that is connected to the one in the folder, or is that one; -1 on failure.
int wire_open(const char *folder, bool listens);
// False if the other end has gone. A descriptor may travel with a packet; -1 is none.
bool wire_send(int socket, const Packet *packet, int descriptor);
bool wire_receive(int socket, Packet *packet, int *descriptor); // which may be NULL
