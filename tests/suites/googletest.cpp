// `run` is that of cli/fill.cu: more than 32 threads overrun, and a divisor of 0 gets a warning.
#include <gtest/gtest.h>

extern "C" void run(int threads, float divisor);

TEST(Fill, Infinity) { run(32, 0); }
TEST(Fill, Good) { run(32, 1); }
TEST(Fill, Overrun) { run(33, 1); }
TEST(Fill, NoKernel) {}

struct Fixture : testing::Test {
    void TearDown() override { run(33, 1); }
};
TEST_F(Fixture, TearDown) {}

struct Sized : testing::TestWithParam<int> {};
TEST_P(Sized, Fills) { run(GetParam(), 1); }
INSTANTIATE_TEST_SUITE_P(All, Sized, testing::Values(1, 40, 32));

TEST(Ending, Fails) {
    run(32, 1);
    FAIL();
}

TEST(Ending, Skips) { GTEST_SKIP(); }

struct EndingInSetUp : testing::Test {
    void SetUp() override { GTEST_SKIP(); }
};
TEST_F(EndingInSetUp, Skips) {}

TEST(Ending, SkipsAfterWarning) {
    run(32, 0);
    GTEST_SKIP();
}

TEST(Ending, SkipsAfterOverrun) {
    run(33, 1);
    GTEST_SKIP();
}

TEST(Ending, SkipsAfterFailure) {
    ADD_FAILURE();
    GTEST_SKIP();
}

TEST(Ending, SkipsOnce) {
    static int runs;
    if (!runs++) GTEST_SKIP();
}

TEST(Ending, Crashes) {
    run(32, 1);
    abort();
}
