#include "device/card_choice.h"
#include "base/settings.h"
#include "code/image/image.h"
#include "finding/journal.h"
#include <dlfcn.h>
#include <string.h>

// The candidates are the cards, then these architectures, which have code of their own that no card
// can run. Each of them borrows the limits of the nearest card.
static const u32 further_archs[] = {103, 110, 121, 101, 62, 53};
enum { CANDIDATES = CARD_COUNT + COUNT_OF(further_archs) };

static struct {
    Profile profile;
    bool decided; // for all that has been offered
    bool binding; // it is the user's choice, or a real GPU
    bool revealed, code_loaded;
    bool excluded[CANDIDATES]; // since it cannot run some code that is in use
    VEC(const void *) offered;
} choice;

static u32 arch_of(u32 candidate) {
    return candidate < CARD_COUNT ? known_cards[candidate].arch
                                  : further_archs[candidate - CARD_COUNT];
}

static void take(u32 candidate) {
    choice.profile = profile_of(card_nearest(arch_of(candidate)));
    choice.profile.arch = arch_of(candidate);
    journal()->taken_arch = candidate == CARD_H100 ? 0 : arch_of(candidate);
}

// A card suits code if it can run it, and has PTX to run it by unless no card has. Machine code
// that was built with line information holds its own PTX.
static bool suits(u32 arch, const void *data, size_t size, bool heed_machine_code) {
    BuildTargets targets = image_targets(data, size);
    TargetFit fit = targets_fit(&targets, arch);
    bool empty = !targets.count;
    VEC_FREE(&targets);
    if (empty || fit.ptx_runs) return true;
    if (!fit.has_ptx) return fit.runs || !heed_machine_code;
    if (!fit.runs) return false;
    Image image = {.arch = arch};
    bool holds_ptx = image_add(&image, data, size, &(Error){0}) && image.ptx.count;
    image_free(&image);
    return holds_ptx;
}

static bool suits_all_offered(u32 candidate, bool heed_machine_code) {
    VEC_EACH (fatbin, &choice.offered)
        if (!suits(arch_of(candidate), *fatbin, IMAGE_SIZE_UNKNOWN, heed_machine_code))
            return false;
    return true;
}

// Closed libraries often hold a file for each architecture, so no card suits all of theirs.
static u32 best_for_offered(void) {
    for (int heed_machine_code = 1; heed_machine_code >= 0; heed_machine_code--)
        for (u32 candidate = 0; candidate < CANDIDATES; candidate++)
            if (suits_all_offered(candidate, heed_machine_code)) return candidate;
    return CARD_H100;
}

void profile_replace(const Profile *real) {
    choice.profile = *real;
    choice.decided = choice.binding = true;
}

const Profile *profile_current(void) {
    if (choice.decided) return &choice.profile;
    CardId named = card_find(settings()->device ?: "");
    if (named < CARD_COUNT) {
        Profile profile = profile_of(named);
        profile_replace(&profile);
    } else {
        take(best_for_offered());
        choice.decided = true;
    }
    return &choice.profile;
}

const Profile *profile_reveal(void) {
    choice.revealed = true;
    return profile_current();
}

static bool may_change(void) { return !choice.binding && !choice.revealed; }

// These Python packages hold machine code for every card, but PTX for only one or two. Their host
// code asks each kernel what it was compiled for, so any of that PTX does the same work.
static bool is_from_framework(const void *fatbin) {
    static const char *const folders[] = {"-packages/cupy/", "-packages/jax_", "-packages/nvidia/",
                                          "-packages/warp/"};
    Dl_info object;
    if (!dladdr(fatbin, &object)) return false;
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (strstr(object.dli_fname, folders[i])) return true;
    return false;
}

void card_offer(const void *fatbin) {
    if (choice.code_loaded || is_from_framework(fatbin)) return;
    VEC_PUSH(&choice.offered, fatbin);
    if (may_change()) choice.decided = false;
}

