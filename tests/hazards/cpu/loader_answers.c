// Asks the loader questions whose answers depend on who asks, and reuses a library's addresses.
#include "hazard.h"

static void *run(const char *path, const char *name) {
    void *plugin = dlopen(path, RTLD_NOW);
    CHECK(plugin);
    void (*function)(long) = dlsym(plugin, name);
    // A library is unnamed until the collector's next round.
    usleep(50000);
    function(100);
    CHECK(dlclose(plugin) == 0);
    return function;
}

NAMED void *run_first(void) { return run("./first.so", "first"); }
NAMED void *run_other(void) { return run("./other.so", "other"); }

static void *unload_while_cancelled(void *library) {
    pthread_cancel(pthread_self());
    dlclose(library);
    return NULL;
}

int main(void) {
    CHECK(dlerror() == NULL);
    void *plugin = dlopen("./plugins/opener.so", RTLD_NOW);
    CHECK(plugin && ((void *(*)(void))dlsym(plugin, "open_sibling"))());
    void *(*next)(const char *) = dlsym(plugin, "next");
    CHECK(next("getpid") == dlsym(RTLD_DEFAULT, "getpid") && dlerror() == NULL);
    CHECK(next("fail") == NULL && strstr(dlerror(), "fail") && dlerror() == NULL);

    CHECK(dlopen("./missing.so", RTLD_NOW) == NULL);
    pid_t child = fork();
    if (child == 0) _exit(0);
    CHECK(status_of(child) == 0);
    const char *error = dlerror();
    CHECK(error && strstr(error, "missing.so"));

    void *first = dlopen("./first.so", RTLD_NOW), *other = dlopen("./other.so", RTLD_NOW);
    CHECK(join(start(unload_while_cancelled, first)) == NULL && dlclose(other) == 0);
    run_first();
    run_other();
}
