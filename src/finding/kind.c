#include "finding/kind.h"

#include "base/settings.h"

const KindInfo finding_kinds[FINDING_KIND_COUNT] = {
#define KIND(id, name, check, description) {name, check, description},
#include "finding/kinds.def"
};

const char *const severity_names[] = {"error", "warning", "note"};
const char *const check_names[] = {"memory", "init", "race", "sync", "api", "leak", "numeric"};
