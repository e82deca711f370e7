// Answers the questions of a checked process; see finding/question.h.
#pragma once
#include "finding/record.h"

// False if the record was only a question, and all is well. Any other record is left as it is. Call
// it before the locations are resolved.
bool answer_question(Record *record);
