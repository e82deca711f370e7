// The work behind those calls of the driver that have no equal in the runtime. As common/api.h.
#pragma once
#include "cuda/common/api.h"

// context.c
Status driver_begin(const char *name, CallNeeds needs); // as call_begin
Status driver_init(u32 flags);
Status driver_device_get(int *device, int ordinal);
Status driver_device_get_name(char *name, int size, int device);
Status driver_device_get_uuid(Uuid *uuid, int device);
Status driver_device_total_mem(size_t *bytes, int device);
Status driver_device_compute_capability(u32 *major, u32 *minor, int device);
Status driver_device_primary_context_retain(Context **context, int device);
Status driver_device_primary_context_release(int device);
Status driver_device_primary_context_reset(int device);
Status driver_device_primary_context_get_state(int device, u32 *flags, int *active);
Status driver_context_push_current(Context *context);
Status driver_context_pop_current(Context **context);
Status driver_context_set_current(Context *context);
Status driver_context_get_current(Context **context);
Status driver_context_get_device(int *device, const Context *context);
Status driver_context_get_api_version(const Context *context, u32 *version);
Status driver_context_get_id(const Context *context, u64 *id);
Status driver_context_get_flags(u32 *flags);
Status driver_context_set_flags(u32 flags);
Status driver_context_create(Context **context, u32 flags, int device);
Status driver_context_create_v3(Context **context, const void *affinities, int count, u32 flags,
                                int device);
Status driver_context_create_v4(Context **context, const ContextParameters *parameters, u32 flags,
                                int device);
// The memory at this address goes when the current context is destroyed.
void context_adopt(u64 address);
Status driver_context_destroy(Context *context);
Status driver_context_synchronize(Context *context);
Status driver_context_enable_peer_access(const Context *peer, u32 flags);
Status driver_context_disable_peer_access(const Context *peer);

// launch.c
Status driver_launch_kernel_ex(const DriverConfig *config, const void *function, void **arguments,
                               void **extra);
Status driver_func_get_attribute(int *value, u32 attribute, const void *function);
Status driver_kernel_get_attribute(int *value, u32 attribute, const void *kernel, int device);
Status driver_func_get_module(Library **module, const Function *function);
Status driver_occupancy_best_block_size(int *grid, int *block, const void *function,
                                        SharedBytesOfBlock *shared_for, size_t dynamic_shared,
                                        int limit);
Status driver_check_node_context(const Context *context);
Status work_of_driver_node(AnyNode *any, Work *work);
Status work_of_driver_kernel(const DriverKernelNode *kernel, Work *work);
Status driver_kernel_node_get_params(Node *node, DriverKernelNode *result);
Status driver_kernel_node_get_attribute(const Node *node, u32 id, AttributeValue *value);
Status driver_stream_get_context(Stream *stream, Context **context);

// memory.c
Status driver_mem_alloc(u64 *address, size_t size);
Status driver_mem_alloc_managed(u64 *address, size_t size, u32 flags);
Status driver_mem_alloc_pitch(u64 *address, size_t *pitch, size_t width, size_t height,
                              u32 element);
Status driver_mem_host_alloc(u64 *address, size_t size, u32 flags);
Status driver_mem_get_address_range(u64 *base, size_t *size, u64 address);
Status driver_pointer_get_attribute(void *result, int attribute, u64 address);
Status driver_pointer_get_attributes(u32 count, const int *attributes, void **results, u64 address);
Status work_of_context_copy(u64 to, const Context *target, u64 from, const Context *source,
                            size_t size, Work *work);
Status work_of_driver_3d(const DriverCopy3D *copy, Work *work);
Status driver_memcpy_node_get_params(const Node *node, DriverCopy3D *result);
Status work_of_driver_2d(const DriverCopy2D *copy, Work *work);

// tensor_map.c
Status driver_tensor_map_encode_tiled(void *tensorMap, u32 element, u32 rank, u64 address,
                                      const u64 *globalDim, const u64 *globalStrides,
                                      const u32 *boxDim, const u32 *elementStrides, u32 interleave,
                                      u32 swizzle, u32 promotion, u32 fill);
Status driver_tensor_map_replace_address(TensorMap *tensorMap, u64 address);

// texture.c
Status driver_array_3d_create(Array **array, const ArrayShape3D *shape);
Status driver_mipmap_create(Mipmap **mipmap, const ArrayShape3D *shape, u32 levels);
Status driver_array_create(Array **array, const ArrayShape2D *shape);
Status driver_tex_object_create(u64 *object, const DriverResource *given, const DriverSampling *how,
                                const void *view);
Status driver_surf_object_create(u64 *object, const DriverResource *given);

// virtual.c
Status virtual_granularity(size_t *bytes, const PhysicalProperties *properties, u32 recommended);
Status virtual_reserve(u64 *address, size_t size, size_t alignment, u64 flags);
Status virtual_free(u64 address, size_t size);
Status virtual_create(u64 *handle, size_t size, const PhysicalProperties *properties, u64 flags);
Status virtual_retain(u64 *handle, u64 address);
Status virtual_export(int *descriptor, u64 handle, u32 type, u64 flags);
Status virtual_import(u64 *handle, u64 descriptor, u32 type);
Status virtual_release(u64 handle);
Status virtual_get_properties(PhysicalProperties *properties, u64 handle);
Status virtual_map(u64 address, size_t size, size_t offset, u64 handle, u64 flags);
Status virtual_unmap(u64 address, size_t size);
Status virtual_set_access(u64 address, size_t size, const AccessGrant *grants, size_t count);
Status virtual_get_access(u64 *flags, const MemoryLocation *location, u64 address);

// names.c
Status driver_get_export_table(const void **table, const Uuid *id, const void *caller);
Status driver_describe_status(int status, bool by_name, const char **text);
