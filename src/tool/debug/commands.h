// The subjects of `info` that lie in other files than their table.
#pragma once
#include "tool/debug/console.h"

CommandHandler info_breakpoints, info_locals, info_arguments, info_shared;
