#include "tool/cli/same_input.h"

#include "base/vec.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

enum { CHUNK = 4096 }; // a pipe with room takes this much without blocking

static VEC(char) seen;
static bool input_ended, feeding;
static int to_program[2], stop_signal[2];
static pthread_t feeder;

// False once the run is over.
static bool wait_for(int file, short event) {
    struct pollfd files[] = {{stop_signal[0], POLLIN, 0}, {file, event, 0}};
    while (poll(files, 2, -1) < 0) continue;
    return !files[0].revents;
}

static void *feed(void *unused) {
    for (size_t sent = 0; sent < seen.count || !input_ended;) {
        if (sent < seen.count) {
            if (!wait_for(to_program[1], POLLOUT)) break;
            ssize_t size = write(to_program[1], seen.items + sent, MIN(seen.count - sent, CHUNK));
            if (size < 0) break;
            sent += (size_t)size;
        } else {
            if (!wait_for(STDIN_FILENO, POLLIN)) break;
            VEC_RESERVE(&seen, seen.count + CHUNK);
            ssize_t size = read(STDIN_FILENO, seen.items + seen.count, CHUNK);
            input_ended = size <= 0;
            seen.count += (size_t)MAX(size, 0);
        }
    }
    close(to_program[1]);
    return unused;
}

int replay_begin(void) {
    static off_t start = -1;
    if (start < 0 && !isatty(STDIN_FILENO)) start = lseek(STDIN_FILENO, 0, SEEK_CUR);
    if (start >= 0) return lseek(STDIN_FILENO, start, SEEK_SET), -1;
    if (pipe2(to_program, O_CLOEXEC) || pipe2(stop_signal, O_CLOEXEC) ||
        pthread_create(&feeder, NULL, feed, NULL))
        abort();
    feeding = true;
    return to_program[0];
}

void replay_end(void) {
    if (!feeding) return;
    close(stop_signal[1]);
    pthread_join(feeder, NULL);
    close(stop_signal[0]);
    close(to_program[0]);
    feeding = false;
}
