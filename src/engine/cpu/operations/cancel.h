// Cluster launch control: a running cluster takes over the work of one that has not started.
#pragma once
#include "code/ir/ir.h"

void cancel_handlers(Handler *table);
