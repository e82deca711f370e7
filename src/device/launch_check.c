#include "device/launch_check.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { PLAIN_REGISTERS = 32 }; // the most that never limit occupancy

typedef struct Attempt {
    const Function *function;
    const PtxFunction *code;
    KernelLimits limits;
    LaunchShape *shape;
    const Place *place; // of a launch in a kernel
} Attempt;

typedef struct Text {
    char text[128];
} Text;

LaunchInfo launch_info(const Function *function, const LaunchShape *shape, StackId stack) {
    LaunchInfo info = {.kernel = function->name, .stack = stack};
    memcpy(info.grid, shape->grid, sizeof info.grid);
    memcpy(info.block, shape->block, sizeof info.block);
    info.dynamic_shared = shape->dynamic_shared;
    return info;
}

KernelLimits launch_limits_on(const Function *function, const Kernel *kernel, int device) {
    const FunctionSettings *chosen = &function->settings[device];
    const PtxFunction *code = kernel->function;
    const Image *image = &function->library->image;
    KernelLimits limits = {.registers = image_registers(image, function->name),
                           .static_shared = kernel->static_shared_bytes};
    limits.exact = limits.registers && image_registers_exact(image);
    if (!limits.registers) limits.registers = PLAIN_REGISTERS;
    limits.max_threads = profile_max_threads(limits.registers);
    if (code->max_threads[0])
        limits.max_threads = MIN(limits.max_threads, volume(code->max_threads));
    limits.max_dynamic_shared =
        chosen->has_dynamic_shared
            ? chosen->max_dynamic_shared
            : LIMIT_DEFAULT_SHARED - MIN(limits.static_shared, LIMIT_DEFAULT_SHARED);
    memcpy(limits.cluster, code->cluster[0] ? code->cluster : chosen->cluster,
           sizeof limits.cluster);
    return limits;
}

Status launch_limits(Function *function, KernelLimits *limits) {
    Kernel *kernel;
    TRY(function_kernel(function, &kernel));
    *limits = launch_limits_on(function, kernel, device_current_index());
    return STATUS_OK;
}

Occupancy launch_occupancy(const KernelLimits *limits, u32 threads, u64 dynamic_shared) {
    if (dynamic_shared > limits->max_dynamic_shared) return (Occupancy){0, OCCUPANCY_SHARED};
    return profile_occupancy(profile_current(), threads, limits->registers,
                             limits->static_shared + dynamic_shared);
}

u32 launch_resident_blocks(const KernelLimits *limits, const LaunchShape *shape) {
    u32 registers = limits->exact ? limits->registers : MIN(limits->registers, PLAIN_REGISTERS);
    const Profile *profile = profile_current();
    Occupancy occupancy = profile_occupancy(profile, volume(shape->block), registers,
                                            limits->static_shared + shape->dynamic_shared);
    return MAX(occupancy.blocks, 1) * profile->multiprocessors;
}

static Text show_sizes(const u32 sizes[3]) {
    Text shown;
    const char *format = sizes[2] != 1 ? "dim3(%u, %u, %u)" : sizes[1] != 1 ? "dim3(%u, %u)" : "%u";
    snprintf(shown.text, sizeof shown.text, format, sizes[0], sizes[1], sizes[2]);
    return shown;
}

static Finding *located(const Attempt *attempt, Finding *finding, u64 value, u64 limit) {
    LaunchInfo info = launch_info(attempt->function, attempt->shape, call_occasion().stack);
    info.place = attempt->place;
    finding_at_launch(finding, &info);
    finding_number(finding, "value", value);
    finding_number(finding, "limit", limit);
    return finding;
}

#define REFUSAL(attempt, value, limit, why, ...)                                                   \
    located(attempt,                                                                               \
            finding_new(FINDING_INVALID_LAUNCH, SEVERITY_ERROR, MARK_SYMBOL " never ran: " why,    \
                        (attempt)->function->name, __VA_ARGS__),                                   \
            value, limit)

static Status refuse(Finding *finding, Status status) {
    finding_note(finding, "a failed launch prints nothing and changes no memory; call "
                          "cudaGetLastError() after each launch to see it");
    return call_send(finding, status);
}

