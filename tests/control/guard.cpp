// The scope guard closes its region when an exception leaves it.
#include <ctime>
#include <stdexcept>

#include "../../include/whyidle.h"

static inline __attribute__((always_inline)) void spin() {
    for (std::clock_t end = std::clock() + CLOCKS_PER_SEC / 20; std::clock() < end;) continue;
}

extern "C" __attribute__((noipa)) void in_a() { spin(); }
extern "C" __attribute__((noipa)) void in_b() { spin(); }
extern "C" __attribute__((noipa)) void in_c() { spin(); }

int main() {
    in_a();
    try {
        whyidle::Capture capture;
        in_b();
        throw std::runtime_error("out");
    } catch (const std::runtime_error &) {
        in_c();
    }
    return dlerror() != nullptr;
}
