#include "tool/debug/dap_channel.h"

#include "tool/report/words.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

enum { READ_BYTES = 1 << 16, LONGEST_HEADER = 1024, LONGEST_MESSAGE = 1 << 24 };

json_t *dap_text(const char *text) { return json_string(text) ?: json_string(printable(text)); }
const char *dap_string(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}
i64 dap_number(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

// Files rather than pipes, so that nothing blocks while the launcher waits for the compiler.
bool channel_open(DapChannel *channel, Error *error) {
    int *const real[] = {&channel->input, &channel->output, &channel->error};
    int stand_ins[] = {open("/dev/null", O_RDONLY | O_CLOEXEC), memfd_create("output", MFD_CLOEXEC),
                       memfd_create("error", MFD_CLOEXEC)};
    *channel = (DapChannel){.captured = {stand_ins[1], stand_ins[2]}};
    for (int i = 0; i < 3; i++)
        if (stand_ins[i] < 0 || (*real[i] = fcntl(i, F_DUPFD_CLOEXEC, 0)) < 0)
            return error_set(error, "cannot take over the standard streams: %m");
    for (int i = 0; i < 3; i++) fcntl(dup2(stand_ins[i], i), F_SETFL, O_APPEND);
    return true;
}

static void send_message(DapChannel *channel, json_t *message) {
    json_object_set_new(message, "seq", json_integer(++channel->sequence));
    char *text = json_dumps(message, JSON_COMPACT);
    if (!text) out_of_memory();
    channel->is_closed |=
        dprintf(channel->output, "Content-Length: %zu\r\n\r\n%s", strlen(text), text) < 0;
    free(text);
    json_decref(message);
}

static void send_event(DapChannel *channel, const char *name, json_t *body) {
    send_message(channel, json_pack("{ss ss so*}", "type", "event", "event", name, "body", body));
}

static void forward_output(DapChannel *channel) {
    static const char *const categories[] = {"stdout", "stderr"};
    static char bytes[READ_BYTES];
    for (size_t i = 0; i < COUNT_OF(categories); i++) {
        off_t end = lseek(channel->captured[i], 0, SEEK_END);
        for (ssize_t size;
             channel->forwarded[i] < end && (size = pread(channel->captured[i], bytes, sizeof bytes,
                                                          channel->forwarded[i])) > 0;) {
            const char *line_end = size == READ_BYTES ? memrchr(bytes, '\n', READ_BYTES) : NULL;
            if (line_end) size = line_end + 1 - bytes;
            json_t *text = json_stringn(bytes, (size_t)size)
                               ?: json_string(printable_part(bytes, (size_t)size));
            send_event(channel, "output",
                       json_pack("{ss so}", "category", categories[i], "output", text));
            fallocate(channel->captured[i], FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                      channel->forwarded[i] += size);
        }
    }
}

void channel_close(DapChannel *channel) {
    forward_output(channel);
    dup2(channel->error, STDERR_FILENO);
}

void channel_event(DapChannel *channel, const char *name, json_t *body) {
    forward_output(channel);
    send_event(channel, name, body);
}

void channel_say(DapChannel *channel, const char *text) {
    channel_event(
        channel, "output",
        json_pack("{ss so}", "category", "console", "output", dap_text(xformat("%s\n", text))));
}

static void send_response(DapChannel *channel, const json_t *request, const char *failure,
                          json_t *body) {
    forward_output(channel);
    send_message(channel, json_pack("{ss sI sb ss so* so*}", "type", "response", "request_seq",
                                    (json_int_t)dap_number(request, "seq"), "success", !failure,
                                    "command", dap_string(request, "command") ?: "", "message",
                                    failure ? dap_text(failure) : NULL, "body", body));
}

void channel_respond(DapChannel *channel, const json_t *request, json_t *body) {
    send_response(channel, request, NULL, body);
}
void channel_refuse(DapChannel *channel, const json_t *request, const char *why) {
    send_response(channel, request, why, NULL);
}

static json_t *broken(DapChannel *channel, const char *why) {
    error_set(
        &channel->fault,
        "--dap is for an editor, and its standard input is not the Debug Adapter Protocol: %s",
        why);
    channel->is_closed = true;
    return NULL;
}

// NULL until a whole one has come.
static json_t *take_message(DapChannel *channel) {
    static const char field[] = "Content-Length:", blank[] = "\r\n\r\n";
    char *start = channel->received.items,
         *end = start ? memmem(start, channel->received.count, blank, strlen(blank)) : NULL;
    if (!end)
        return channel->received.count > LONGEST_HEADER ? broken(channel, "a header has no end")
                                                        : NULL;
    const char *length = memmem(start, (size_t)(end - start), field, strlen(field));
    u64 size = length ? strtoull(length + strlen(field), NULL, 10) : 0,
        header = (u64)(end - start) + strlen(blank);
    if (!size || size > LONGEST_MESSAGE)
        return broken(channel, "a header has no sound Content-Length");
    if (channel->received.count < header + size) return NULL;
    json_error_t failure;
    json_t *message = json_loadb(start + header, size, 0, &failure);
    memmove(start, start + header + size, channel->received.count -= header + size);
    return message ?: broken(channel, failure.text);
}

json_t *channel_receive(DapChannel *channel, int milliseconds) {
    forward_output(channel);
    while (!channel->is_closed) {
        json_t *message = take_message(channel);
        if (same_text(dap_string(message, "type"), "request")) return message;
        json_decref(message);
        if (message || channel->is_closed) continue;
        if (poll(&(struct pollfd){channel->input, POLLIN, 0}, 1, milliseconds) <= 0) break;
        VEC_RESERVE(&channel->received, channel->received.count + READ_BYTES);
        ssize_t size =
            read(channel->input, channel->received.items + channel->received.count, READ_BYTES);
        channel->received.count += (size_t)MAX(size, 0);
        if (size <= 0 && channel->received.count)
            broken(channel, "it ends in the middle of a message");
        channel->is_closed |= size <= 0;
    }
    return NULL;
}
