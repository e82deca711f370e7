// The engine that runs kernels on the host's cores.
#pragma once
#include "engine/engine.h"

const Engine *cpu_engine(void);
