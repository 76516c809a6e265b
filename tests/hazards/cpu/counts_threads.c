// Counts its threads after a fork as CPython does from 3.12, which warns if there is more than one.
#include "hazard.h"

// Marks this as the interpreter.
void PyOS_BeforeFork(void) {}

WORK(afterwards)

static int threads(void) {
    char text[160] = "";
    FILE *file = fopen64("/proc/self/stat", "r");
    CHECK(fread(text, 1, sizeof text - 1, file) > 0 && fclose(file) == 0);
    char *field = strtok(text, " ");
    for (int i = 0; i < 19; i++) field = strtok(NULL, " ");
    return atoi(field);
}

int main(void) {
    for (int i = 0; i < 20; i++) {
        pid_t child = fork();
        CHECK(threads() == 1);
        if (child == 0) _exit(0);
        CHECK(status_of(child) == 0);
    }
    afterwards();
}
