// Dynamic parallelism. What a grid has queued runs after it, which is an order that a GPU may
// choose.
#pragma once
#include "device/work.h"

// `parent` has just run on `queue`, which then also waits for all of this. Frees the requests.
void nested_run(const Work *parent, Queue *queue, Requests *requests);
