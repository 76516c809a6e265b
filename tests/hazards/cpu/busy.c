// Works and prints, for tests that vary how it is built or run.
#include "hazard.h"

WORK(busy)

int main(void) {
    busy();
    say("done");
}
