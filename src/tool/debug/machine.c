#include "tool/debug/machine.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { COPY_PATIENCE_SECONDS = 60 };

Machine *machine_greeted(int socket, Packet *greeting) {
    Machine *machine = xalloc(sizeof *machine);
    machine->socket = socket;
    if (wire_receive(socket, greeting, NULL)) return machine;
    machine_close(machine);
    return NULL;
}

static void forget_answers(Machine *machine) {
    map_clear(&machine->answers);
    arena_free(&machine->arena);
}

void machine_close(Machine *machine) {
    if (machine->socket >= 0) close(machine->socket);
    map_free(&machine->answers);
    arena_free(&machine->arena);
    free(machine);
}

int machine_release(Machine *machine) {
    WireRequest request = {.ask = ASK_RELEASE};
    int socket = machine->socket;
    wire_send(socket, &(Packet){(u8 *)&request, sizeof request, 0}, -1);
    machine->socket = -1;
    machine_close(machine);
    return socket;
}

static Packet exchange_with(Machine *machine, Packet packet, int descriptor) {
    if (wire_send(machine->socket, &packet, descriptor) &&
        wire_receive(machine->socket, &packet, NULL))
        return packet;
    if (machine->socket >= 0) close(machine->socket);
    machine->socket = -1;
    packet.count = 0;
    return packet;
}

static Packet packet_of(WireRequest request, const void *more, size_t size) {
    Packet packet = {0};
    PACKET_ADD(&packet, request);
    packet_add(&packet, more, size);
    return packet;
}

static Packet exchange(Machine *machine, WireRequest request, const void *more, size_t size) {
    return exchange_with(machine, packet_of(request, more, size), -1);
}

Machine *machine_copy(Machine *machine) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) return NULL;
    // A copy hangs if it needs a lock that another thread of the program held when it was made.
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = COPY_PATIENCE_SECONDS},
               sizeof(struct timeval));
    Packet reply =
        exchange_with(machine, packet_of((WireRequest){.ask = ASK_COPY}, NULL, 0), ends[1]);
    close(ends[1]);
    Machine *copy = machine_greeted(ends[0], &reply);
    VEC_FREE(&reply);
    if (!copy) return NULL;
    copy->stretch = machine->stretch;
    copy->halt = machine->halt;
    return copy;
}

bool machine_run(Machine *machine, u64 until, const Traps *traps, Hits *hits) {
    u64 begin = machine->stretch->begin;
    Packet reply = exchange(machine, (WireRequest){ASK_RUN, .number = until - begin}, traps->items,
                            traps->count * sizeof(Trap));
    Unpacker rest = unpacker_of(&reply);
    const Halt *halt = UNPACK(&rest, Halt, 1);
    forget_answers(machine);
    if (halt) {
        machine->halt = *halt;
        machine->halt.at.tick += begin;
    }
    for (const Hit *hit; (hit = UNPACK(&rest, Hit, 1));) {
        VEC_PUSH(hits, *hit);
        VEC_LAST(hits).at.tick += begin;
    }
    VEC_FREE(&reply);
    return machine->socket >= 0;
}

Unpacker machine_ask(Machine *machine, WireRequest request, const void *more, size_t size) {
    u64 key = hash_mix(hash_bytes(&request, sizeof request), size ? hash_bytes(more, size) : 0);
    Unpacker *answer = map_get(&machine->answers, key);
    if (answer) return *answer;
    Packet reply = exchange(machine, request, more, size);
    answer = ARENA_NEW(&machine->arena, Unpacker, 1);
    answer->at = arena_copy(&machine->arena, reply.items, reply.count);
    answer->end = answer->at + reply.count;
    map_put(&machine->answers, key, answer);
    VEC_FREE(&reply);
    return *answer;
}

Unpacker machine_ask_about(Machine *machine, WireRequest request, const char *name) {
    return machine_ask(machine, request, name, strlen(name) + 1);
}

Unpacker machine_ask_to_keep(Machine *machine, WireRequest request) {
    Packet reply = exchange(machine, request, NULL, 0);
    return unpacker_of(&reply);
}
