// The same regions in OpenMP and in OpenACC. The argument plants a fault; tests find its line by
// its comment.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 200 };

static void scale(float *x, float *y, int races, int count) {
#ifdef _OPENACC
#pragma acc parallel loop num_gangs(3) copyin(x [0:N]) copy(y [0:N])
#else
#pragma omp target teams distribute parallel for num_teams(3) map(to : x [0:N]) map(y [0:N])
#endif
    for (int i = 0; i < N; i++) {
        float added = 2 * x[i + count - N]; // overrun
        y[races ? i % 8 : i] += added;      // race
    }
}

static double sum(float *y) {
    double total = 0;
#ifdef _OPENACC
#pragma acc parallel loop num_gangs(2) reduction(+ : total) copyin(y [0:N])
#else
#pragma omp target teams distribute parallel for simd num_teams(2) reduction(+ : total) map(to : y[0 : N])
#endif
    for (int i = 0; i < N; i++) total += y[i];
    return total;
}

static void shift(float *y, int by) {
#ifdef _OPENACC
#pragma acc parallel loop vector num_gangs(1) copy(y [0:N])
#else
#pragma omp target simd map(y [0:N])
#endif
    for (int i = 0; i < 32; i++) y[i] = y[i + by] + 1; // lanes
}

static int count_in_turn(void) {
    int count = 0;
#ifdef _OPENACC
#pragma acc parallel loop num_gangs(2) copy(count)
    for (int i = 0; i < 16; i++) {
#pragma acc atomic
        count++;
    }
#else
#pragma omp target parallel for schedule(dynamic) map(count)
    for (int i = 0; i < 16; i++) {
#pragma omp critical
        count++;
    }
#endif
    return count;
}

int main(int count, char **argv) {
    if (count < 2) return 1;
    float *x = malloc(N * sizeof *x), *y = malloc(N * sizeof *y);
    for (int i = 0; i < N; i++) x[i] = i, y[i] = 1;
    scale(x, y, !strcmp(argv[1], "race"), strcmp(argv[1], "overrun") ? N : N + 1);
#ifdef _OPENACC
#pragma acc data copy(y [0:N]) copyin(x [0:N])
#else
#pragma omp target data map(y [0:N]) map(to : x [0:N])
#endif
    shift(y, strcmp(argv[1], "lanes") ? 32 : 1);
    printf("%g %d\n", sum(y), count_in_turn());
}
