// Which multiplications NVIDIA's assembler fuses into the additions that use them. A fused pair
// rounds once, so results depend on it.
#pragma once
#include "code/ir/lower.h"

// The factors of a fused multiplication, which it keeps for its additions.
typedef struct Factors {
    bool named; // the lowering has given them registers
    Value values[2];
} Factors;

// An instruction's part in a fusion.
typedef struct Fusion {
    Factors *factors; // NULL if it has none
    u8 operand;       // of an addition: 1 or 2, whichever is the product
    bool negated;     // that operand is the product's negative
} Fusion;

// One for each instruction of the function; NULL if nothing may fuse in it.
Fusion *find_fusions(Lower *lower);
Fusion lower_fusion(const Lower *lower); // of the instruction that is being lowered
