// The attributes of launches, streams and kernel nodes. Which of them takes which attribute, and
// the ranges of the values, are as recorded on an H100.
#include "cuda/common/api.h"
#include "device/launch_check.h"

#include <string.h>

enum {
    FOR_LAUNCHES = ~(1 << ATTRIBUTE_WAIT_POLICY),
    FOR_STREAMS = 1 << ATTRIBUTE_WINDOW | 1 << ATTRIBUTE_WAIT_POLICY | 1 << ATTRIBUTE_PRIORITY |
                  1 << ATTRIBUTE_DOMAIN_MAP | 1 << ATTRIBUTE_DOMAIN,
    FOR_NODES = FOR_LAUNCHES & ~(1 << ATTRIBUTE_NONE | 1 << ATTRIBUTE_EARLY_START |
                                 1 << ATTRIBUTE_PREFERRED_CLUSTER),
};

// `taken` has a bit for each attribute that the holder takes.
static Status check_id(u32 id, int taken, const char *holder) {
    TRY(option_check(OPTIONS_LAUNCH_ATTRIBUTES, id));
    REQUIRE(taken >> id & 1, "a %s does not take launch attribute %u", holder, id);
    return STATUS_OK;
}

static Status check_range(const char *what, u32 value, u32 least, u32 most) {
    REQUIRE(value >= least && value <= most, "%s is %d, outside %u to %u", what, (int)value, least,
            most);
    return STATUS_OK;
}

static Status check_window(const AccessWindow *window) {
    enum { PERSISTING = 2 };
    REQUIRE(!(window->hit_ratio < 0 || window->hit_ratio > 1),
            "the window's hitRatio is %g, outside 0 to 1", window->hit_ratio);
    REQUIRE(window->size <= LARGEST_ACCESS_WINDOW || !profile_current()->persisting_l2_bytes,
            "the window's %zu bytes are over the accessPolicyMaxWindowSize of %d",
            (size_t)window->size, LARGEST_ACCESS_WINDOW);
    REQUIRE(window->on_miss != PERSISTING, "the window's missProp cannot be persisting");
    return STATUS_OK;
}

Status attribute_check_cluster_policy(u32 policy) {
    return check_range("the cluster scheduling policy", policy, 0, 2);
}

static Status check_value(u32 id, const AttributeValue *value) {
    REQUIRE_POINTER(value);
    switch (id) {
    case ATTRIBUTE_WINDOW: return check_window(&value->window);
    case ATTRIBUTE_WAIT_POLICY: return check_range("the synchronization policy", value->word, 1, 4);
    case ATTRIBUTE_CLUSTER_POLICY: return attribute_check_cluster_policy(value->word);
    case ATTRIBUTE_DOMAIN_MAP:
        return check_range("a domain of the map", MAX(value->bytes[0], value->bytes[1]), 0, 3);
    case ATTRIBUTE_DOMAIN:
        return check_range("the memory synchronization domain", value->word, 0, 1);
    case ATTRIBUTE_CARVEOUT: return check_range("the carveout", value->word, 0, 100);
    case ATTRIBUTE_NVLINK: return check_range("nvlinkUtilCentricScheduling", value->word, 0, 1);
    default: return STATUS_OK;
    }
}

void attribute_apply(LaunchShape *shape, u32 id, const AttributeValue *value) {
    if (id == ATTRIBUTE_COOPERATIVE) shape->cooperative = value->word;
    if (id == ATTRIBUTE_EARLY_START) shape->starts_early = value->word;
    if (id == ATTRIBUTE_CLUSTER) memcpy(shape->cluster, value->sizes, sizeof shape->cluster);
}

static Status check_has_cluster(const void *pointer, const LaunchShape *shape) {
    Function *function;
    KernelLimits limits;
    TRY(function_limits(pointer, &function, &limits));
    if (shape->cluster[0] || limits.cluster[0]) return STATUS_OK;
    return call_misuse(STATUS_INVALID_CLUSTER_SIZE,
                       "it has a preferred size of cluster, but no regular one");
}

Status attributes_apply(const void *function, LaunchShape *shape, const LaunchAttribute *attributes,
                        u32 count) {
    bool prefers_cluster = false;
    REQUIRE(attributes || !count, "the array of %u launch attributes is null", count);
    for (const LaunchAttribute *each = attributes; count--; each++) {
        TRY(check_id(each->id, FOR_LAUNCHES, "launch"));
        TRY(check_value(each->id, &each->value));
        attribute_apply(shape, each->id, &each->value);
        prefers_cluster |= each->id == ATTRIBUTE_PREFERRED_CLUSTER && each->value.sizes[0];
    }
    return prefers_cluster ? check_has_cluster(function, shape) : STATUS_OK;
}

Status attribute_set_on_launch(Work *launch, u32 id, const AttributeValue *value) {
    Kernel *kernel;
    LaunchShape shape = launch->launch.shape;
    TRY(check_id(id, FOR_NODES, "kernel node"));
    TRY(check_value(id, value));
    attribute_apply(&shape, id, value);
    TRY(function_kernel(launch->launch.function, &kernel));
    TRY(launch_check(launch->launch.function, kernel, &shape, NULL));
    launch->launch.shape = shape;
    return STATUS_OK;
}

static void store(Stream *stream, u32 id, const AttributeValue *value) {
    free(map_remove(&stream->attributes, id));
    if (value)
        map_put(&stream->attributes, id, memcpy(xalloc(sizeof *value), value, sizeof *value));
}

Status api_stream_set_attribute(Stream *stream, u32 id, const AttributeValue *value) {
    TRY(stream_find(&stream));
    TRY(check_id(id, FOR_STREAMS, "stream"));
    TRY(check_value(id, value));
    if (id == ATTRIBUTE_PRIORITY)
        stream_set_priority(stream, (int)value->word);
    else
        store(stream, id, value);
    return STATUS_OK;
}

Status api_stream_get_attribute(Stream *stream, u32 id, AttributeValue *value) {
    TRY(stream_find(&stream));
    TRY(check_id(id, FOR_STREAMS, "stream"));
    REQUIRE_POINTER(value);
    const AttributeValue *stored = map_get(&stream->attributes, id);
    *value = stored ? *stored : (AttributeValue){0};
    if (id == ATTRIBUTE_WAIT_POLICY && !stored) value->word = UINT32_MAX; // none of the policies
    if (id == ATTRIBUTE_PRIORITY) value->word = (u32)stream->priority;
    return STATUS_OK;
}

Status api_stream_copy_attributes(Stream *to, Stream *from) {
    TRY(stream_find(&to));
    TRY(stream_find(&from));
    if (to == from) return STATUS_OK;
    FOR_EACH_BIT (id, FOR_STREAMS) store(to, id, map_get(&from->attributes, id));
    stream_set_priority(to, from->priority);
    return STATUS_OK;
}
