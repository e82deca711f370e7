// Drawings of a finding's facts, as inline SVG for the HTML report.
#pragma once
#include "finding/record.h"

#include <stdio.h>

void pictures_write(FILE *out, const Record *finding); // those that its facts allow
