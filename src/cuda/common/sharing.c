// Memory, events and pools that processes share. A handle names a file of the exporting process.
//
// Recording a shared event waits for the work before it. So whoever hears of the record, in any
// process, follows that work, and a wait for the event has nothing left to do.
#include "base/text.h"
#include "check/words.h"
#include "cuda/common/api.h"
#include "device/pool.h"
#include "device/waiting.h"
#include "memory/shared.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { FILE_DESCRIPTOR = 1 }; // of cudaMemAllocationHandleType

typedef enum SharedKind { SHARED_MEMORY = 0x77670001, SHARED_EVENT, SHARED_POOL_MEMORY } SharedKind;

// What an IpcHandle holds.
typedef struct SharedName {
    SharedKind kind;
    int process, descriptor;
    u64 identity, pool;
} SharedName;

// The allocations that are another process's, by their files' identities. A handle may be opened
// several times.
typedef struct SharedImport {
    u64 identity, address, serial;
    u32 opens;
} SharedImport;

static VEC(SharedImport) imports;

void sharing_announce(void) {
    u64 key = hash_text(__func__);
    if (finding_repeat(key, 0)) return;
    Finding *finding =
        finding_new(FINDING_RACE, SEVERITY_NOTE, "races between processes are not checked");
    finding_at_occasion(finding, "call", call_occasion(), "memory is shared from here on");
    finding_note(finding, "such memory also counts as written. Its bounds, and each process's own "
                          "races on it, are checked");
    finding_send(finding, key, 1);
}

static Status give_name(IpcHandle *handle, SharedName name) {
    name.process = getpid();
    *handle = (IpcHandle){0};
    memcpy(handle, &name, sizeof name);
    return STATUS_OK;
}

static Status read_name(const IpcHandle *handle, SharedKind kind, SharedName *name) {
    memcpy(name, handle, sizeof *name);
    if (name->kind != kind)
        return call_misuse(kind == SHARED_EVENT ? STATUS_MAP_BUFFER_OBJECT_FAILED
                                                : STATUS_INVALID_VALUE,
                           "the handle is not one that a process under warpgrind has exported");
    if (name->process == getpid() && kind != SHARED_POOL_MEMORY)
        return call_misuse(STATUS_DEVICE_UNINITIALIZED,
                           "a process cannot open a handle of its own");
    return STATUS_OK;
}

static SharedImport *import_where(u64 identity, u64 address) {
    VEC_EACH (import, &imports) {
        const Allocation *allocation = memory_near(import->address);
        if (allocation->live && allocation->serial == import->serial &&
            (import->identity == identity || import->address == address))
            return import;
    }
    return NULL;
}

static Status export_memory(IpcHandle *handle, Allocation *allocation, SharedName name) {
    REQUIRE_POINTER(handle);
    REQUIRE(!import_where(0, allocation->base),
            "the memory is another process's, which alone can export it");
    if (shared_file_of(allocation) < 0) {
        drain_seeded_work();
        shared_adopt(allocation, shared_file_new(allocation->data, allocation->size));
    }
    name.descriptor = shared_file_of(allocation);
    name.identity = shared_file_identity(name.descriptor);
    return give_name(handle, name);
}

static Status import_memory(u64 *address, SharedName name, int device) {
    int file = shared_file_open(name.process, name.descriptor);
    if (file < 0 || shared_file_identity(file) != name.identity) {
        if (file >= 0) close(file);
        return call_misuse(STATUS_INVALID_RESOURCE_HANDLE,
                           "the process that exported the memory has freed it, or has ended");
    }
    Allocation *allocation =
        memory_allocate(MEMORY_DEVICE, device, shared_file_size(file), NULL, call_occasion());
    shared_adopt(allocation, file);
    sharing_announce();
    VEC_PUSH(&imports, ((SharedImport){name.identity, allocation->base, allocation->serial, 1}));
    GIVE(address, allocation->base);
}

Status api_ipc_get_mem_handle(IpcHandle *handle, u64 address) {
    Allocation *allocation = allocation_at(address);
    REQUIRE(allocation && allocation->kind == MEMORY_DEVICE && !allocation->api_owner &&
                !allocation->reserved,
            "only memory from cudaMalloc can be shared in this way");
    return export_memory(handle, allocation, (SharedName){.kind = SHARED_MEMORY});
}