// CUDA 13 no longer tells a bad shape from other bad values.
static Status bad_shape(void) {
    return call_runtime_version() < 13 ? STATUS_INVALID_CONFIGURATION : STATUS_INVALID_VALUE;
}

// Smaller blocks, and enough of them to have as many threads in each direction.
static void suggest_smaller_blocks(Finding *finding, const LaunchShape *shape, u32 most) {
    u32 block[3], grid[3];
    for (int i = 0; i < 3; i++) {
        u32 limit = MIN(shape->block[i], i == 2 ? LIMIT_BLOCK_DEPTH : LIMIT_BLOCK_THREADS);
        block[i] = shape->block[i] <= 16 ? limit : 1U << (31 - __builtin_clz(limit));
    }
    while (volume(block) > MIN(most, 256)) {
        int widest = block[0] > block[1] ? 0 : 1;
        if (block[2] >= block[widest]) widest = 2;
        block[widest] = divide_up(block[widest], 2);
    }
    for (int i = 0; i < 3; i++) {
        u64 blocks = divide_up((u64)shape->grid[i] * shape->block[i], block[i]);
        grid[i] = MIN(blocks, i ? LIMIT_GRID_HEIGHT : LIMIT_GRID_WIDTH);
    }
    finding_help(finding,
                 "use more and smaller blocks, such as <<<%s, %s>>>. In the kernel, compute each "
                 "index as blockIdx.x * blockDim.x + threadIdx.x and skip those past the end",
                 show_sizes(grid).text, show_sizes(block).text);
}

static Status check_empty(const Attempt *attempt) {
    bool no_blocks = !volume(attempt->shape->grid);
    if (!no_blocks && volume(attempt->shape->block)) return STATUS_OK;
    Finding *finding = REFUSAL(attempt, 0, 1, "%s, and the least is 1",
                               no_blocks ? "its grid has 0 blocks" : "its blocks have 0 threads");
    finding_help(finding, no_blocks ? "round the number of blocks up, as in (n + threads - 1) / "
                                      "threads, and skip the launch when n is 0"
                                    : "give every dimension of the block a size of 1 or more");
    return refuse(finding, bad_shape());
}

static Status check_block(const Attempt *attempt) {
    const LaunchShape *shape = attempt->shape;
    u64 threads = volume(shape->block);
    Finding *finding = NULL;
    if (threads > LIMIT_BLOCK_THREADS)
        finding = REFUSAL(attempt, threads, LIMIT_BLOCK_THREADS,
                          "a block of %" PRIu64 " threads is over the limit of %u", threads,
                          LIMIT_BLOCK_THREADS);
    else if (shape->block[2] > LIMIT_BLOCK_DEPTH)
        finding =
            REFUSAL(attempt, shape->block[2], LIMIT_BLOCK_DEPTH,
                    "blockDim.z is %u, over the limit of %u", shape->block[2], LIMIT_BLOCK_DEPTH);
    if (!finding) return STATUS_OK;
    if (threads > LIMIT_BLOCK_THREADS && threads != shape->block[0])
        finding_note(finding, "the limit is on the product of a block's sizes, %u x %u x %u",
                     shape->block[0], shape->block[1], shape->block[2]);
    if (volume(shape->grid) % 32 == 0 && volume(shape->grid) <= LIMIT_BLOCK_THREADS)
        finding_note(finding, "are the two arguments swapped? The order is <<<blocks, threads>>>");
    suggest_smaller_blocks(finding, shape, attempt->limits.max_threads);
    return refuse(finding, bad_shape());
}

