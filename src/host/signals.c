// The program sets and reads its own actions and masks as ever, but they are only kept here. A
// fault while SIGSEGV is blocked would end the process, so neither signal is ever really blocked.
#include "host/signals.h"

#include "base/base.h"
#include "host/interpose.h"

#include <pthread.h>

#define EACH_NEXT(X) X(sigaction) X(signal) X(__sysv_signal) X(sigprocmask) X(pthread_sigmask)
FIND_NEXT(EACH_NEXT)

static const int numbers[] = {SIGSEGV, SIGTRAP};
static SignalHandler *ours;
static struct sigaction program_actions[COUNT_OF(numbers)];
static _Thread_local bool blocked[COUNT_OF(numbers)]; // as far as the program knows

// NULL unless warpgrind handles the signal.
static struct sigaction *action_of(int number) {
    for (size_t i = 0; ours && i < COUNT_OF(numbers); i++)
        if (numbers[i] == number) return &program_actions[i];
    return NULL;
}

static void leave_ours_out(sigset_t *set) {
    for (size_t i = 0; i < COUNT_OF(numbers); i++) sigdelset(set, numbers[i]);
}

// The program's handler of a stack overflow needs its alternate stack.
static void install(int number) {
    struct sigaction action = {.sa_sigaction = ours, .sa_flags = SA_SIGINFO | SA_NODEFER};
    action.sa_flags |= action_of(number)->sa_flags & (SA_ONSTACK | SA_RESTART);
    sigfillset(&action.sa_mask);
    leave_ours_out(&action.sa_mask);
    NEXT(sigaction)(number, &action, NULL);
}

void signals_take(SignalHandler *handler) {
    sigset_t both;
    sigemptyset(&both);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        NEXT(sigaction)(numbers[i], NULL, &program_actions[i]);
        sigaddset(&both, numbers[i]);
    }
    ours = handler;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) install(numbers[i]);
    NEXT(pthread_sigmask)(SIG_UNBLOCK, &both, NULL);
}

void signals_pass_on(int number, siginfo_t *info, void *context) {
    struct sigaction *kept = action_of(number), action = *kept;
    bool was_sent = info->si_code <= 0;
    if (action.sa_handler == SIG_IGN && was_sent) return;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        // Only a fault comes again as soon as this returns.
        NEXT(sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        if (was_sent || number != SIGSEGV) raise(number);
        return;
    }
    if (action.sa_flags & SA_RESETHAND) kept->sa_handler = SIG_DFL;
    sigset_t mask;
    sigorset(&mask, &((ucontext_t *)context)->uc_sigmask, &action.sa_mask);
    leave_ours_out(&mask);
    if (!(action.sa_flags & SA_NODEFER)) sigaddset(&mask, number);
    NEXT(pthread_sigmask)(SIG_SETMASK, &mask, NULL);
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(number, info, context);
    else
        action.sa_handler(number);
}

IN_PLACE_OF_LIBC int sigaction(int sig, const struct sigaction *act, struct sigaction *oact) {
    struct sigaction wanted = act ? *act : (struct sigaction){0}, *kept = action_of(sig);
    if (!kept) {
        leave_ours_out(&wanted.sa_mask);
        return NEXT(sigaction)(sig, act ? &wanted : NULL, oact);
    }
    if (oact) *oact = *kept;
    if (!act) return 0;
    *kept = wanted;
    install(sig);
    return 0;
}

static sighandler_t exchange_handler(int number, sighandler_t handler, int flags) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, before;
    sigaction(number, &action, &before);
    return before.sa_handler;
}

IN_PLACE_OF_LIBC sighandler_t signal(int sig, sighandler_t handler) {
    return action_of(sig) ? exchange_handler(sig, handler, SA_RESTART) : NEXT(signal)(sig, handler);
}

// This is `signal` in a program that is built as strict ISO C.
IN_PLACE_OF_LIBC sighandler_t __sysv_signal(int sig, sighandler_t handler) {
    return action_of(sig) ? exchange_handler(sig, handler, (int)(SA_RESETHAND | SA_NODEFER))
                          : NEXT(__sysv_signal)(sig, handler);
}

static int change_mask(__typeof__(sigprocmask) *change, int how, const sigset_t *set,
                       sigset_t *before) {
    sigset_t asked = set ? *set : (sigset_t){0}, given = asked;
    if (how != SIG_UNBLOCK) leave_ours_out(&given);
    int failure = change(how, set ? &given : NULL, before);
    for (size_t i = 0; !failure && i < COUNT_OF(numbers); i++) {
        if (before && blocked[i]) sigaddset(before, numbers[i]);
        bool named = set && sigismember(&asked, numbers[i]);
        if (named || (set && how == SIG_SETMASK)) blocked[i] = named && how != SIG_UNBLOCK;
    }
    return failure;
}

IN_PLACE_OF_LIBC int sigprocmask(int how, const sigset_t *set, sigset_t *oset) {
    return change_mask(NEXT(sigprocmask), how, set, oset);
}

IN_PLACE_OF_LIBC int pthread_sigmask(int how, const sigset_t *newmask, sigset_t *oldmask) {
    return change_mask(NEXT(pthread_sigmask), how, newmask, oldmask);
}
