/* Each round loads for 10 ms, launches a 5 ms kernel, logs, and synchronizes.
 * The log hides behind the kernel, unless the argument is `long-log`: then it outlasts it by 4 ms. */
#include <string.h>

#include "rig.h"

enum { ROUNDS = 75 };
static Gpu gpu;

NAMED void load(void) { SPIN(dithered(10 * MS)); }
NAMED Span launch(void) { return RUN(gpu.a, 5 * MS, NULL, 0); }
NAMED void write_log(uint64_t ns) { SPIN(ns); }
NAMED void synchronize(void) { CHECK(cuCtxSynchronize()); }

int main(int argc, char **argv) {
    uint64_t log_ns = argc > 1 && !strcmp(argv[1], "long-log") ? 9 * MS : 3 * MS;
    uint64_t idle = 0, idle_in_load = 0, idle_in_log = 0, waiting = 0, room = 0, loading = 0;
    gpu = open_device(0);
    Span kernel = span(0, warm_up(&gpu)), logged = {0, 0};
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t drained = kernel.to;
        Span loaded = TIMED(load());
        kernel = launch();
        Span gap = span(drained, kernel.from);
        idle += length(gap);
        idle_in_load += overlap(gap, loaded);
        idle_in_log += overlap(gap, logged);
        loading += length(loaded);

        logged = TIMED(write_log(log_ns));
        Span wait = TIMED(synchronize());
        waiting += waited(wait, kernel);
        room += length(span(kernel.to, wait.from));
    }

    /* A metric that should be empty is held to what the other variant gives it. */
    uint64_t busy = ROUNDS * 5 * MS, all_waiting = later(waiting, ROUNDS * 2 * MS), all_room = ROUNDS * 4 * MS;
    expect_time("busy_ns", busy, busy, "device=0");
    expect_time("idle_ns", idle, idle, "device=0");
    expect_exact("gpu_ops", ROUNDS, "function=launch,operation=kernel_a");
    expect_time("gpu_time", busy, busy, "function=launch,operation=kernel_a");
    expect_share("gpu_idle_cause", idle_in_load, idle, "function=load");
    expect_share("gpu_idle_cause", idle_in_log, idle, "function=write_log");
    expect_time("cpu_idle", waiting, all_waiting, "function=synchronize");
    expect_time("cpu_idle_cause", waiting, all_waiting, "function=launch,operation=kernel_a");
    expect_time("gpu_overload_potential", room, all_room, TOTAL);
    expect_share("gpu_overload_potential", room, all_room, "function=write_log");
    expect_share("wall_time", loading, idle + busy, "function=load");
    return exit_status;
}
