// `run` is that of cli/fill.cu: more than 32 threads overrun.
#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#else
#define CATCH_CONFIG_MAIN
#include <catch2/catch.hpp>
#endif

extern "C" void run(int threads, float divisor);

TEST_CASE("good") { run(32, 1); }

TEST_CASE("an <overrun> & \"读\"") {
    SECTION("inner") { run(33, 1); }
}

TEST_CASE("good again") { run(32, 1); }
