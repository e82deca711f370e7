// How 2^x is approximated, for the handlers and for machine code alike.
#pragma once

// Adding this rounds a number below 2^22 to a whole one, and leaves that in the low bits.
#define ROUNDER 0x1.8p23F
#define LN2 0.6931471805599453

// Of the polynomial for a fraction from -1/2 to 1/2, from the highest power.
#define EXP2_COEFFICIENTS                                                                          \
    1.5252734e-5F, 1.5403530e-4F, 1.3333558e-3F, 9.6181291e-3F, 5.5504109e-2F, 0.24022651F,        \
        (float)LN2, 1
