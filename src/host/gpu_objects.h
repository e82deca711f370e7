#pragma once

// The GPU engine's library exports this. It is called whenever an object is loaded.
__attribute__((visibility("default"))) void warpgrind_gpu_objects_changed(void);
