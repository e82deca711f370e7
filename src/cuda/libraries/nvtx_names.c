// The ranges that a program pushes and pops with NVTX, which then name its calls in findings. The
// layouts and numbers are those of nvToolsExt.h and nvtxTypes.h.
#include "cuda/libraries/nvtx_names.h"

#include "code/ptx/lasting.h"
#include "device/call.h"
#include "finding/labels.h"

#include <stdlib.h>
#include <wchar.h>

enum { MESSAGE_ASCII = 1, MESSAGE_WIDE, MESSAGE_REGISTERED };
enum { TABLE_OF_CALLBACKS = 1, MODULE_CORE = 1, MODULE_CORE_2 = 5 };

typedef struct NvtxEvent {
    u16 version, size;
    u32 category, colour[2], payload_type[2];
    u64 payload;
    u32 message_type;
    const void *message;
} NvtxEvent;

typedef struct NvtxCallbacks {
    size_t size;
    int (*get_slots)(int module, void ****slots, unsigned *count);
} NvtxCallbacks;

// As UTF-8, whatever the program's locale.
static char *narrowed(const wchar_t *wide) {
    char *text = xalloc(4 * wcslen(wide) + 1), *to = text;
    for (; *wide; wide++) {
        u32 code = (u32)*wide & 0x1fffff;
        u32 more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        *to++ = (char)((more ? 0xff80 >> more : 0) | code >> 6 * more);
        while (more--) *to++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    }
    return text;
}

// The handle of a registered string, or of a domain, is its text.
char *nvtx_text(u32 type, const void *message) {
    if (message && type == MESSAGE_WIDE) return narrowed(message);
    bool is_text = message && (type == MESSAGE_ASCII || type == MESSAGE_REGISTERED);
    return xformat("%s", is_text ? (const char *)message : "");
}

static const void *kept(char *text) {
    const char *handle = lasting_text(text_of(text));
    free(text);
    return handle;
}

static int push(const void *domain, char *text) {
    int depth = labels_push_range(domain, text);
    free(text);
    return depth;
}

static int push_in_domain(const void *domain, const NvtxEvent *event) {
    return push(domain, nvtx_text(event ? event->message_type : 0, event ? event->message : NULL));
}

static int push_event(const NvtxEvent *event) { return push_in_domain(NULL, event); }
static int push_ascii(const void *text) { return push(NULL, nvtx_text(MESSAGE_ASCII, text)); }
static int push_wide(const void *text) { return push(NULL, nvtx_text(MESSAGE_WIDE, text)); }
static int pop(void) { return labels_pop_range(NULL); }
static const void *keep_ascii(const void *text) { return kept(nvtx_text(MESSAGE_ASCII, text)); }
static const void *keep_wide(const void *text) { return kept(nvtx_text(MESSAGE_WIDE, text)); }

static const void *register_ascii(const void *domain, const void *text) {
    (void)domain;
    return keep_ascii(text);
}

static const void *register_wide(const void *domain, const void *text) {
    (void)domain;
    return keep_wide(text);
}

// NVTX makes the other functions do nothing.
static bool serve(const NvtxCallbacks *callbacks, int module, void *const *served, size_t count) {
    void ***slots = NULL;
    unsigned slot_count = 0;
    if (!callbacks->get_slots(module, &slots, &slot_count)) return false;
    for (size_t i = 0; i < MIN(count, slot_count); i++)
        if (served[i] && slots[i]) *slots[i] = served[i];
    return true;
}

// NVTX finds this through NVTX_INJECTION64_PATH.
EXPORT int InitializeInjectionNvtx2(const void *(*get_table)(u32 number)) {
    void *const core[] = {[8] = push_event, push_ascii, push_wide, pop};
    void *const with_domains[] = {[4] = push_in_domain, labels_pop_range, [10] = register_ascii,
                                  register_wide,        keep_ascii,       keep_wide};
    const NvtxCallbacks *callbacks = get_table(TABLE_OF_CALLBACKS);
    if (!callbacks || !serve(callbacks, MODULE_CORE, core, COUNT_OF(core))) return 0;
    serve(callbacks, MODULE_CORE_2, with_domains, COUNT_OF(with_domains));
    return 1;
}
