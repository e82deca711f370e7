// Virtual memory management. A reserved range is one allocation, whose pieces are the runs of
// mappings that may be accessed. Physical memory has its bytes in the range while it is mapped, and
// elsewhere in between, so it can be mapped at only one place at a time.
#include "base/settings.h"
#include "check/access/pieces.h"
#include "cuda/driver/driver.h"
#include "device/waiting.h"
#include "memory/defined.h"
#include "memory/shared.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum { GRANULE = 2 << 20 };

typedef struct PhysicalMemory {
    Handle handle;
    PhysicalProperties properties;
    u64 size;
    u32 references; // the program's; it also lives while it is mapped
    bool mapped;
    int file;         // that holds its bytes once it is shared with another process, or -1
    Allocation *kept; // its bytes after an unmapping, or NULL
} PhysicalMemory;

typedef struct Mapping {
    u64 address;
    PhysicalMemory *memory;
    Occasion made;
    u8 access[MAX_DEVICES]; // CUmemAccess_flags
} Mapping;

static VEC(Mapping) mappings; // in the order of their addresses

static u64 end_of(const Mapping *mapping) { return mapping->address + mapping->memory->size; }

// The first that ends after the address, or the end of the list.
static Mapping *mapping_from(u64 address) {
    Mapping *mapping = mappings.items;
    while (mapping < mappings.items + mappings.count && end_of(mapping) <= address) mapping++;
    return mapping;
}

static bool starts_before(const Mapping *mapping, u64 address) {
    return mapping < mappings.items + mappings.count && mapping->address < address;
}

static Status check_granules(u64 value, const char *what) {
    REQUIRE(value % GRANULE == 0,
            "%s is %#" PRIx64 ", not a multiple of the granularity, which is %d bytes", what, value,
            GRANULE);
    return STATUS_OK;
}

static Status find_range(u64 address, u64 size, Allocation **range) {
    *range = allocation_at(address);
    REQUIRE(*range && (*range)->reserved, "the address is in no range of cuMemAddressReserve");
    REQUIRE(size, "the size is 0");
    REQUIRE(memory_holds(*range, address, size), "it reaches past the end of the reserved range");
    return STATUS_OK;
}

static Status find_memory(u64 handle, PhysicalMemory **memory) {
    *memory = (PhysicalMemory *)memory_pointer(handle);
    TRY(handle_check(*memory, HANDLE_PHYSICAL_MEMORY));
    REQUIRE((*memory)->references, "the handle has been released");
    return STATUS_OK;
}

static Status check_location(MemoryLocation location) {
    TRY(option_check(OPTIONS_POOL_LOCATIONS, (u32)location.type));
    return device_check(location.id);
}

Status virtual_granularity(size_t *bytes, const PhysicalProperties *properties, u32 recommended) {
    REQUIRE_POINTER(properties);
    REQUIRE(recommended <= 1, "%u is no CUmemAllocationGranularity_flags", recommended);
    GIVE(bytes, GRANULE);
}

Status virtual_reserve(u64 *address, size_t size, size_t alignment, u64 flags) {
    REQUIRE_POINTER(address);
    REQUIRE(size, "the size is 0");
    REQUIRE(!flags, "its flags must be 0");
    REQUIRE(!(alignment & (alignment - 1)), "the alignment %zu is no power of two", alignment);
    TRY(check_granules(size, "the size"));
    Allocation *range = memory_reserve(device_current_index(), size, call_occasion());
    if (!range) return call_unsupported("reserving a range of %zu bytes", size);
    if (range->base % MAX(alignment, GRANULE)) {
        memory_free(range, call_occasion());
        return call_unsupported("reserving a range with an alignment of %zu bytes", alignment);
    }
    pieces_add_pool(range, (Range){0, size});
    *address = range->base;
    return STATUS_OK;
}

Status virtual_free(u64 address, size_t size) {
    Allocation *range;
    TRY(find_range(address, size, &range));
    REQUIRE(size == range->size, "the range was reserved with %" PRIu64 " bytes, not %zu",
            range->size, size);
    REQUIRE(!starts_before(mapping_from(address), address + size),
            "some of the range is still mapped; call cuMemUnmap first");
    range->freed = call_occasion();
    lifetime_release(range);
    return STATUS_OK;
}

