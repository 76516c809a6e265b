/* A library that storm.c loads, launches through, and unloads. */
#include "../../include/gpu.h"

void launch_in_plugin(CUfunction kernel, CUstream stream) { LAUNCH(kernel, 1000, stream); }
