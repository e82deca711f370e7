// The engine that runs kernels on the host's cores.
#pragma once
#include "device/engine.h"

const Engine *cpu_engine(void);
