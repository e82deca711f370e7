#include "finding/debug_wire.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { MOST_PACKET_BYTES = 1 << 30 };

void packet_add(Packet *packet, const void *bytes, size_t size) {
    size_t padded = align_up(size, 8);
    if (!size) return;
    VEC_RESERVE(packet, packet->count + padded);
    memset(mempcpy(packet->items + packet->count, bytes, size), 0, padded - size);
    packet->count += padded;
}

void packet_add_number(Packet *packet, u64 number) { PACKET_ADD(packet, number); }

void packet_add_text(Packet *packet, const char *text) {
    packet_add(packet, text ?: "", strlen(text ?: "") + 1);
}

const void *unpack(Unpacker *from, u64 count, size_t size) {
    const u8 *part = from->at;
    size_t left = (size_t)(from->end - from->at);
    if (count > left / size) {
        from->at = from->end;
        return NULL;
    }
    from->at += MIN(align_up(count * size, 8), left);
    return part;
}

u64 unpack_number(Unpacker *from) {
    const u64 *number = UNPACK(from, u64, 1);
    return number ? *number : 0;
}

const char *unpack_text(Unpacker *from) {
    if (from->at == from->end) return "";
    return UNPACK(from, char, strnlen((const char *)from->at, (size_t)(from->end - from->at)) + 1)
               ?: "";
}

// A socket's path may have only 107 bytes, so it goes through a descriptor of the folder. The
// socket never has the number of a standard stream, where it would get the program's output.
int wire_open(const char *folder, bool listens) {
    int place = open(folder, O_PATH | O_CLOEXEC);
    int first = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int made = fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" WIRE_SOCKET, place);
    const struct sockaddr *named = (const struct sockaddr *)&address;
    bool failed = false;
    do
        failed = listens ? bind(made, named, sizeof address) || listen(made, SOMAXCONN)
                         : connect(made, named, sizeof address);
    while (failed && errno == EINTR);
    int cause = errno;
    close(first);
    close(place);
    if (failed) close(made);
    errno = cause;
    return failed ? -1 : made;
}

// Room for one descriptor.
typedef struct Enclosure {
    _Alignas(struct cmsghdr) u8 bytes[CMSG_SPACE(sizeof(int))];
} Enclosure;

// `enclosure` goes with the first bytes, and may be NULL.
static bool move_all(int socket, struct iovec rest, Enclosure *enclosure, bool sends) {
    while (rest.iov_len) {
        struct msghdr message = {.msg_iov = &rest,
                                 .msg_iovlen = 1,
                                 .msg_control = enclosure,
                                 .msg_controllen = enclosure ? sizeof *enclosure : 0};
        ssize_t moved = sends ? sendmsg(socket, &message, MSG_NOSIGNAL)
                              : recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
        if (moved < 0 && errno == EINTR) continue;
        if (moved <= 0) return false;
        rest = (struct iovec){(u8 *)rest.iov_base + moved, rest.iov_len - (size_t)moved};
        enclosure = NULL;
    }
    return true;
}

bool wire_send(int socket, const Packet *packet, int descriptor) {
    Enclosure enclosure = {0};
    struct cmsghdr *header = (struct cmsghdr *)&enclosure;
    *header = (struct cmsghdr){CMSG_LEN(sizeof descriptor), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
    Packet framed = {0};
    packet_add_number(&framed, packet->count);
    packet_add(&framed, packet->items, packet->count);
    bool sent = move_all(socket, (struct iovec){framed.items, framed.count},
                         descriptor < 0 ? NULL : &enclosure, true);
    VEC_FREE(&framed);
    return sent;
}

bool wire_receive(int socket, Packet *packet, int *descriptor) {
    Enclosure enclosure = {0};
    const struct cmsghdr *header = (struct cmsghdr *)&enclosure;
    u64 size = 0;
    packet->count = 0;
    if (!move_all(socket, (struct iovec){&size, sizeof size}, descriptor ? &enclosure : NULL,
                  false) ||
        size > MOST_PACKET_BYTES)
        return false;
    if (descriptor)
        *descriptor = header->cmsg_type == SCM_RIGHTS ? *(const int *)CMSG_DATA(header) : -1;
    VEC_RESERVE(packet, size);
    if (!move_all(socket, (struct iovec){packet->items, size}, NULL, false)) return false;
    packet->count = size;
    return true;
}
