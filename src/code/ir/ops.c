#include "code/ir/ir.h"

// The short names that ops.def uses.
enum {
    PURE = TRAIT_PURE,
    COMPARES = TRAIT_COMPARES,
    BRANCHES = TRAIT_BRANCHES,
    LEAVES = TRAIT_LEAVES,
    STORES = TRAIT_STORES,
};

const OpInfo op_info[OP_COUNT] = {
#define OP(name, family, rule, data, traits) {#name, FAMILY_##family, RULE_##rule, data, traits},
#include "code/ir/ops.def"
};
