// On the GPU engine a program keeps NVIDIA's runtime. Its calls are wrapped, so that findings have
// their names, and so that misuses show which never reach the driver.
#pragma once
#include <link.h>

void runtime_calls_wrap(const char *path, const struct dl_phdr_info *object);
