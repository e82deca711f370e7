// The attributes that a launch may carry.
#include "cuda/common/api.h"

#include <string.h>

Status launch_apply_attributes(LaunchShape *shape, const LaunchAttribute *attributes, u32 count) {
    REQUIRE(attributes || !count, "the array of %u launch attributes is null", count);
    for (const LaunchAttribute *attribute = attributes; count--; attribute++) {
        switch (attribute->id) {
        case ATTRIBUTE_COOPERATIVE: shape->cooperative = attribute->value.word; break;
        case ATTRIBUTE_CLUSTER:
            memcpy(shape->cluster, attribute->value.sizes, sizeof shape->cluster);
            break;
        case ATTRIBUTE_PROGRAMMATIC_EVENT:
        case ATTRIBUTE_COMPLETION_EVENT:
        case ATTRIBUTE_DEVICE_UPDATABLE:
            return call_unsupported("launch attribute %u (events and nodes that a kernel controls)",
                                    attribute->id);
        default: // hints
            REQUIRE(attribute->id <= ATTRIBUTE_LAST, "%u is no launch attribute", attribute->id);
        }
    }
    return STATUS_OK;
}
