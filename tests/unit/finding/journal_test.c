// Findings and stacks, from the sender to the reader.
#include "finding/journal.h"
#include "finding/record.h"
#include "finding/stack.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

static int reset(void **state) {
    (void)state;
    journal_reset();
    return 0;
}

static void send_once(FindingKind kind, u64 key) {
    if (!finding_repeat(key, 1)) finding_send(finding_new(kind, SEVERITY_ERROR, "text"), key, 1);
}

static void every_part_is_read_back(void **state) {
    (void)state;
    Place outer = {"a.cu", "_Z1kv", 9, 5, NULL}, inner = {"b.h", NULL, 3, 0, &outer};
    Finding *finding = finding_new(FINDING_RACE, SEVERITY_WARNING, "%d threads", 2);
    finding_at_device(finding, "write", &inner, "by %s", "one");
    finding_at_host(finding, "launch", stack_capture(), "here");
    finding_note(finding, "a note");
    finding_help(finding, "some help");
    finding_number(finding, "offset", -12);
    finding_string(finding, "space", "shared");
    finding_send(finding, 1, 7);

    Records sent = records_read(journal());
    assert_int_equal(sent.count, 1);
    const Record *record = sent.items;
    assert_int_equal(record->severity, SEVERITY_WARNING);
    assert_int_equal(record->count, 7);
    assert_string_equal(record->message, "2 threads");
    assert_string_equal(record->locations.items[0].label, "by one");
    assert_null(record->locations.items[0].frames.items[0].function);
    assert_int_equal(record->locations.items[0].frames.items[1].line, 9);
    assert_non_null(strstr(record->locations.items[1].frames.items[0].module, "journal_test"));
    assert_string_equal(record->notes.items[0], "a note");
    assert_string_equal(record->helps.items[0], "some help");
    assert_true(record_number(record, "offset", 0) == -12);
    assert_string_equal(record_string(record, "space", ""), "shared");
    records_free(&sent);
}

static void *send_many(void *unused) {
    for (u64 i = 0; i < 10000; i++) send_once(FINDING_RACE, i % 10);
    return unused;
}

static void threads_share_counts(void **state) {
    (void)state;
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, send_many, NULL);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    Records sent = records_read(journal());
    assert_int_equal(sent.count, 10);
    VEC_EACH (record, &sent) assert_int_equal(record->count, 4000);
    records_free(&sent);
}

static void a_check_that_is_off_is_dropped_once(void **state) {
    (void)state;
    send_once(FINDING_LEAK, 1);
    assert_true(finding_repeat(1, 1));
    assert_int_equal(journal()->used, 0);
}

static void a_forked_child_has_its_own_journal(void **state) {
    (void)state;
    send_once(FINDING_RACE, 1);
    pid_t child = fork();
    if (child == 0) _exit(finding_repeat(1, 1) || journal()->pid != getpid());
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
    assert_true(finding_repeat(1, 1));
}

static __attribute__((noinline)) void capture_into(StackId *id) { *id = stack_capture(); }

static void stacks_differ_by_their_outer_frames(void **state) {
    (void)state;
    StackId first[3], second[3];
    for (volatile int i = 0; i < 3; i++) {
        capture_into(&first[i]);
        capture_into(&second[i]);
    }
    assert_int_not_equal(first[0], second[0]);
    assert_int_equal(first[0], first[2]);
    assert_int_equal(second[0], second[2]);
}

static StackId in_handler, at_signal;

static void capture_both(int number, siginfo_t *info, void *context) {
    (void)number, (void)info, (void)context;
    in_handler = stack_capture();
    at_signal = stack_capture_signal();
}

static void a_signal_stack_leaves_out_the_handler(void **state) {
    (void)state;
    struct sigaction action = {.sa_sigaction = capture_both, .sa_flags = SA_SIGINFO};
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
    u32 whole = 0, interrupted = 0;
    stack_frames(in_handler, &whole);
    stack_frames(at_signal, &interrupted);
    assert_in_range(interrupted, 2, whole - 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(every_part_is_read_back, reset),
        cmocka_unit_test_setup(threads_share_counts, reset),
        cmocka_unit_test_setup(a_check_that_is_off_is_dropped_once, reset),
        cmocka_unit_test_setup(a_forked_child_has_its_own_journal, reset),
        cmocka_unit_test(stacks_differ_by_their_outer_frames),
        cmocka_unit_test(a_signal_stack_leaves_out_the_handler),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
