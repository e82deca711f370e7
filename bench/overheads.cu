// Prints the time of an empty launch, in microseconds. With an argument it only starts and ends.
#include "bench.h"

int main(int argc, char **) {
    const int launches = argc > 1 ? 0 : 100000;
    double seconds = device_seconds([&] {
        for (int i = 0; i < launches; i++) warm_up<<<1, 1>>>();
    });
    if (launches) printf("%.2f\n", seconds / launches * 1e6);
}
