#include "finding/kind.h"

#include "base/settings.h"
#include "base/text.h"

const KindInfo finding_kinds[FINDING_KIND_COUNT] = {
#define KIND(id, name, check, description) {name, check, description},
#include "finding/kinds.def"
};

const char *const severity_names[] = {"error", "warning", "note"};
const char *const check_names[] = {"memory", "init", "race", "sync", "api", "leak", "numeric"};

FindingKind kind_named(const char *name) {
    FindingKind kind = 0;
    while (kind < FINDING_KIND_COUNT && !same_text(finding_kinds[kind].name, name)) kind++;
    return kind;
}
