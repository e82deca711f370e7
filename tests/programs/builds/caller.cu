// Calls run() in the library that -DOPEN names, or in one that it is linked with.
#include <dlfcn.h>

extern "C" int run(int threads);

int main(int argc, char **) {
#ifdef OPEN
    auto run = (int (*)(int))dlsym(dlopen(OPEN, RTLD_NOW), "run");
#endif
    return run(argc > 1 ? 16 : 17);
}
