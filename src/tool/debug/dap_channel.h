// The Debug Adapter Protocol's messages on standard input and output. While the channel is open,
// whatever else is written to the standard streams reaches the editor as output events.
#pragma once
#include "base/vec.h"

#include <jansson.h>

typedef struct DapChannel {
    int input, output, error; // the real standard streams
    int captured[2];          // files in the place of the last two
    off_t forwarded[2];
    VEC(char) received;
    i64 sequence;
    bool is_closed;
    Error fault; // why, if the editor broke the protocol; else empty
} DapChannel;

bool channel_open(DapChannel *channel, Error *error);
void channel_close(DapChannel *channel);

json_t *channel_receive(DapChannel *channel,
                        int milliseconds); // NULL if no request comes in that time
// These take over the body, which may be NULL.
void channel_respond(DapChannel *channel, const json_t *request, json_t *body);
void channel_refuse(DapChannel *channel, const json_t *request, const char *why);
void channel_event(DapChannel *channel, const char *name, json_t *body);
void channel_say(DapChannel *channel, const char *text); // a line in the debug console

json_t *dap_text(const char *text);                            // of any bytes
const char *dap_string(const json_t *object, const char *key); // NULL if it is absent or no string
i64 dap_number(const json_t *object, const char *key);         // likewise 0
