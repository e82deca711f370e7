// The model's twins of the GPU's streams and events, and the calls that need nothing but those.
#include "cuda/intercept/intercept.h"
#include "engine/gpu/batch/card.h"

#include <stdatomic.h>
#include <string.h>

Status cuStreamCreate(Stream **stream, u32 flags);
Status cuEventCreate(Event **event, u32 flags);

static Map twins; // by the real handle; a destroyed one stays until the handle is used again
static atomic_bool captures; // the program has begun one
static _Thread_local Stream *override;

u64 relay_stream(const Relay *relay, u64 stream) {
    return stream ? stream : WORD(relay->per_thread ? STREAM_PER_THREAD : STREAM_LEGACY);
}

bool stream_is_capturing(u64 stream) {
    u32 state = 0;
    return captures && (REAL(cuStreamIsCapturing, stream, WORD(&state)) || state);
}

void model_stream_override(Stream *stream) { override = stream; }

static void *make_twin(char kind, u64 real) {
    void *twin = NULL;
    u32 flags = 0;
    if (kind == 's') REAL(cuStreamGetFlags, real, WORD(&flags));
    if (kind == 's')
        cuStreamCreate((Stream **)&twin, flags & STREAM_NON_BLOCKING);
    else
        cuEventCreate((Event **)&twin, 0);
    map_put(&twins, real, twin);
    return twin;
}

static void *twin_of(char kind, u64 real) {
    if (kind == 's' && override) return override;
    if (real <= WORD(STREAM_PER_THREAD)) return memory_pointer(real);
    void *twin = map_get(&twins, real);
    return twin && handle_known(twin) ? twin : make_twin(kind, real);
}

Stream *model_stream(u64 stream) { return twin_of('s', stream); }

static bool is_handle(char kind) { return kind == 's' || kind == 'e'; }

static Status call_model(const Relay *relay) {
    u64 words[RELAY_WORDS];
    memcpy(words, relay->words, sizeof words);
    for (u32 i = 0; relay->form[i]; i++)
        if (is_handle(relay->form[i])) words[i] = WORD(twin_of(relay->form[i], words[i]));
    return forward(relay->model, words);
}

// The driver may crash on a destroyed handle, so then only the model is called.
static Status refuse_destroyed(const Relay *relay) {
    if (!strpbrk(relay->form, "se")) return STATUS_OK;
    WITH_MODEL(relay);
    for (u32 i = 0; relay->form[i]; i++) {
        const Handle *twin = is_handle(relay->form[i]) ? map_get(&twins, relay->words[i]) : NULL;
        if (twin && handle_known(twin) && twin->destroyed.call) return call_model(relay);
    }
    return STATUS_OK;
}

static bool is_captured(const Relay *relay) {
    const char *stream = strchr(relay->form, 's');
    return stream && stream_is_capturing(relay_stream(relay, relay->words[stream - relay->form]));
}

static bool is_fatal(Status status) {
    return status >= STATUS_ILLEGAL_ADDRESS && status <= STATUS_LAUNCH_FAILURE &&
           status != STATUS_LAUNCH_OUT_OF_RESOURCES &&
           (status < STATUS_PEER_ACCESS_ALREADY_ENABLED || status >= STATUS_HARDWARE_STACK_ERROR);
}

// A fault that the model has not explained comes from a kernel that it did not check.
static Status passed_on(Status status) {
    static bool told;
    if (!is_fatal(status) || told || finding_total(UINT32_MAX >> (32 - FINDING_LEAK)))
        return status;
    told = true;
    Finding *finding = call_finding(FINDING_API_ERROR,
                                    "the GPU reports %s, from earlier work that was not checked",
                                    status_name(status));
    if (screening_is_on())
        finding_help(
            finding,
            "if that happens only under warpgrind, use --plain-paths, which rewrites no kernel");
    return call_send(finding, status);
}

Status wrap_plain(Relay *relay) { return relay_real(relay); }

Status wrap_alike(Relay *relay) {
    TRY(refuse_destroyed(relay));
    Status status = relay_real(relay);
    if (is_captured(relay)) return status;
    WITH_MODEL(relay);
    if (status && status != STATUS_INVALID_VALUE) return passed_on(status);
    // Padding lets the driver accept a copy that is too long.
    Status modelled = call_model(relay);
    return status ? status : modelled;
}

Status wrap_if_done(Relay *relay) {
    TRY(refuse_destroyed(relay));
    Status status = relay_real(relay);
    WITH_MODEL(relay);
    if (!status) call_model(relay);
    return passed_on(status);
}

Status wrap_create(Relay *relay) {
    TRY(relay_real(relay));
    WITH_MODEL(relay);
    make_twin(relay->form[0], *RELAY_POINTER(u64, relay, 0));
    return STATUS_OK;
}

Status wrap_destroy(Relay *relay) {
    WITH_MODEL(relay);
    TRY(call_model(relay));
    return relay_real(relay);
}

Status wrap_capture(Relay *relay) {
    captures = true;
    return relay_real(relay);
}

// The call may order work in a way that the model cannot follow, so it is taken to order all of it.
Status wrap_unknown_order(Relay *relay) {
    Status status = relay_real(relay);
    WITH_MODEL(relay);
    for (int device = 0; !status && device < device_count(); device++)
        order_host_waits_for_device(device);
    return passed_on(status);
}
