// The note on a launch that cannot keep a multiprocessor busy.
#include "device/launch_check.h"

void launch_note_occupancy(const LaunchInfo *info, const KernelLimits *limits) {
    static const char *const causes[] = {"the size of its blocks", "the small size of its blocks",
                                         "its registers", "its shared memory"};
    static const char *const cures[] = {
        "choose a block size that divides the multiprocessor's threads, such as 256",
        "use blocks of at least 128 threads",
        "__launch_bounds__(threads, blocks) makes the compiler use fewer registers",
        "use less shared memory in a block, or more threads for the same amount"};
    const Profile *profile = profile_current();
    u32 threads = (u32)volume(info->block);
    Occupancy occupancy = launch_occupancy(limits, threads, info->dynamic_shared);
    u32 resident = occupancy.blocks * (u32)align_up(threads, 32),
        percent = resident * 100 / profile->threads;
    u64 key = hash_mix(hash_mix(FINDING_OCCUPANCY, (uintptr_t)info->kernel), info->stack);
    // A grid that the device holds at once is limited by nothing.
    bool limited = volume(info->grid) > (u64)occupancy.blocks * profile->multiprocessors;
    if (percent > 50 || !limited || finding_repeat(key, 1)) return;
    Finding *finding = finding_new(FINDING_OCCUPANCY, SEVERITY_NOTE,
                                   MARK_SYMBOL " reaches an occupancy of %u%%, limited by %s",
                                   info->kernel, percent, causes[occupancy.limit]);
    finding_at_launch(finding, info);
    finding_note(finding,
                 "a multiprocessor of the %s holds %u of its blocks, or %u of %u threads. A block "
                 "has %u bytes of shared memory, and a thread %s%u registers",
                 profile->product, occupancy.blocks, resident, profile->threads,
                 limits->static_shared + info->dynamic_shared, limits->exact ? "" : "about ",
                 limits->registers);
    finding_help(finding, "%s", cures[occupancy.limit]);
    finding_number(finding, "occupancy", percent);
    finding_number(finding, "cost", 0);
    finding_send(finding, key, 1);
}
