// Under --coverage, makes all of the program's device code known, whether or not it ever runs.
#pragma once
#include "code/image/image.h"

// A fatbin that nvcc has registered. It is read later, when the card has been chosen.
void coverage_expect(const void *fatbin);
void coverage_list_expected(void); // before any of them is unmapped
void coverage_list_image(const Image *image);