static Status check_grid(const Attempt *attempt) {
    for (int i = 0; i < 3; i++) {
        u32 size = attempt->shape->grid[i], limit = i ? LIMIT_GRID_HEIGHT : LIMIT_GRID_WIDTH;
        if (size <= limit) continue;
        Finding *finding = REFUSAL(attempt, size, limit, "gridDim.%c is %u, over the limit of %u",
                                   "xyz"[i], size, limit);
        if ((i32)size < 0) finding_note(finding, "as an int, that size is %d", (i32)size);
        u32 grid[3];
        for (int k = 0; k < 3; k++)
            grid[k] = MIN(attempt->shape->grid[k], k ? LIMIT_GRID_HEIGHT : LIMIT_GRID_WIDTH);
        finding_help(finding, "%slaunch <<<%s, %s>>> and let each block loop over the rest",
                     i ? "put the long dimension in x, which may reach 2147483647; or " : "",
                     show_sizes(grid).text, show_sizes(attempt->shape->block).text);
        return refuse(finding, bad_shape());
    }
    return STATUS_OK;
}

static Status check_declared_block(const Attempt *attempt) {
    const PtxFunction *code = attempt->code;
    const u32 *block = attempt->shape->block;
    u64 threads = volume(block), bound = volume(code->max_threads);
    Finding *finding;
    if (bound && threads > bound) {
        finding =
            REFUSAL(attempt, threads, bound,
                    "a block of %" PRIu64 " threads is over its __launch_bounds__ of %" PRIu64,
                    threads, bound);
        suggest_smaller_blocks(finding, attempt->shape, bound);
    } else if (code->required_threads[0] &&
               memcmp(block, code->required_threads, sizeof(u32[3])) != 0) {
        finding = REFUSAL(attempt, threads, volume(code->required_threads),
                          "it was compiled for blocks of %s, not %s",
                          show_sizes(code->required_threads).text, show_sizes(block).text);
    } else {
        return STATUS_OK;
    }
    return refuse(finding, STATUS_INVALID_VALUE);
}

static Status check_registers(const Attempt *attempt) {
    const KernelLimits *limits = &attempt->limits;
    u32 threads = volume(attempt->shape->block), most = profile_max_threads(limits->registers);
    if (threads <= most) return STATUS_OK;
    if (!limits->exact) {
        Finding *note = finding_new(FINDING_INVALID_LAUNCH, SEVERITY_NOTE,
                                    MARK_SYMBOL " may need too many registers for %u threads",
                                    attempt->function->name, threads);
        finding_note(located(attempt, note, threads, most),
                     "compiled for sm_%u it has %u a thread, which allows %u threads",
                     attempt->function->library->image.cubin.arch, limits->registers, most);
        finding_help(note, "build with -arch=sm_%u for a sure answer", profile_current()->arch);
        finding_send(note, hash_mix(attempt->function->handle.serial, threads), 1);
        return STATUS_OK;
    }
    Finding *finding = REFUSAL(attempt, threads, most,
                               "at %u registers a thread, a block can have %u threads, not %u",
                               limits->registers, most, threads);
    finding_note(finding, "a block has %u registers; __launch_bounds__(%u) makes the compiler fit",
                 LIMIT_REGISTERS, threads);
    suggest_smaller_blocks(finding, attempt->shape, most);
    return refuse(finding, STATUS_LAUNCH_OUT_OF_RESOURCES);
}

static Status check_shared(const Attempt *attempt) {
    const KernelLimits *limits = &attempt->limits;
    u64 dynamic = attempt->shape->dynamic_shared;
    if (dynamic <= limits->max_dynamic_shared) return STATUS_OK;
    u64 total = dynamic + limits->static_shared;
    u32 limit = limits->max_dynamic_shared + limits->static_shared;
    u32 most = profile_block_shared(profile_current());
    Finding *finding =
        REFUSAL(attempt, total, limit,
                "%" PRIu64 " bytes of shared memory are over its limit of %u", total, limit);
    if (limits->static_shared)
        finding_note(finding,
                     "%u bytes are __shared__ variables, and the launch asks for %" PRIu64 " more",
                     limits->static_shared, dynamic);
    if (dynamic <= most && total <= most)
        finding_help(finding,
                     "ask for at most %u bytes, or first call cudaFuncSetAttribute(" MARK_SYMBOL
                     ", cudaFuncAttributeMaxDynamicSharedMemorySize, %" PRIu64 ")",
                     limits->max_dynamic_shared, attempt->function->name, dynamic);
    else
        finding_help(finding,
                     "ask for at most %u bytes. Even with cudaFuncSetAttribute, a block "
                     "on the %s has no more than %u in all",
                     limits->max_dynamic_shared, profile_current()->product, most);
    return refuse(finding, STATUS_INVALID_VALUE);
}

