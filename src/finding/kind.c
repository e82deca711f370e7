#include "finding/kind.h"

#include "base/settings.h"

// In the order of FindingKind.
const KindInfo finding_kinds[FINDING_KIND_COUNT] = {
    {"out-of-bounds", CHECK_MEMORY, "An access outside its allocation or variable"},
    {"misaligned", CHECK_MEMORY, "An address that is not a multiple of the access size"},
    {"use-after-free", CHECK_MEMORY, "An access to memory whose life has ended"},
    {"invalid-free", CHECK_MEMORY, "A free of something that is not a live allocation"},
    {"host-pointer", CHECK_MEMORY, "A kernel touches pageable host memory"},
    {"device-pointer", CHECK_MEMORY, "The host touches device memory"},
    {"uninitialized", CHECK_INIT, "A value that was never written is used"},
    {"race", CHECK_RACE, "Threads of one launch conflict with nothing ordering them"},
    {"stream-race", CHECK_RACE, "Launches, copies or the host conflict with nothing ordering them"},
    {"barrier-divergence", CHECK_SYNC, "The threads of a block do not reach the same barrier"},
    {"warp-sync", CHECK_SYNC, "A warp operation's mask or source lane is wrong"},
    {"deadlock", CHECK_SYNC, "Threads wait for something that cannot happen"},
    {"invalid-launch", CHECK_API, "A launch that the device refuses"},
    {"api-error", CHECK_API, "A CUDA call is misused"},
    {"assert", CHECK_API, "An assertion in device code fails"},
    {"leak", CHECK_LEAK, "An allocation is never freed"},
    {"difference", 0, "The GPU and the CPU give different results"},
    {"slow-check", 0, "The GPU engine checks a kernel on the CPU"},
    {"bank-conflict", 0, "Lanes queue for one bank of shared memory"},
    {"uncoalesced", 0, "A warp touches more sectors of global memory than its data fills"},
    {"divergence", 0, "The lanes of a warp take different paths"},
    {"occupancy", 0, "A launch leaves much of the device idle"},
    {"transfer", 0, "The cost of copies between host and device"},
    {"unread-data", 0, "Data is uploaded and never read"},
    {"incomplete", 0, "Something could not be checked"},
};

const char *const severity_names[] = {"error", "warning", "note"};
const char *const check_names[] = {"memory", "init", "race", "sync", "api", "leak"};
