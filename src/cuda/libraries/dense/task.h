// The way from a call of cuBLAS, cuFFT, cuSOLVER or cuSPARSE to its work. The call checks its
// arguments and describes a task. The task runs in the stream's order, at once or much later, and
// again with each launch of a graph; only then does it touch and check device memory.
#pragma once
#include "device/stream.h"

// What each library's handle starts with.
typedef struct Session {
    Handle handle;
    Stream *stream;
    int pointer_mode; // 1 if factors and single results are in device memory
    bool is_dry; // the GPU has done the work, so its tasks only check and record their operands
} Session;

// The whole body of an exported function. `body` gives a Status, under the API lock, and `convert`
// turns that into the library's own.
#define LIBRARY_CALL(convert, body)                                                                \
    CALL_SCOPE(call_begin(__func__, CALL_DEVICE));                                                 \
    return convert(call_begun ? call_begun : (body))

// For a call that is given an unknown object: whether a refused call may have been meant to create
// that. If so, this one fails in silence, and its results are not missed.
bool session_follows_refusal(void);
// As handle_check, with that exception.
Status session_check(const void *object, HandleKind kind);
Status session_create(void **object, HandleKind kind, size_t size);
Status session_destroy(void *object, HandleKind kind);
Status session_set_stream(Session *session, Stream *stream);
Status session_get_stream(const Session *session, Stream **stream);
// For a pointer that the host is to follow.
Status session_check_host(const char *name, const void *pointer);

// A task while it runs. After its first fault it touches nothing more.
typedef struct TaskRun {
    const struct Task *task;
    Footprint *footprint;
    Occasion occasion;
    i64 member; // of the batch
    bool failed;
    bool doubtful; // it has read bytes that a reported fault, or --blocks, has left unwritten
    VEC(void *) scratch;
} TaskRun;

// Device memory that the program lends to a call. None if the size is 0.
typedef struct Workspace {
    u64 address, size;
} Workspace;

// What each kind of task starts with. A task is copied byte for byte.
typedef struct Task {
    void (*compute)(const void *task, TaskRun *run); // called for each member of the batch
    i64 batch;
    Workspace workspace;
    int device;  // set by task_submit
    u32 peers;   // whose memory it may reach; task_submit adds those of the device
    bool is_dry; // as its session
} Task;

Status task_submit(const Session *session, Task *task, size_t size);
// For a task with a result on the host: like the libraries, this waits for the stream.
Status task_submit_and_wait(const Session *session, Task *task, size_t size);
#define TASK_SUBMIT(session, whole) task_submit(session, &(whole)->task, sizeof *(whole))
#define TASK_SUBMIT_AND_WAIT(session, whole)                                                       \
    task_submit_and_wait(session, &(whole)->task, sizeof *(whole))

// Zeroed memory that lasts until this member of the batch is done.
void *task_scratch(TaskRun *run, u64 count, size_t item_size);

// Whether the task may touch these bytes; reports it if not. Nothing counts as touched.
bool task_reaches(TaskRun *run, const char *name, u64 address, u64 size, Touch touch);
// As copy_operand.
u8 *task_touch(TaskRun *run, const char *name, Pitched where, u64 width, u64 height, Touch touch);

// Reports "in CALL, `what`", about what an operand holds, unless that is in doubt. `help` may be
// NULL.
void task_report(TaskRun *run, FindingKind kind, const char *help, const char *what, ...)
    PRINTF_LIKE(4, 5);
// Ends the task after such a report. What it would have written is not missed.
void task_fail(TaskRun *run);
