// Many scenarios in one program, run as PROGRAM NAME [fixed]. See docs/testing.md.
#pragma once
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

struct Scenario {
    const char *name;
    void (*run)(bool fixed);
    Scenario *next;
    static inline Scenario *list;

    Scenario(const char *name, void (*run)(bool)) : name(name), run(run), next(list) {
        list = this;
    }
};

// A correct program: it must be silent and exit with 0.
#define OK(name)                                                                                   \
    static void scenario_##name(bool);                                                             \
    static Scenario entry_##name(#name, scenario_##name);                                          \
    static void scenario_##name([[maybe_unused]] bool fixed)

// It must give the expected findings, and be silent when `fixed` is true.
#define BUG(name) OK(name)

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            printf("%s:%d: CHECK failed: %s\n", __FILE__, __LINE__, #condition);                   \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

inline std::vector<std::pair<void *, size_t>> scenario_buffers;

// With PRINT_BUFFERS set, so that the results of two builds can be compared.
inline void print_buffers() {
    for (auto [device, size] : scenario_buffers) {
        std::vector<unsigned char> bytes(size);
        cudaMemcpy(bytes.data(), device, size, cudaMemcpyDeviceToHost);
        for (unsigned char byte : bytes) printf("%02x", byte);
        puts("");
    }
}

template <class T = int> T *unwritten(size_t count) {
    T *device;
    CHECK(cudaMalloc(&device, count * sizeof(T)) == cudaSuccess);
    if (getenv("PRINT_BUFFERS")) scenario_buffers.push_back({device, count * sizeof(T)});
    return device;
}

template <class T> T *uploaded(const std::vector<T> &values) {
    T *device = unwritten<T>(values.size());
    cudaMemcpy(device, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
    return device;
}

template <class T = int> T *filled(size_t count, T value = T()) {
    return uploaded(std::vector<T>(count, value));
}

template <class T = int> T *counting(size_t count) {
    std::vector<T> values(count);
    for (size_t i = 0; i < count; i++) values[i] = T(i);
    return uploaded(values);
}

template <class T> std::vector<T> downloaded(const T *device, size_t count) {
    std::vector<T> values(count);
    cudaMemcpy(values.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost);
    return values;
}

template <class T> T first(const T *device) { return downloaded(device, 1)[0]; }

int main(int argc, char **argv) {
    for (Scenario *scenario = Scenario::list; scenario && argc > 1; scenario = scenario->next) {
        if (strcmp(scenario->name, argv[1]) != 0) continue;
        scenario->run(argc > 2 && strcmp(argv[2], "fixed") == 0);
        print_buffers();
        return 0;
    }
    for (Scenario *scenario = Scenario::list; scenario; scenario = scenario->next)
        puts(scenario->name);
    return 2;
}
