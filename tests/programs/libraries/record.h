// For programs that print what a library computes and answers. The argument names a part.
// NAME.h100.txt has each part's output on a card; test_libraries.py compares them.
#pragma once
#include <cuComplex.h>
#include <cuda_runtime_api.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>

using C = cuComplex;
using Z = cuDoubleComplex;

template <class T> struct Parts { using Real = T; };
template <> struct Parts<C> { using Real = float; };
template <> struct Parts<Z> { using Real = double; };

// Device memory that remembers what it held at first.
template <class T> struct Buffer {
    using Real = typename Parts<T>::Real;
    static constexpr size_t PARTS = sizeof(T) / sizeof(Real);
    std::vector<Real> first;
    T *data;

    explicit Buffer(std::vector<Real> values) : first(values) {
        cudaMalloc((void **)&data, first.size() * sizeof(Real));
        restore();
    }
    operator T *() const { return data; }
    void restore() const {
        cudaMemcpy(data, first.data(), first.size() * sizeof(Real), cudaMemcpyHostToDevice);
    }
    std::vector<Real> now() const {
        std::vector<Real> values(first.size());
        cudaMemcpy(values.data(), data, values.size() * sizeof(Real), cudaMemcpyDeviceToHost);
        return values;
    }
    void show() const {
        for (Real value : now()) printf(" %.6g", (double)value);
    }
};

template <class T> Buffer<T> given(std::vector<typename Parts<T>::Real> values) {
    return Buffer<T>(values);
}

// Quarters from -1.5 to 1.5. With a leading dimension, the diagonal is real and dominant.
template <class T> Buffer<T> numbers(size_t count, unsigned seed = 0, size_t step = 0) {
    std::vector<typename Parts<T>::Real> values;
    const size_t parts = Buffer<T>::PARTS;
    for (size_t i = 0; i < count * parts; i++) {
        seed = seed * 1664525 + 1013904223;
        float value = ((int)((seed >> 16) % 13) - 6) / 4.0f;
        if (step && i / parts % (step + 1) == 0) value = i % parts ? 0 : 7 + i / parts / step;
        values.push_back((typename Parts<T>::Real)value);
    }
    return Buffer<T>(values);
}

template <class T> Buffer<T> sevens(size_t count) {
    using Real = typename Parts<T>::Real;
    return Buffer<T>(std::vector<Real>(count * Buffer<T>::PARTS, (Real)7.0f));
}

// The array of pointers to a batch that lies in one buffer.
template <class T> T **members(const Buffer<T> &all, int count) {
    std::vector<uintptr_t> pointers;
    for (int i = 0; i < count; i++)
        pointers.push_back((uintptr_t)(all.data + i * (all.first.size() / all.PARTS / count)));
    return (T **)given<uintptr_t>(pointers).data;
}

inline void *scratch(size_t bytes) {
    void *data;
    cudaMalloc(&data, bytes);
    return data;
}

// For vectors whose signs or phases the library may choose.
template <class T> struct Magnitudes {
    const Buffer<T> &buffer;
    void restore() const { buffer.restore(); }
    void show() const {
        auto values = buffer.now();
        for (size_t i = 0; i < values.size(); i += buffer.PARTS)
            printf(" %.6g", hypot(values[i], buffer.PARTS == 2 ? values[i + 1] : 0));
    }
};
template <class T> Magnitudes<T> magnitudes(const Buffer<T> &buffer) { return {buffer}; }

// For a buffer that is to be restored, whatever the call left in it.
template <class T> struct Spoiled {
    const Buffer<T> &buffer;
    void restore() const { buffer.restore(); }
    void show() const {}
};
template <class T> Spoiled<T> spoiled(const Buffer<T> &buffer) { return {buffer}; }

template <class... Outputs>
void outcome(bool restore, const char *call, int status, const Outputs &...outputs) {
    printf("%s = %d\n", call, status);
    cudaDeviceSynchronize();
    ((printf("   "), outputs.show(), puts("")), ...);
    if (restore) (outputs.restore(), ...);
    cudaGetLastError();
}

// Prints a call's status and outputs. RUN then puts back what they held, and STEP does not.
#define RUN(call, ...) outcome(true, #call, call, ##__VA_ARGS__)
#define STEP(call, ...) outcome(false, #call, call, ##__VA_ARGS__)
#define VALUE(value) printf("(%s) %.6g\n", #value, (double)(value))
// A figure that is the library's own choice, such as a workspace's size. It is not compared.
#define CHOICE(value) printf("~ %s %.6g\n", #value, (double)(value))

inline cudaStream_t new_stream() {
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    return stream;
}

template <class Call> int captured(cudaStream_t stream, Call call) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    int status = call();
    if (cudaStreamEndCapture(stream, &graph) || status) return -1;
    cudaGraphInstantiate(&executable, graph, 0);
    return cudaGraphLaunch(executable, stream);
}

// Captures a call and launches the graph. The status is -1 if it cannot be captured.
#define CAPTURE(stream, call, ...)                                                                 \
    outcome(true, "captured " #call, captured(stream, [&] { return (int)call; }), ##__VA_ARGS__)

struct Part {
    const char *name;
    void (*run)();
    static inline std::vector<Part *> all;
    Part(const char *name, void (*run)()) : name(name), run(run) { all.push_back(this); }
};

#define PART(name)                                                                                 \
    static void part_##name();                                                                     \
    static Part entry_##name(#name, part_##name);                                                  \
    static void part_##name()

int main(int argc, char **argv) {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    for (Part *part : Part::all)
        if (argc == 1)
            puts(part->name);
        else if (!strcmp(argv[1], part->name))
            part->run();
}