Status api_ipc_open_mem_handle(u64 *address, IpcHandle handle, u32 flags) {
    SharedName name;
    REQUIRE_POINTER(address);
    TRY(option_check_flags(OPTIONS_IPC_FLAGS, flags));
    REQUIRE(flags, "its flags must be cudaIpcMemLazyEnablePeerAccess");
    TRY(read_name(&handle, SHARED_MEMORY, &name));
    SharedImport *import = import_where(name.identity, 0);
    if (!import) return import_memory(address, name, device_current()->index);
    import->opens++;
    GIVE(address, import->address);
}

Status api_ipc_close_mem_handle(u64 address) {
    SharedImport *import = import_where(0, address);
    REQUIRE(import, "the address is not one that cudaIpcOpenMemHandle gave, or has been closed");
    if (--import->opens) return STATUS_OK;
    *import = imports.items[--imports.count];
    return api_free(address);
}

Status api_ipc_get_event_handle(IpcHandle *handle, Event *event) {
    REQUIRE_POINTER(handle);
    TRY(handle_check(event, HANDLE_EVENT));
    if (!(event->flags & EVENT_INTERPROCESS))
        return call_misuse(STATUS_INVALID_RESOURCE_HANDLE,
                           "the event was created without cudaEventInterprocess");
    event->shared = event->recorded = true;
    wait_for_work(&event->clock);
    return give_name(handle, (SharedName){.kind = SHARED_EVENT});
}

Status api_ipc_open_event_handle(Event **event, IpcHandle handle) {
    SharedName name;
    TRY(read_name(&handle, SHARED_EVENT, &name));
    TRY(api_event_create_with_flags(event, EVENT_INTERPROCESS | EVENT_UNTIMED));
    (*event)->shared = (*event)->recorded = true;
    return STATUS_OK;
}

Status sharing_check_type(u32 type, u32 offered, u64 flags) {
    REQUIRE(!flags, "its flags must be 0");
    REQUIRE(type & offered, "it was not created to be shared by a handle of type %u", type);
    return type == FILE_DESCRIPTOR ? STATUS_OK
                                   : call_unsupported("shared handles of type %u", type);
}

// A pool's file holds nothing but the number of its device, as its size.
Status api_mem_pool_export(int *descriptor, Pool *pool, u32 type, u64 flags) {
    TRY(handle_check(pool, HANDLE_POOL));
    TRY(sharing_check_type(type, pool->handle_types, flags));
    if (!pool->shared_as) {
        pool->file = shared_file_new(NULL, (u64)pool->handle.device + 1);
        pool->shared_as = shared_file_identity(pool->file);
    }
    GIVE(descriptor, fcntl(pool->file, F_DUPFD_CLOEXEC, 0));
}

Status api_mem_pool_import(Pool **pool, u64 descriptor, u32 type, u64 flags) {
    REQUIRE_POINTER(pool);
    TRY(sharing_check_type(type, UINT32_MAX, flags));
    u64 size = shared_file_size((int)descriptor);
    REQUIRE(size && size <= MAX_DEVICES,
            "%d is not the descriptor of a pool that a process under warpgrind has exported",
            (int)descriptor);
    *pool = pool_new(MIN((int)size, device_count()) - 1);
    (*pool)->imported = true;
    (*pool)->shared_as = shared_file_identity((int)descriptor);
    return STATUS_OK;
}

Status api_mem_pool_export_pointer(IpcHandle *handle, u64 address) {
    Allocation *allocation = allocation_at(address);
    const Pool *pool = allocation ? allocation->api_owner : NULL;
    REQUIRE(handle_is(pool, HANDLE_POOL) && pool->shared_as,
            "the memory is not from a pool that has been exported");
    return export_memory(handle, allocation,
                         (SharedName){.kind = SHARED_POOL_MEMORY, .pool = pool->shared_as});
}

Status api_mem_pool_import_pointer(u64 *address, Pool *pool, const IpcHandle *handle) {
    SharedName name;
    REQUIRE_POINTER(address);
    REQUIRE_POINTER(handle);
    TRY(handle_check(pool, HANDLE_POOL));
    TRY(read_name(handle, SHARED_POOL_MEMORY, &name));
    REQUIRE(pool->imported && pool->shared_as == name.pool,
            "the pool is not the imported one that the memory is from");
    TRY(import_memory(address, name, pool->handle.device));
    Allocation *allocation = memory_near(*address);
    allocation->api_owner = pool;
    pool->attributes[POOL_USED] += allocation->size;
    return STATUS_OK;
}
