#include "cuda/libraries/cufft/transform.h"
#include "cuda/libraries/cufft/fourier.h"

static i64 count_of(const i64 sizes[FFT_AXES]) { return sizes[0] * sizes[1] * sizes[2] * sizes[3]; }

static u64 span_of(const FftSide *side) {
    u64 last = 0;
    for (int axis = 0; axis < FFT_AXES; axis++) last += (side->sizes[axis] - 1) * side->steps[axis];
    return (last + 1) * element_bytes(side->type);
}

// The same elements in as few rows as can be.
static FftSide with_long_rows(FftSide side) {
    for (int axis = FFT_LAST - 1; axis >= 0; axis--) {
        if (side.sizes[axis] > 1 && side.steps[axis] != side.sizes[FFT_LAST] * side.steps[FFT_LAST])
            break;
        side.sizes[FFT_LAST] *= side.sizes[axis];
        side.sizes[axis] = 1;
    }
    return side;
}

// Only the elements of the layout are touched, not the gaps between them.
static void move(const FftSide *whole, TaskRun *run, double complex *values, Touch touch) {
    FftSide side = with_long_rows(*whole);
    i64 length = side.sizes[FFT_LAST], step = side.steps[FFT_LAST], size = element_bytes(side.type);
    for (i64 row = 0; row < count_of(side.sizes) / length; row++, values += length) {
        Pitched where = {side.address, step * size, 0};
        for (i64 axis = FFT_LAST - 1, rest = row; axis >= 0; rest /= side.sizes[axis--])
            where.address += rest % side.sizes[axis] * side.steps[axis] * size;
        u8 *bytes = task_touch(run, side.name, where, step == 1 ? length * size : size,
                               step == 1 ? 1 : length, touch);
        if (!bytes) return;
        i64 at_once = step == 1 && element_is_complex(side.type) ? length : 1;
        for (i64 i = 0; i < length; i += at_once) {
            if (touch == TOUCH_READ)
                elements_read(side.type, bytes + i * step * size, at_once, (double *)(values + i));
            else
                elements_write(side.type, (double *)(values + i), at_once, bytes + i * step * size);
        }
    }
}

void fft_transform_axis(double complex *values, const i64 sizes[FFT_AXES], int axis, int sign) {
    FourierAxis view = {1, sizes[axis], 1};
    for (int other = 0; other < FFT_AXES; other++)
        if (other != axis) *(other < axis ? &view.outer : &view.inner) *= sizes[other];
    fourier_transform(values, view, sign);
}

// Drops the second half of each row, or restores it: a real sequence has a Hermitian spectrum.
static double complex *resized(TaskRun *run, double complex *values, const FftTask *t) {
    i64 from = t->in.sizes[FFT_LAST], to = t->out.sizes[FFT_LAST];
    if (from == to) return values;
    double complex *result = task_scratch(run, count_of(t->out.sizes), sizeof *result);
    for (i64 row = 0; row < count_of(t->out.sizes) / to; row++, values += from)
        for (i64 i = 0; i < to; i++)
            result[row * to + i] = i < from ? values[i] : conj(values[to - i]);
    return result;
}

void fft_run(const void *task, TaskRun *run) {
    const FftTask *t = task;
    const FftSide *in = &t->in, *out = &t->out;
    if (!task_reaches(run, in->name, in->address, span_of(in), TOUCH_READ) ||
        !task_reaches(run, out->name, out->address, span_of(out), TOUCH_WRITE))
        return;
    bool to_real = !element_is_complex(out->type);
    double complex *values = task_scratch(run, count_of(in->sizes), sizeof *values);
    move(in, run, values, TOUCH_READ);
    if (run->failed) return;
    for (int axis = 1; axis < FFT_LAST; axis++)
        fft_transform_axis(values, in->sizes, axis, t->sign);
    // cuFFT uses the input of such a transform as its workspace.
    if (to_real) move(in, run, values, TOUCH_WRITE);
    if (!to_real) fft_transform_axis(values, in->sizes, FFT_LAST, t->sign);
    values = resized(run, values, t);
    if (to_real) fft_transform_axis(values, out->sizes, FFT_LAST, t->sign);
    move(out, run, values, TOUCH_WRITE);
}
