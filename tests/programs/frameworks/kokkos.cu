// nvcc: --extended-lambda
#include "include/Kokkos_StandIn.hpp"
#include "scenario.h"

using Kokkos::View;

void shift(bool fixed, int by) {
    View<double> x("x", 32), y("result", 32);
    // expect before_start, past_end: out-of-bounds "allocated here"
    Kokkos::parallel_for("shift", 32, [=] __device__(int i) { y(i) = x(fixed ? i : i + by); });
}

// says: the kernel "shift" reads x(-1), before the start of the View "x" with its 32 elements
BUG(before_start) { shift(fixed, -1); }

// says: reads x(32), past the end of the View "x" with its 32 elements
BUG(past_end) { shift(fixed, 1); }

void count(bool fixed) {
    View<int> y("result", 32);
    Kokkos::tell("kokkosp_push_profile_region", "step");
    // expect race: race "Kokkos::atomic_fetch_add"
    Kokkos::parallel_for("count", 32, [=] __device__(int i) { y(fixed ? i : 3) += 1; });
}

// says: element 3 of the View "result"
// says: in the range "step"
BUG(race) { count(fixed); }

void copy(bool fixed) {
    View<int> y("mine", 64);
    // expect users_memory_in_its_lines: race
    auto functor = [=] __device__(int i) { copy_element(y, i, fixed ? i + 32 : i + 1); };
    Kokkos::parallel_for("copy", 32, functor);
}

BUG(users_memory_in_its_lines) { copy(fixed); }

void test_values(bool fixed) {
    View<int> x("x", 96, fixed), y("y", 32);
    Kokkos::parallel_for("test", 32, [=] __device__(int i) {
        if (x(i)) y(i) = 1; // expect unwritten: uninitialized "x(0)"
    });
}

// never says: first 128
BUG(unwritten) { test_values(fixed); }

void insert() {
    Kokkos::UnorderedMap map;
    Kokkos::parallel_for("insert", 64, [=] __device__(int) { map.insert(); });
}

// says: on faults wholly inside Kokkos, which --check-frameworks shows
// never says: note[race]
OK(its_own_races) { insert(); }
