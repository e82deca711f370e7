#include "check/observer.h"

// Each gives its observer, or NULL if the settings turn it off.
#define OBSERVERS(X) X(cost_observer) X(touched_observer) X(extern_arrays_observer)

#define DECLARE(name) const Observer *name(void);
OBSERVERS(DECLARE)

Observers observers_in_use(void) {
#define ASK(name) name(),
    const Observer *asked[] = {OBSERVERS(ASK)};
    _Static_assert(COUNT_OF(asked) <= MOST_OBSERVERS, "there must be room for all");
    Observers in_use = {0};
    for (u32 i = 0; i < COUNT_OF(asked); i++)
        if (asked[i]) in_use.all[in_use.count++] = asked[i];
    return in_use;
}

bool observers_want(const Observers *observers, const Site *site, Touch touch) {
    for (u32 i = 0; i < observers->count; i++)
        if (observers->all[i]->wants(site, touch)) return true;
    return false;
}
