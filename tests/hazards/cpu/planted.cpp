// Spends most of its time in an inlined function, less in a template, and some asleep.
#include <ctime>
#include <unistd.h>

namespace model {
template <typename T> struct Layer {
    __attribute__((noipa)) void forward(T ticks) {
        for (std::clock_t end = std::clock() + ticks; std::clock() < end;)
            for (volatile int i = 0; i < 100000; i = i + 1) {}
    }
};

inline __attribute__((always_inline)) void decode() {
    for (volatile int i = 0; i < 100000; i = i + 1) {}
}

__attribute__((noipa)) void load() {
    for (std::clock_t end = std::clock() + CLOCKS_PER_SEC * 3 / 10; std::clock() < end;) decode();
}

__attribute__((noipa)) void rest() { usleep(300000); }
}  // namespace model

int main() {
    model::load();
    model::Layer<long>().forward(CLOCKS_PER_SEC / 10);
    model::rest();
}
