// Plays the part of the program: it loads the code, launches, waits, and takes the results.
#include "engine/replay/replay.h"

#include "base/settings.h"
#include "base/text.h"
#include "base/threads.h"
#include "check/access/lifetime.h"
#include "check/access/region.h"
#include "check/init/host_read.h"
#include "check/init/unwritten.h"
#include "check/numeric/report.h"
#include "device/launch.h"
#include "device/waiting.h"
#include "engine/cpu/cpu.h"
#include "engine/cpu/schedule/chance.h"
#include "engine/replay/restore.h"
#include "memory/saved.h"

#include <inttypes.h>

static StackId current_stack; // of the saved place that stands for the caller
static Library *library;
static VEC(u64) clusters;

// There is no host code whose accesses could be at fault.
void lifetime_watch_host(void) {}

static StackId stack_of_place(void) { return current_stack; }

// --device goes before the saved card.
static void restore_card(const SavedCard *card) {
    if (settings()->device) return;
    Profile profile = profile_of(card_nearest((u32)card->arch));
    profile.arch = (u32)card->arch;
    profile.multiprocessors = (u32)card->multiprocessors;
    profile.threads = (u32)card->threads;
    profile.blocks = (u32)card->blocks;
    profile.shared_bytes = (u32)card->shared_bytes;
    profile.reserved_shared = (u32)card->reserved_shared;
    profile.max_cluster = (u32)card->max_cluster;
    profile_replace(&profile);
}

static void load_code(const Reproducer *saved) {
    library = library_new();
    Image *image = &library->image;
    image->arch = profile_current()->arch;
    image->cubin.arch = (u32)saved->launch.registers_arch;
    if (saved->launch.registers)
        map_put(&image->registers, hash_text(saved->launch.kernel),
                memory_pointer(saved->launch.registers));
    VEC_EACH (unit, &saved->units) {
        image_add_ptx(image, (const char *)unit->text.bytes, unit->text.size);
        VEC_LAST(&image->ptx).unfused = unit->unfused;
    }
}

static LaunchShape shape_of(const SavedLaunch *launch) {
    LaunchShape shape = {.dynamic_shared = launch->dynamic_shared,
                         .cooperative = launch->cooperative};
    for (int axis = 0; axis < 3; axis++) {
        shape.grid[axis] = (u32)launch->grid[axis];
        shape.block[axis] = (u32)launch->block[axis];
        shape.cluster[axis] = (u32)launch->cluster[axis];
    }
    return shape;
}

static void choose_clusters(const Reproducer *saved) {
    clusters.count = 0;
    VEC_EACH (span, &saved->clusters)
        for (u64 index = span->start; index < saved_span_end(*span); index++)
            VEC_PUSH(&clusters, index);
    launch_choose_clusters(clusters.items, clusters.count);
}

// A kernel that cannot be loaded has been reported as unchecked.
static bool issue(const Reproducer *saved, u8 *arguments, Error *error) {
    Function *function = library_function(library, saved->launch.kernel);
    Kernel *kernel = NULL;
    if (function_kernel(function, &kernel)) return true;
    size_t size = saved->arguments.size;
    u32 room = profile_block_shared(profile_current());
    if (size != kernel->param_bytes)
        return error_set(error, "it has %zu bytes of arguments, and its kernel takes %u", size,
                         kernel->param_bytes);
    if (kernel->static_shared_bytes > room)
        return error_set(error, "its kernel has more shared memory than its card");
    function->settings[saved->launch.device] =
        (FunctionSettings){.has_dynamic_shared = true,
                           .max_dynamic_shared = (u32)MIN(saved->launch.max_dynamic_shared,
                                                          room - kernel->static_shared_bytes),
                           .large_clusters = saved->launch.large_clusters};
    LaunchShape shape = shape_of(&saved->launch);
    void *extra[] = {memory_pointer(1), arguments, memory_pointer(2), &size, NULL};
    choose_clusters(saved);
    chance_go_on_from(settings()->seed == saved->run.seed ? saved->run.draws : 0);
    launch_submit(function, &shape, NULL, extra, NULL);
    return true;
}

// Only the judging of a copy is repeated. No byte moves.
static void download(const Reproducer *saved, const SavedDownload *copy) {
    Occasion occasion = restore_occasion(saved, copy->place, "a copy");
    Region from = {
        "the source",        TOUCH_READ,   {copy->start, copy->row_pitch, copy->slice_pitch},
        copy->width,         copy->height, copy->depth,
        .needs_device = true};
    if (!region_resolve(&from, occasion)) return;
    if (copy->is_read) {
        current_stack = occasion.stack;
        host_read_check(from.allocation, &(HostAccess){copy->start, copy->width, TOUCH_READ,
                                                       .faulted = true, .is_scalar = true});
        return;
    }
    Extents bytes = region_bytes(&from);
    numeric_check_bytes(from.allocation, &bytes, occasion, "the host");
    unwritten_check_download(from.allocation, &bytes, occasion);
    extents_free(&bytes);
}

static bool launch(const Reproducer *saved, Error *error) {
    Occasion occasion = restore_occasion(saved, saved->launch.place, "cudaLaunchKernel");
    current_stack = occasion.stack;
    CALL_SCOPE(
        call_begin(occasion.call, starts_with(occasion.call, "cuda") ? CALL_RUNTIME : CALL_DEVICE));
    Device *device = device_at((int)saved->launch.device);
    context_set_current(device->primary);
    device->limits[DEVICE_LIMIT_HEAP] = saved->launch.heap_limit;
    device->limits[DEVICE_LIMIT_STACK] = saved->launch.stack_limit;
    load_code(saved);
    Module *module = NULL;
    if (library_module(library, saved->launch.kernel, &module)) return true;
    u8 *arguments = xalloc(saved->arguments.size);
    if (saved->arguments.size) memcpy(arguments, saved->arguments.bytes, saved->arguments.size);
    restore_memory(saved, module, arguments);
    bool fits = issue(saved, arguments, error);
    free(arguments);
    return fits;
}

bool replay_run(const Reproducer *saved, Error *error) {
    settings()->device_count = MAX_DEVICES;
    settings()->fix_seconds = 0; // a fix is made from the source
    program_has_one_thread();
    saved_memory_use();
    devices_use_engine(cpu_engine);
    call_watch_scripts(stack_of_place);
    host_access_watch_scripts(stack_of_place);
    restore_card(&saved->card);
    if (!launch(saved, error)) return false;
    current_stack = restore_occasion(saved, 0, NULL).stack;
    CALL_SCOPE(call_begin("cudaDeviceSynchronize", 0));
    wait_for_device((int)saved->launch.device);
    VEC_EACH (copy, &saved->downloads)
        if (memory_near(copy->start)) download(saved, copy);
    return true;
}

void replay_print_results(const Reproducer *saved, FILE *out) {
    VEC_EACH (buffer, &saved->buffers) {
        const Allocation *allocation = memory_near(buffer->start);
        if (!allocation || !allocation->live) continue;
        u64 sum = 0;
        for (Range gap = {0, 0}; gap.end < allocation->size;) {
            u64 written = gap.end;
            gap = defined_next_gap(allocation, written, allocation->size);
            sum = hash_mix(sum, hash_bytes(allocation->data + written, gap.begin - written));
        }
        fprintf(out, "buffer %td (%" PRIu64 " bytes) has the checksum %08x\n",
                buffer - saved->buffers.items + 1, allocation->size, (u32)sum);
    }
}

void replay_forget(void) {
    PLAIN_CALL();
    library_destroy(library);
    saved_memory_clear();
    device_current()->failure = STATUS_OK;
}
