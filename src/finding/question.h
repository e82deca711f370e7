// Only the launcher reads debug information, so only it knows the size and the type of a host
// variable. A question is a finding with facts that say where the variable is. The launcher
// rewrites it if the variable shows a fault; if not, a note is dropped and an error stays as it is.
#pragma once
#include "finding/stack.h"

// Where an address lies in the program's variables.
typedef struct VariableSite {
    u64 address;
    HostFrame frame; // the call in the function that owns it; for a static one, the address itself
    // For one on the stack, else 0: that function's registers, and where its return address is.
    u64 stack_pointer, frame_pointer, return_slot;
} VariableSite;

// False unless it is in a module's data or in a frame of the calling thread. It takes microseconds.
bool variable_site_find(u64 address, VariableSite *site);

// Like finding_send. The finding has the fact "access_size": the bytes that are used there.
void question_send(Finding *finding, const VariableSite *site, u64 key);

// The names of a question's facts, none of which reaches a report.
#define QUESTION_PREFIX "?"
#define QUESTION_MODULE "?module"
#define QUESTION_ADDRESS "?address"
// The variable's distance from each base that debug information may use.
#define QUESTION_FROM_CALL_FRAME "?cfa"
#define QUESTION_FROM_STACK_POINTER "?sp"
#define QUESTION_FROM_FRAME_POINTER "?fp"
// For a kernel's argument: a ParameterClass.
#define QUESTION_PARAMETER "?parameter"
// A question of another kind, which the source answers: is this copy's size a count of elements
// that have so many bytes?
#define QUESTION_ELEMENT_SIZE "?element_size"

typedef enum ParameterClass {
    PARAMETER_LIST,   // not one argument, but the array of pointers to them
    PARAMETER_BYTES,  // a struct
    PARAMETER_SCALAR, // the code does not say of which kind
    PARAMETER_INTEGER,
    PARAMETER_FLOAT,
} ParameterClass;