Status virtual_create(u64 *handle, size_t size, const PhysicalProperties *properties, u64 flags) {
    REQUIRE_POINTER(handle);
    REQUIRE_POINTER(properties);
    REQUIRE(size, "the size is 0");
    REQUIRE(!flags, "its flags must be 0");
    TRY(check_granules(size, "the size"));
    TRY(option_check(OPTIONS_POOL_TYPES, (u32)properties->allocation_type));
    TRY(option_check_flags(OPTIONS_POOL_HANDLE_TYPES, properties->handle_types));
    TRY(check_location(properties->location));
    int device = properties->location.id;
    if (size > profile_current()->memory_bytes - memory_in_use(MEMORY_DEVICE, device))
        return call_fail(STATUS_MEMORY_ALLOCATION);
    memory_count_use(device, (i64)size);
    PhysicalMemory *memory = handle_new(HANDLE_PHYSICAL_MEMORY, sizeof *memory);
    memory->handle.device = device;
    memory->properties = *properties;
    memory->size = size;
    memory->references = 1;
    memory->file = -1;
    *handle = (uintptr_t)memory;
    return STATUS_OK;
}

static void destroy_if_unused(PhysicalMemory *memory) {
    if (memory->references || memory->mapped) return;
    if (memory->kept) memory_free(memory->kept, call_occasion());
    if (memory->file >= 0) close(memory->file);
    memory_count_use(memory->handle.device, -(i64)memory->size);
    handle_destroy(memory);
}

Status virtual_retain(u64 *handle, u64 address) {
    REQUIRE_POINTER(handle);
    Mapping *mapping = mapping_from(address);
    // Libraries find out by this call how memory was allocated.
    if (!starts_before(mapping, address + 1)) return call_fail(STATUS_INVALID_VALUE);
    mapping->memory->references++;
    *handle = (uintptr_t)mapping->memory;
    return STATUS_OK;
}

Status virtual_release(u64 handle) {
    PhysicalMemory *memory;
    TRY(find_memory(handle, &memory));
    memory->references--;
    destroy_if_unused(memory);
    return STATUS_OK;
}

Status virtual_get_properties(PhysicalProperties *properties, u64 handle) {
    PhysicalMemory *memory;
    TRY(find_memory(handle, &memory));
    GIVE(properties, memory->properties);
}

static void move_bytes(Allocation *to, u64 to_offset, const Allocation *from, u64 from_offset,
                       u64 size) {
    memcpy(to->data + to_offset, from->data + from_offset, size);
    defined_copy(to, to_offset, from, from_offset, size);
}

Status virtual_map(u64 address, size_t size, size_t offset, u64 handle, u64 flags) {
    Allocation *range;
    PhysicalMemory *memory;
    REQUIRE(!flags, "its flags must be 0");
    TRY(find_range(address, size, &range));
    TRY(find_memory(handle, &memory));
    TRY(check_granules(address, "the address"));
    TRY(check_granules(size, "the size"));
    REQUIRE(offset <= memory->size && size <= memory->size - offset,
            "it reaches past the %" PRIu64 " bytes of the handle", memory->size);
    size_t at = (size_t)(mapping_from(address) - mappings.items);
    REQUIRE(!starts_before(mappings.items + at, address + size),
            "some of these addresses are mapped already");
    if (size != memory->size) return call_unsupported("mapping only part of a handle's memory");
    if (memory->mapped) return call_unsupported("mapping the same memory at two addresses");

    drain_seeded_work();
    if (memory->file >= 0) {
        shared_map(range, address - range->base, size, memory->file);
    } else if (memory->kept) {
        move_bytes(range, address - range->base, memory->kept, 0, size);
        memory_free(memory->kept, call_occasion());
        memory->kept = NULL;
    } else if (settings()->checks & CHECK_INIT) {
        defined_clear(range, address - range->base, size);
    }
    memory->mapped = true;
    range->device = memory->handle.device;
    VEC_PUSH(&mappings, (Mapping){0});
    memmove(mappings.items + at + 1, mappings.items + at,
            (mappings.count - 1 - at) * sizeof(Mapping));
    mappings.items[at] = (Mapping){.address = address, .memory = memory, .made = call_occasion()};
    return STATUS_OK;
}

// The mappings from `first` up to `end`, which must make up exactly these bytes.
static Status find_mappings(u64 address, u64 size, Mapping **first, Mapping **end) {
    u64 next = address;
    *first = *end = mapping_from(address);
    for (; starts_before(*end, address + size) && (*end)->address == next; ++*end)
        next = end_of(*end);
    REQUIRE(next == address + size, "the bytes are not exactly those of one or more mappings");
    return STATUS_OK;
}

static u32 devices_with_access(const Mapping *mapping) {
    u32 devices = 0;
    for (u32 device = 0; device < MAX_DEVICES; device++)
        devices |= (u32)(mapping->access[device] != 0) << device;
    return devices;
}

