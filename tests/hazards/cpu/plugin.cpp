// Built under several names, so that one can be loaded where another was.
#include "hazard.h"

extern "C" NAMED void NAME(long milliseconds) { spin(milliseconds); }
extern "C" void fail(int value) { throw value; }
extern "C" void *open_sibling() { return dlopen("$ORIGIN/sibling.so", RTLD_NOW); }
extern "C" void *next(const char *name) {
    void *volatile found = dlsym(RTLD_NEXT, name);
    return found;
}
