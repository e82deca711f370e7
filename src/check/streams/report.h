// Reports of races between operations, and between an operation and the host.
#pragma once
#include "check/access/host_access.h"
#include "check/streams/operation.h"

typedef struct Party {
    const Operation *operation;
    const Place *place; // NULL unless it is a launch
    Touch touch;
} Party;

void stream_race_report(const Allocation *allocation, Range bytes, Party earlier, Party later);
// A programmatic dependent launch touched the bytes before it waited for the earlier one.
void stream_race_report_early(const Allocation *allocation, Range bytes, Party earlier,
                              Party later);
void stream_report_escape(const Allocation *allocation, Party escaped, Party node);
void stream_race_report_host(const Allocation *allocation, u64 offset, Party device,
                             const HostAccess *access);
// The host stored to the bytes at some time before the call that is running now.
void stream_race_report_change(const Allocation *allocation, Party device);
