// Recurses 100,000 deep.
#include "hazard.h"

WORK(at_bottom)

NAMED int descend(int depth) { return depth ? descend(depth - 1) + 1 : (at_bottom(), usleep(50000)); }

int main(void) { CHECK(descend(100000) == 100000); }
