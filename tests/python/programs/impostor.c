// Exports just what tells one kind of interpreter from another.
#include <unistd.h>

int Py_IsInitialized(void) { return 1; }

#ifdef VERSION
const unsigned long Py_Version = VERSION;
#endif
#ifdef FREE_THREADED
void _Py_DecRefShared(void) {}
#endif

int main(void) { return usleep(100000); }