// After access to these bytes has changed. Those that have lost it become a freed piece.
// Neighbours make one piece, since a copy may run from one into the next.
static void renew_pieces(Allocation *range, u64 address, u64 size, Occasion made) {
    Range changed = {address - range->base, address - range->base + size}, run = {0};
    pieces_add(range, changed, made);
    pieces_free(range, changed.begin, call_occasion());
    range->api_flags = 0;
    const Mapping *mapping = mapping_from(range->base);
    for (; starts_before(mapping, range->base + range->size); mapping++) {
        u32 devices = devices_with_access(mapping);
        if (!devices) continue;
        range->api_flags |= devices;
        if (mapping->address - range->base != run.end) run.begin = mapping->address - range->base;
        run.end = end_of(mapping) - range->base;
        pieces_add(range, run, mapping->made);
    }
}

Status virtual_unmap(u64 address, size_t size) {
    Allocation *range;
    Mapping *first, *end;
    TRY(find_range(address, size, &range));
    wait_for_device(range->device); // it lets other threads in, so it comes before the search
    TRY(find_mappings(address, size, &first, &end));
    Occasion made = first->made;
    for (const Mapping *mapping = first; mapping < end; mapping++) {
        PhysicalMemory *memory = mapping->memory;
        if (memory->file >= 0) {
            shared_map(range, mapping->address - range->base, memory->size, -1);
        } else if (memory->references) {
            memory->kept = memory_reserve(memory->handle.device, memory->size, (Occasion){0});
            move_bytes(memory->kept, 0, range, mapping->address - range->base, memory->size);
        }
        memory->mapped = false;
        destroy_if_unused(memory);
    }
    memmove(first, end, (size_t)(mappings.items + mappings.count - end) * sizeof(Mapping));
    mappings.count -= (size_t)(end - first);
    renew_pieces(range, address, size, made);
    return STATUS_OK;
}

Status virtual_set_access(u64 address, size_t size, const AccessGrant *grants, size_t count) {
    Allocation *range;
    Mapping *first, *end;
    REQUIRE(grants && count, "it is given no access to set");
    for (const AccessGrant *grant = grants; grant < grants + count; grant++) {
        TRY(check_location(grant->location));
        TRY(option_check(OPTIONS_MAPPING_ACCESS, grant->flags));
    }
    drain_seeded_work();
    TRY(find_range(address, size, &range));
    TRY(find_mappings(address, size, &first, &end));
    for (Mapping *mapping = first; mapping < end; mapping++)
        for (const AccessGrant *grant = grants; grant < grants + count; grant++)
            mapping->access[grant->location.id] = (u8)grant->flags;
    renew_pieces(range, address, size, first->made);
    return STATUS_OK;
}

Status virtual_get_access(u64 *flags, const MemoryLocation *location, u64 address) {
    REQUIRE_POINTER(location);
    TRY(check_location(*location));
    const Mapping *mapping = mapping_from(address);
    REQUIRE(starts_before(mapping, address + 1), "the address is not mapped");
    GIVE(flags, mapping->access[location->id]);
}

// Moves its bytes, wherever they are, into a file.
static void share(PhysicalMemory *memory) {
    const Mapping *mapping = mappings.items;
    while (memory->mapped && mapping->memory != memory) mapping++;
    Allocation *holder = memory->mapped ? memory_near(mapping->address) : memory->kept;
    u64 offset = memory->mapped ? mapping->address - holder->base : 0;
    drain_seeded_work();
    memory->file = shared_file_new(holder ? holder->data + offset : NULL, memory->size);
    if (memory->mapped) shared_map(holder, offset, memory->size, memory->file);
}

Status virtual_export(int *descriptor, u64 handle, u32 type, u64 flags) {
    PhysicalMemory *memory;
    TRY(find_memory(handle, &memory));
    TRY(sharing_check_type(type, memory->properties.handle_types, flags));
    if (memory->file < 0) share(memory);
    GIVE(descriptor, fcntl(memory->file, F_DUPFD_CLOEXEC, 0));
}

// The memory counts as the current device's.
Status virtual_import(u64 *handle, u64 descriptor, u32 type) {
    REQUIRE_POINTER(handle);
    TRY(sharing_check_type(type, UINT32_MAX, 0));
    u64 size = shared_file_size((int)descriptor);
    REQUIRE(size && size % GRANULE == 0,
            "%d is not the descriptor of memory that a process under warpgrind has exported",
            (int)descriptor);
    PhysicalProperties properties = {.allocation_type = 1,
                                     .handle_types = type,
                                     .location = {LOCATION_DEVICE, device_current_index()}};
    TRY(virtual_create(handle, size, &properties, 0));
    ((PhysicalMemory *)memory_pointer(*handle))->file = shared_file_open(getpid(), (int)descriptor);
    sharing_announce();
    return STATUS_OK;
}
