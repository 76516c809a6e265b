// Looks for CUDA by weak symbols and by name. It is also built as a library.
#include "hazard.h"

extern int cuLaunchKernel() __attribute__((weak));
extern int cudaMemcpy() __attribute__((weak));
extern int cuptiSubscribe() __attribute__((weak));

static void *volatile in_data = cuLaunchKernel;

__attribute__((constructor)) static void probe(void) {
    dprintf(1, "weak %d%d%d%d", !!cuLaunchKernel, !!cudaMemcpy, !!cuptiSubscribe, !!in_data);
    const char *names[] = {"cuLaunchKernel", "cudaMemcpy", "cuptiSubscribe"};
    for (int i = 0; i < 3; i++) {
        void *found = dlsym(RTLD_DEFAULT, names[i]);
        CHECK(!found == !!dlerror());
        dprintf(1, " %d%d", !!found, !!dlsym(RTLD_NEXT, names[i]));
    }
    say("");
}

int main(int argc, char **argv) { CHECK(dlopen(argv[1], RTLD_NOW)); }
