// Three threads that always want a core.
#include "hazard.h"

NAMED void *contend(void *unused) { return spin(150), NULL; }

int main(void) {
    pthread_t threads[] = {start(contend, NULL), start(contend, NULL), start(contend, NULL)};
    for (int i = 0; i < 3; i++) join(threads[i]);
}
