// Starts `argv[2] argv[3]` with an empty environment, through the call that argv[1] names.
#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <spawn.h>
#include <string>
#include <sys/wait.h>
#include <unistd.h>

int main(int, char **argv) {
    std::string call = argv[1], line = std::string("'") + argv[2] + "' " + argv[3];
    char *program = argv[2], **words = argv + 2, *none[] = {nullptr};
    cudaDeviceSynchronize();
    clearenv();
    if (call == "system") return system(line.c_str());
    if (call == "popen") return pclose(popen(line.c_str(), "r"));
    pid_t child = 0;
    if (call == "posix_spawn") posix_spawn(&child, program, nullptr, nullptr, words, none);
    if (call == "posix_spawnp") posix_spawnp(&child, program, nullptr, nullptr, words, none);
    if (call == "vfork" && !(child = vfork())) _exit(execve(program, words, nullptr));
    if (child) return waitpid(child, nullptr, 0) != child;
    if (call == "execv") execv(program, words);
    if (call == "execvp") execvp(program, words);
    if (call == "execvpe") execvpe(program, words, none);
    if (call == "execl") execl(program, program, argv[3], nullptr);
    if (call == "execlp") execlp(program, program, argv[3], nullptr);
    if (call == "execle") execle(program, program, argv[3], nullptr, none);
    if (call == "fexecve") fexecve(open(program, O_RDONLY), words, none);
    return 1;
}
