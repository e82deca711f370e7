// cuDNN's handles. JAX makes one whether or not the program has any use for cuDNN. Each call that
// would compute something is refused.
#include "cuda/common/api.h"

typedef enum DnnStatus { DNN_SUCCESS, DNN_BAD_PARAMETER = 2000 } DnnStatus;

typedef struct Dnn {
    Handle handle;
    Stream *stream;
} Dnn;

#define DNN_CALL(name, parameters, work)                                                           \
    EXPORT DnnStatus name parameters {                                                             \
        CALL_SCOPE(call_begin(#name, CALL_DEVICE));                                                \
        return call_begun || (work) ? DNN_BAD_PARAMETER : DNN_SUCCESS;                             \
    }

static Status create(Dnn **dnn) { GIVE(dnn, handle_new(HANDLE_DNN, sizeof **dnn)); }

static Status destroy(Dnn *dnn) {
    TRY(handle_check(dnn, HANDLE_DNN));
    handle_destroy(dnn);
    return STATUS_OK;
}

static Status set_stream(Dnn *dnn, Stream *stream) {
    TRY(handle_check(dnn, HANDLE_DNN));
    dnn->stream = stream;
    return STATUS_OK;
}

static Status get_stream(const Dnn *dnn, Stream **stream) {
    TRY(handle_check(dnn, HANDLE_DNN));
    GIVE(stream, dnn->stream);
}

DNN_CALL(cudnnCreate, (Dnn * *dnn), create(dnn))
DNN_CALL(cudnnDestroy, (Dnn * dnn), destroy(dnn))
DNN_CALL(cudnnSetStream, (Dnn * dnn, Stream *stream), set_stream(dnn, stream))
DNN_CALL(cudnnGetStream, (const Dnn *dnn, Stream **stream), get_stream(dnn, stream))
