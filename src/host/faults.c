// The host's own faults in warpgrind's memory. They are synchronous, and come from code that holds
// none of the locks of the findings, so the handler may report as any function does.
//
// An innocent access to a watched page is let through by opening the page for that one instruction.
// That takes some microseconds, so each instruction has a credit of steps. Once it is spent, the
// instruction is in a hot loop, and the pages that it meets are left open.
#include "base/spare_stack.h"
#include "check/access/lifetime.h"
#include "check/access/namesake.h"
#include "check/streams/guard.h"
#include "check/streams/watch.h"
#include "host/machine.h"
#include "host/signals.h"
#include "host/tripwire.h"

#include <errno.h>

// After STEPS_IN_ALL, an instruction that is new gets only the small credit.
enum { CREDIT = 4096, SMALL_CREDIT = 16, STEPS_IN_ALL = 1 << 16, ACCOUNTS = 4096 };
enum { MOST_PAGES_OF_LOCKS = 64 };

// The steps that this thread has begun; a signal handler may begin one inside another. Its address
// names the thread as a borrower of pages.
static _Thread_local u32 steps_under_way;

typedef struct Interruption {
    const siginfo_t *info;
    ucontext_t *context;
    bool is_ours;
} Interruption;

static bool take_credit(u64 instruction) {
    static _Atomic u32 spent[ACCOUNTS], spent_in_all;
    _Atomic u32 *account = &spent[hash_mix(0, instruction) % ACCOUNTS];
    if (*account >= (spent_in_all < STEPS_IN_ALL ? CREDIT : SMALL_CREDIT)) return false;
    ++*account;
    spent_in_all++;
    return true;
}

static void let_through(const MemoryFault *fault, ucontext_t *context) {
    // An atomic access may be to a lock, whose word Linux must be able to read at any time.
    static _Atomic u32 pages_of_locks;
    if (fault->is_atomic && pages_of_locks++ < MOST_PAGES_OF_LOCKS)
        watch_lend(&pages_of_locks, fault->access.address, 1);
    if (machine_can_step() && !fault->sweeps && !fault->is_atomic &&
        take_credit(fault->instruction)) {
        watch_lend(&steps_under_way, fault->access.address, 1);
        steps_under_way += machine_set_stepping(context, true);
    } else {
        watch_leave_open(fault->access.address);
    }
}

// Another thread may have opened the page since the fault; then the instruction is tried again.
static bool may_have_opened(void) {
    static _Thread_local u64 changes_seen;
    u64 before = changes_seen;
    changes_seen = guards_changes();
    return changes_seen != before;
}

static void examine_fault(void *argument) {
    Interruption *interruption = argument;
    MemoryFault fault = machine_read_fault(interruption->info, interruption->context);
    const Allocation *own = memory_own_near(fault.access.address);
    if (!own && tripwire_trip(&fault)) {
        namesake_check_host(&fault.access);
        interruption->is_ours = true;
        return;
    }
    bool is_mapped = own && own->live && own->guardable &&
                     fault.access.address - own->base < align_up(own->size, PAGE_BYTES);
    if (own && !is_mapped) {
        host_access_report_crash(own, &fault.access);
        return;
    }
    if (own) host_access_check_bounds(own, &fault.access);
    Passage passage = watch_judge(&fault.access);
    if (passage == PASSAGE_BARRED) let_through(&fault, interruption->context);
    interruption->is_ours = passage != PASSAGE_UNWATCHED || may_have_opened();
}

static void end_step(void *argument) {
    Interruption *interruption = argument;
    machine_set_stepping(interruption->context, false);
    steps_under_way--;
    watch_take_back(&steps_under_way);
    interruption->is_ours = true;
}

static void on_signal(int number, siginfo_t *info, void *context) {
    int program_errno = errno;
    Interruption interruption = {info, context, false};
    if (number == SIGSEGV && info->si_code == SEGV_ACCERR)
        spare_stack_run(examine_fault, &interruption);
    else if (number == SIGTRAP && info->si_code == TRAP_TRACE && steps_under_way)
        spare_stack_run(end_step, &interruption);
    errno = program_errno;
    if (!interruption.is_ours) signals_pass_on(number, info, context);
}

void lifetime_watch_host(void) {
    signals_take(on_signal);
    // A real driver may give any page of the program to the operating system.
    if (memory_holds_bytes()) namesakes_catch_loads(tripwire_lay);
}