void card_withdraw(const void *fatbin) {
    size_t kept = 0;
    VEC_EACH (each, &choice.offered)
        if (*each != fatbin) choice.offered.items[kept++] = *each;
    choice.offered.count = kept;
}

void card_withdraw_all(void) {
    choice.offered.count = 0;
    if (may_change() && !choice.code_loaded) choice.decided = false;
}

// The first fatbin with any code that a library has offered, or NULL.
static const void *offered_by(const char *library) {
    VEC_EACH (fatbin, &choice.offered) {
        Dl_info object;
        if (!dladdr(*fatbin, &object) || strcmp(basename(object.dli_fname), library) != 0) continue;
        BuildTargets targets = image_targets(*fatbin, IMAGE_SIZE_UNKNOWN);
        bool has_code = targets.count;
        VEC_FREE(&targets);
        if (has_code) return *fatbin;
    }
    return NULL;
}

bool card_settle_for(const char *library) {
    const void *fatbin = offered_by(library);
    card_withdraw_all();
    if (!fatbin) return false;
    BuildTargets targets = image_targets(fatbin, IMAGE_SIZE_UNKNOWN);
    u32 arch = profile_current()->arch;
    if (targets_fit(&targets, arch).has_ptx && may_change())
        arch = card_require(fatbin, IMAGE_SIZE_UNKNOWN);
    bool runs = targets_fit(&targets, arch).ptx_runs;
    VEC_FREE(&targets);
    return runs;
}

u32 card_require(const void *data, size_t size) {
    const Profile *profile = profile_current();
    for (u32 candidate = 0; may_change() && candidate < CANDIDATES; candidate++) {
        if (suits(profile->arch, data, size, true)) break;
        if (!choice.excluded[candidate] && suits(arch_of(candidate), data, size, true))
            take(candidate);
    }
    BuildTargets targets = image_targets(data, size);
    if (targets_fit(&targets, profile->arch).runs) {
        choice.code_loaded = true;
        for (u32 candidate = 0; candidate < CANDIDATES; candidate++)
            choice.excluded[candidate] |= !targets_fit(&targets, arch_of(candidate)).runs;
    }
    VEC_FREE(&targets);
    return profile->arch;
}

u32 card_require_registered(const void *fatbin) {
    if (settings()->driver || !is_from_framework(fatbin))
        return card_require(fatbin, IMAGE_SIZE_UNKNOWN);
    u32 card = profile_current()->arch, older = 0, newer = UINT32_MAX;
    BuildTargets targets = image_targets(fatbin, IMAGE_SIZE_UNKNOWN);
    VEC_EACH (target, &targets) {
        if (target->is_ptx && target->arch <= card) older = MAX(older, target->arch);
        if (target->is_ptx && target->arch > card) newer = MIN(newer, target->arch);
    }
    u32 arch = older ? older : newer != UINT32_MAX ? newer : card;
    // Machine code such as sm_120f would be preferred to compute_120, but only in its own family.
    if (!targets_fit(&targets, arch).ptx_runs && (older || newer != UINT32_MAX))
        arch = arch / 10 * 10 + 10;
    VEC_FREE(&targets);
    return arch;
}

CardId card_suggest(const BuildTargets *targets) {
    for (CardId card = 0; card < CARD_COUNT; card++) {
        TargetFit fit = targets_fit(targets, known_cards[card].arch);
        if (fit.has_ptx ? fit.ptx_runs : fit.runs) return card;
    }
    return CARD_COUNT;
}

bool card_is_binding(const BuildTargets *targets) {
    if (choice.binding) return true;
    // It is also the code's fault if it runs only where the code that is in use does not.
    bool runs_anywhere = false;
    for (u32 candidate = 0; candidate < CANDIDATES; candidate++) {
        if (!targets_fit(targets, arch_of(candidate)).runs) continue;
        if (!choice.excluded[candidate]) return false;
        runs_anywhere = true;
    }
    return runs_anywhere && !choice.revealed;
}
