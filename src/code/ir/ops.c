#include "code/ir/ir.h"

const OpInfo op_info[OP_COUNT] = {
#define OP(name, rule, data) {#name, rule, data},
#include "code/ir/ops.def"
#undef OP
};
