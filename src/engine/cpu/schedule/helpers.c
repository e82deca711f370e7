// Helpers spin briefly between launches, which often come in quick succession, and then sleep.
#include "engine/cpu/schedule/helpers.h"

#include "base/threads.h"

#include <fenv.h>
#include <pthread.h>
#include <sched.h>

enum { SPINS = 200 };

static struct {
    pthread_mutex_t lock;
    pthread_cond_t wake, done;
    u32 made, wanted, begun, busy;
    u64 round;
    void (*work)(void *context, u32 helper);
    void *context;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER,
          .wake = PTHREAD_COND_INITIALIZER,
          .done = PTHREAD_COND_INITIALIZER};

static void *help(void *argument) {
    u32 helper = (u32)(uintptr_t)argument;
    fesetenv(FE_DFL_ENV);
    for (u64 seen = 0;;) {
        for (u32 i = 0; i < SPINS && __atomic_load_n(&pool.round, __ATOMIC_RELAXED) == seen; i++)
            sched_yield();
        pthread_mutex_lock(&pool.lock);
        while (pool.round == seen) pthread_cond_wait(&pool.wake, &pool.lock);
        seen = pool.round;
        if (helper <= pool.wanted) {
            __atomic_fetch_add(&pool.busy, 1, __ATOMIC_RELAXED);
            pool.begun++;
            pthread_mutex_unlock(&pool.lock);
            pool.work(pool.context, helper);
            pthread_mutex_lock(&pool.lock);
            if (!__atomic_sub_fetch(&pool.busy, 1, __ATOMIC_RELAXED))
                pthread_cond_signal(&pool.done);
        }
        pthread_mutex_unlock(&pool.lock);
    }
    return NULL;
}

static void forget_helpers(void) {
    pthread_mutex_init(&pool.lock, NULL);
    pthread_cond_init(&pool.wake, NULL);
    pthread_cond_init(&pool.done, NULL);
    pool.made = pool.wanted = pool.busy = 0;
}

__attribute__((constructor)) static void watch_fork(void) {
    pthread_atfork(NULL, NULL, forget_helpers);
}

static void make_helpers(u32 count) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    while (pool.made < count && thread_start(help, (void *)(uintptr_t)(pool.made + 1))) pool.made++;
}

void helpers_start(u32 count, void (*work)(void *context, u32 helper), void *context) {
    pthread_mutex_lock(&pool.lock);
    pool.wanted = count;
    pool.begun = 0;
    pool.work = work;
    pool.context = context;
    __atomic_store_n(&pool.round, pool.round + 1, __ATOMIC_RELAXED);
    if (pool.made < count) make_helpers(count);
    pthread_mutex_unlock(&pool.lock);
    pthread_cond_broadcast(&pool.wake);
}

void helpers_join(bool all) {
    for (u32 i = 0; i < SPINS && __atomic_load_n(&pool.busy, __ATOMIC_RELAXED); i++) sched_yield();
    pthread_mutex_lock(&pool.lock);
    while (all && pool.begun < MIN(pool.wanted, pool.made))
        pthread_cond_wait(&pool.done, &pool.lock);
    pool.wanted = 0;
    while (pool.busy) pthread_cond_wait(&pool.done, &pool.lock);
    pthread_mutex_unlock(&pool.lock);
}
