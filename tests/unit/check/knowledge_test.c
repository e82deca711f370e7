// Random additions, copies and joins, against plain arrays.
#include "check/race/knowledge.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

enum { MAPS = 6, KEYS = 200, STEPS = 5000 };

static u64 random_state;

static u32 below(u32 limit) { return (u32)(hash_mix(++random_state, 1) >> 20) % limit; }
static u64 key_at(u32 index) { return (u64)(index / 8) << 16 | index % 8; }

static void test_against_arrays(void **state) {
    (void)state;
    Knowledge *maps[MAPS] = {0};
    u32 times[MAPS][KEYS] = {0};
    for (u32 step = 0; step < STEPS; step++) {
        u32 to = below(MAPS), from = below(MAPS), choice = below(20);
        if (choice == 0) {
            knowledge_set(&maps[to], NULL);
            memset(times[to], 0, sizeof times[to]);
        } else if (choice == 1) {
            knowledge_set(&maps[to], maps[from]);
            memmove(times[to], times[from], sizeof times[to]);
        } else if (choice < 6) {
            knowledge_join(&maps[to], maps[from]);
            for (u32 i = 0; i < KEYS; i++) times[to][i] = MAX(times[to][i], times[from][i]);
        } else {
            u32 index = below(KEYS), time = 1 + below(1 + step / 500);
            knowledge_add(&maps[to], key_at(index), time);
            times[to][index] = MAX(times[to][index], time);
        }
        for (u32 i = 0; i < KEYS; i++)
            assert_int_equal(knowledge_time(maps[to], key_at(i)), times[to][i]);
    }
    for (u32 i = 0; i < MAPS; i++) knowledge_set(&maps[i], NULL);
    knowledge_forget_joins();
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_against_arrays)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
