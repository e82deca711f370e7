// nvcc gives each __device__ and __constant__ variable a namesake in host code, whose address
// stands for it in calls. Host code that uses the variable by name gets only that. Thread-safe.
#pragma once
#include "check/access/host_access.h"
#include "check/streams/operation.h"

// `owner` is any address that names the module.
void namesake_register(const void *owner, const char *name, const void *bytes, u64 size);
void namesakes_forget(const void *owner);
// The program copies to or from the namesake, so it knows that there are two variables.
void namesake_excuse(const char *name);

// A launch has touched a variable.
void namesake_check(const LaunchInfo *launch, const OperationSite *site);

// Once a kernel has stored to a variable, this is called with its namesake, so that the host's
// loads of that can be brought to namesake_check_host.
void namesakes_catch_loads(void (*catch)(u64 address, u64 size));
void namesake_check_host(const HostAccess *access);
