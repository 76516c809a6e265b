// Shared by programs that must behave the same bare and profiled. They check themselves, and exit with 0.
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (dprintf(2, "%s:%d: %s (%m)\n", __FILE__, __LINE__, #condition), _exit(99)))

#define NAMED __attribute__((noipa))

static inline long cpu_microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

// By CPU time, so that it is sampled however loaded the machine is.
#define spin(milliseconds) \
    ({ \
        for (long end = cpu_microseconds() + (milliseconds) * 1000; cpu_microseconds() < end;) \
            for (volatile int turns = 0; turns < 20000; turns++) {} \
    })

// Defines a function to look for in the profile.
#define WORK(name) \
    NAMED void name(void) { spin(80); }

static inline int status_of(pid_t child) {
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    return status;
}

static inline pthread_t start(void *(*function)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

static inline void *join(pthread_t thread) {
    void *result;
    CHECK(pthread_join(thread, &result) == 0);
    return result;
}

static inline void handle(int signal, void (*handler)(int), int flags) {
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_handler = handler;
    action.sa_flags = flags;
    CHECK(sigaction(signal, &action, NULL) == 0);
}

static inline void say(const char *line) { CHECK(dprintf(1, "%s\n", line) > 0); }

// Works until the test creates the file.
NAMED void work_until(const char *file) {
    while (access(file, F_OK) != 0) spin(2), usleep(8000);
}
