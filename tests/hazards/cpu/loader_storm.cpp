// Threads load, throw and unload while another forks.
#include "hazard.h"

static void *churn(void *path) {
    while (cpu_microseconds() < 200000) {
        void *plugin = dlopen((char *)path, RTLD_NOW);
        CHECK(plugin);
        try {
            ((void (*)(int))dlsym(plugin, "fail"))(7);
            CHECK(false);
        } catch (int value) {
            CHECK(value == 7);
        }
        CHECK(dlclose(plugin) == 0);
    }
    return nullptr;
}

int main() {
    char first[] = "./first.so", second[] = "./second.so";
    pthread_t threads[] = {start(churn, first), start(churn, second), start(churn, first), start(churn, second)};
    for (int i = 0; i < 30; i++) {
        pid_t child = fork();
        if (child == 0) spin(5), _exit(0);
        CHECK(status_of(child) == 0);
    }
    for (pthread_t thread : threads) join(thread);
}
