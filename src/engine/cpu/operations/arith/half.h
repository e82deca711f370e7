// f16 and bf16 numbers. Narrowing rounds to nearest even, and turns any NaN into 0x7fff.
#pragma once
#include "base/base.h"

float half_to_float(u16 bits);
u16 half_from_double(double value);
float bfloat_to_float(u16 bits);
u16 bfloat_from_double(double value);
