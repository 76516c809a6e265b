// Loads the library that it is given, well after start-up, and runs a script with it.
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    usleep(20000);
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    if (!library) return fprintf(stderr, "%s\n", dlerror()), 1;
    int (*run)(int, char **) = dlsym(library, "Py_BytesMain");
    return run(argc - 2, argv + 2);
}
