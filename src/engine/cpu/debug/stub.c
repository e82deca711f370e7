// Counts the ticks, and answers the launcher whenever the launch has halted. A copy of the process
// is made inside such a halt, and so goes on from the same instruction.
#include "engine/cpu/debug/stub.h"

#include "base/sandbox.h"
#include "engine/cpu/debug/describe.h"
#include "engine/cpu/debug/inspect.h"
#include "engine/cpu/debug/passes.h"
#include "engine/cpu/debug/spots.h"
#include "engine/cpu/debug/traps.h"
#include "engine/cpu/schedule/grid.h"
#include "finding/journal.h"

#include <errno.h>
#include <unistd.h>

// The engine advances one launch at a time, and on one thread under a debugger.
static struct {
    Standpoint now; // its run is NULL while nobody is connected
    int socket;
    bool is_copy, stays_connected;
    u64 tick, until;
    const Journal *journal;
    u64 grave; // the journal's count, as the launcher has been told it
} stub;

static void keep_bytes(Allocation *allocation, void *unused) {
    (void)unused;
    sandbox_keep(allocation->data, allocation->size);
}

// It returns in both.
static bool make_copy(int socket) {
    long child = sandbox_fork(&socket);
    if (child) return close(socket), child > 0;
    stub.socket = socket;
    if (!stub.is_copy) {
        stub.is_copy = true;
        memory_each(keep_bytes, NULL);
        sandbox_detach();
        settings()->record_folder = NULL; // so that its findings stay in its own memory
        journal_reset();
    }
    return true;
}

static void disconnect(void) {
    if (stub.is_copy) sandbox_leave();
    if (!stub.stays_connected) close(stub.socket);
    traps_set((Unpacker){0});
    stub.now.run = NULL;
}

// Sends `reply`, and then answers requests until one asks it to run.
static void serve(Packet reply) {
    int program_errno = errno;
    Packet received = {0};
    const WireRequest *request = NULL;
    int passed = -1;
    while (wire_send(stub.socket, &reply, -1) && wire_receive(stub.socket, &received, &passed)) {
        Unpacker rest = unpacker_of(&received);
        if (!(request = UNPACK(&rest, WireRequest, 1)) || request->ask == ASK_RELEASE) break;
        reply.count = 0;
        if (request->ask == ASK_RUN) {
            stub.until = request->number;
            traps_set(rest);
            break;
        }
        if (request->ask == ASK_COPY) {
            packet_add_number(&reply, make_copy(passed));
        } else if (request->ask < ASK_BLOCKS) {
            describe(stub.now.run, request, rest, &reply);
        } else {
            inspect(&stub.now, request, rest, &reply);
        }
        request = NULL;
    }
    if (!request || request->ask == ASK_RELEASE) disconnect();
    VEC_FREE(&received);
    VEC_FREE(&reply);
    errno = program_errno;
}

static bool has_new_finding(void) { return !stub.is_copy && stub.journal->grave != stub.grave; }

static void halt(Halt how) {
    Packet reply = {0};
    if ((how.finding = has_new_finding())) stub.grave = stub.journal->grave;
    PACKET_ADD(&reply, how);
    traps_take_hits(&reply);
    serve(reply);
}

static const Insn *run_point(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    if (stub.now.run) {
        stub.now.warp = warp;
        stub.now.point = insn;
        bool trapped = traps_arrive(&stub.now, ++stub.tick);
        if (UNLIKELY(trapped || stub.tick >= stub.until || has_new_finding()))
            halt((Halt){.at = standpoint_on_wire(&stub.now, stub.tick)});
        traps_depart(&stub.now, stub.tick);
        if (warp->context->code->frame_map) passes_note(warp, insn->ptx_index);
    }
    return lanes_go(lanes, insn + 1);
}

static void add_size(Allocation *allocation, void *sum) {
    *(u64 *)sum += allocation->reserved ? 0 : allocation->size;
}

static Packet greeting(const Run *run) {
    const Launch *launch = run->launch;
    u64 process = hash_mix((u64)getpid(), (uintptr_t)stub.journal);
    WireLaunch wire = {.launch = hash_mix(process, run->serial),
                       .epoch = hash_mix(process, module_unloads()),
                       .kernel = (uintptr_t)launch->kernel};
    for (u32 axis = 0; axis < 3; axis++) {
        wire.grid[axis] = launch->info.grid[axis];
        wire.block[axis] = launch->info.block[axis];
    }
    memory_each(add_size, &wire.held_bytes);
    Packet packet = {0};
    PACKET_ADD(&packet, wire);
    return packet;
}

void stub_connect(void) {
    stub.socket = wire_open(settings()->record_folder, false);
    stub.stays_connected = true;
}

Progress stub_advance(Run *run) {
    const Launch *launch = run->launch;
    const char *folder = settings()->record_folder;
    if (launch->filtered || launch->is_trial || !folder ||
        (!stub.stays_connected && (stub.socket = wire_open(folder, false)) < 0))
        return grid_advance(run);
    // The schedule compares the addresses of instructions, so every copy must have the same.
    for (u32 i = 0; i < launch->kernel->reachable_count; i++)
        program_code(run->prepared->program, launch->kernel->reachable[i]);
    Observers observers = run->observers;
    run->observers.all[run->observers.count++] = traps_observer();
    stub.now = (Standpoint){.run = run};
    stub.tick = 0;
    stub.journal = journal();
    stub.grave = stub.journal->grave;
    serve(greeting(run));
    Progress progress = grid_advance(run);
    if (stub.now.run) {
        stub.now = (Standpoint){.run = run};
        traps_arrive(&stub.now, ++stub.tick);
    }
    while (stub.now.run) halt((Halt){.at.tick = stub.tick, .ended = true, .moved = progress.moved});
    run->observers = observers;
    return progress;
}

void stub_handlers(Handler *table) {
    table[OP_POINT] = run_point;
    table[OP_PROBE] = traps_probe;
}
