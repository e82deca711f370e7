// How the console shows places and stops.
#pragma once
#include "tool/debug/console.h"

void show_stop(Console *console, Stop stop);
void show_position(Console *console, bool in_full);      // of the focus, and then the displays
void show_call(Console *console, const Viewpoint *view); // "scale (n=3) at pi.cu:12"
void show_line(Console *console, const Viewpoint *view);
bool show_source_line(Console *console, const char *file, u32 line); // false if there is none
void show_display(Console *console, const Viewpoint *view, size_t index);
char *frame_place_text(const StackFrame *frame); // "pi.cu:12", or "PTX line 40"
