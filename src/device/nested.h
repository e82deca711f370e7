// Dynamic parallelism. What a grid queues runs when the grid ends or waits, which is an order that
// a GPU may choose. The grid's footprint is cut at each request, so that what it touches after one
// is held against that work.
#pragma once
#include "device/work.h"

// The streams, events and unfinished work of one grid.
typedef struct Family Family;

Family *family_new(const Work *parent, const Queue *ticket);
void family_take(Family *family, const Request *request, Launch *parent); // renews its footprint
// Issues and runs the requests. Tail launches wait until the parent and all the others have ended.
Progress family_advance(Family *family, bool parent_has_ended);
void family_give_up(Family *family, Standstill why);
void family_end(Family *family, Queue *ticket); // the ticket takes in all of its work
