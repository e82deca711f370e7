#include "device/engine.h"

#define PATIENCE_SECONDS 5.0

LaunchResult engine_run(const Engine *engine, const Launch *launch) {
    void *running = engine->start(launch);
    double since = 0;
    for (bool moved = false; engine->advance(running, &moved) == LAUNCH_DOZING; moved = false) {
        if (moved) since = seconds_now();
        if (seconds_now() - since > PATIENCE_SECONDS) break;
    }
    return engine->finish(running);
}
