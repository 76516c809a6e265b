// Works, then ends in the way that its argument names.
#include "hazard.h"

WORK(before) WORK(in_survivor)

static void *survive(void *main_thread) {
    join((pthread_t)main_thread);
    in_survivor();
    return NULL;
}

static void *exit_with_3(void *unused) { exit(3); }
static void *sleep_for_ever(void *unused) { return pause(), NULL; }
static void say_goodbye(void) { say("goodbye"); }

int main(int argc, char **argv) {
    const char *way = argv[1];
    atexit(say_goodbye);
    before();
    if (!strcmp(way, "pthread_exit")) start(survive, (void *)pthread_self()), pthread_exit(NULL);
    if (!strcmp(way, "other_thread")) start(exit_with_3, NULL), pause();
    if (!strcmp(way, "with_sleepers")) start(sleep_for_ever, NULL), exit(3);
    if (!strcmp(way, "_exit")) _exit(3);
    if (!strcmp(way, "quick_exit")) quick_exit(3);
    if (!strcmp(way, "SYS_exit")) syscall(SYS_exit, 3);
    if (!strcmp(way, "SYS_exit_group")) syscall(SYS_exit_group, 3);
    if (!strcmp(way, "exec")) execlp("sh", "sh", "-c", "exit 3", NULL);

    signal(SIGTERM, SIG_IGN);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    say("ready");
    work_until("go");
    if (!strcmp(way, "abort")) abort();
    *(volatile int *)(long)argc = 0;
}
