#include "tool/report/warp_frames.h"

#include "base/text.h"
#include "tool/report/source.h"

void warp_shorten_name(char *name) {
    enum { HASH_DIGITS = 8 };
    static const char backward[] = " (backward)";
    char *suffix = strstr(name, "_cuda_kernel_");
    if (!suffix || suffix - name <= HASH_DIGITS + 1) return;
    char *hash = suffix - HASH_DIGITS;
    if (hash[-1] != '_' || strspn(hash, "0123456789abcdef") != HASH_DIGITS) return;
    if (same_text(suffix, "_cuda_kernel_forward"))
        hash[-1] = '\0';
    else if (same_text(suffix, "_cuda_kernel_backward"))
        memcpy(hash - 1, backward, sizeof backward);
}

void warp_tidy_frames(Frames *frames) {
    size_t inner = 0;
    while (inner < frames->count && !frame_is_python(&frames->items[inner])) inner++;
    const char *called = inner && inner < frames->count ? frames->items[inner - 1].function : NULL;
    if (!called || !starts_with(called, "wp::")) return;
    for (size_t i = inner; i < frames->count; i++) frames->items[i].column = 0; // of the C++
    // These two are a subscript in the Python. A backward pass runs them for other purposes.
    bool is_subscript = same_text(called, "wp::load") || same_text(called, "wp::array_store");
    if (!is_subscript || ends_with(VEC_LAST(frames).function ?: "", "(backward)")) return;
    frames->count -= inner;
    memmove(frames->items, frames->items + inner, frames->count * sizeof(Frame));
}