static Finding *cluster_fault(const Attempt *attempt) {
    const u32 *cluster = attempt->shape->cluster, *required = attempt->limits.cluster;
    const Profile *profile = profile_current();
    bool large = attempt->function->settings[device_current_index()].large_clusters;
    u64 size = volume(cluster);
    u32 most =
        MAX(large ? profile->max_cluster : MIN(profile->max_cluster, LIMIT_PORTABLE_CLUSTER), 1);
    if (attempt->code->max_cluster_rank) most = MIN(most, attempt->code->max_cluster_rank);
    if (!size) return REFUSAL(attempt, 0, 1, "it needs a cluster of at least %u block", 1);
    if (volume(required) && memcmp(cluster, required, sizeof(u32[3])) != 0)
        return REFUSAL(attempt, size, volume(required), "it requires clusters of %s, not %s",
                       show_sizes(required).text, show_sizes(cluster).text);
    if (size > most) {
        Finding *finding =
            REFUSAL(attempt, size, most,
                    "a cluster of %" PRIu64 " blocks is over its limit of %u on the %s", size, most,
                    profile->product);
        if (!large && size <= profile->max_cluster)
            finding_help(finding, "use a smaller cluster, or set "
                                  "cudaFuncAttributeNonPortableClusterSizeAllowed");
        return finding;
    }
    u32 grid[3];
    for (int i = 0; i < 3; i++) grid[i] = align_up(attempt->shape->grid[i], cluster[i]);
    if (memcmp(grid, attempt->shape->grid, sizeof grid) == 0) return NULL;
    Finding *finding = REFUSAL(attempt, volume(attempt->shape->grid), size,
                               "a grid of %s is not a whole number of clusters of %s",
                               show_sizes(attempt->shape->grid).text, show_sizes(cluster).text);
    finding_help(finding, "round the grid up to %s", show_sizes(grid).text);
    return finding;
}

static Status check_cluster(const Attempt *attempt) {
    u32 *cluster = attempt->shape->cluster;
    if (!cluster[0]) memcpy(cluster, attempt->limits.cluster, sizeof(u32[3]));
    if (!cluster[0] && !attempt->code->explicit_cluster) return STATUS_OK;
    Finding *finding = cluster_fault(attempt);
    return finding ? refuse(finding, STATUS_INVALID_CLUSTER_SIZE) : STATUS_OK;
}

static Status check_cooperative(const Attempt *attempt) {
    if (!attempt->shape->cooperative) return STATUS_OK;
    u64 blocks = volume(attempt->shape->grid);
    u32 most = launch_resident_blocks(&attempt->limits, attempt->shape);
    if (blocks <= most) return STATUS_OK;
    Finding *finding = REFUSAL(attempt, blocks, most,
                               "a cooperative launch of %" PRIu64
                               " blocks is over the %u that the %s holds at once",
                               blocks, most, profile_current()->product);
    finding_help(finding,
                 "launch <<<%u, %s>>> and loop over the rest. That is the result of "
                 "cudaOccupancyMaxActiveBlocksPerMultiprocessor times multiProcessorCount",
                 most, show_sizes(attempt->shape->block).text);
    return refuse(finding, STATUS_COOPERATIVE_LAUNCH_TOO_LARGE);
}

Status launch_check(Function *function, const Kernel *kernel, LaunchShape *shape,
                    const Place *place) {
    static Status (*const checks[])(const Attempt *) = {
        check_empty,  check_block,     check_grid,    check_declared_block,
        check_shared, check_registers, check_cluster, check_cooperative};
    Attempt attempt = {function, kernel->function,
                       launch_limits_on(function, kernel, device_current_index()), shape, place};
    for (size_t i = 0; i < COUNT_OF(checks); i++) TRY(checks[i](&attempt));
    return STATUS_OK;
}
