// Fills its ring with deep stacks in an atfork handler, since the collector stands still during a fork.
#include "hazard.h"

NAMED int descend(int depth) { return depth ? descend(depth - 1) + 1 : (spin(200), 0); }

static void prepare(void) { descend(2000); }

int main(void) {
    pthread_atfork(prepare, NULL, NULL);
    pid_t child = fork();
    if (child == 0) _exit(0);
    CHECK(status_of(child) == 0);
}
