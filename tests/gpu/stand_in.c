// Makes the CPU engine's library play a GPU and its driver. It shares a process with the GPU
// engine, which takes the launcher's settings; these take their place here, with every check off.
#include "base/settings.h"

Settings *settings(void) {
    static Settings plain = {.threads = 1, .device = "h100", .device_count = 1};
    return &plain;
}
