/* How a program states its planted answers. README.md gives the line format. */
#ifndef WHYIDLE_EXPECT_H
#define WHYIDLE_EXPECT_H

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define US UINT64_C(1000)
#define MS UINT64_C(1000000)

/* A function that keeps its name and its frame, so that a selector can name it. */
#define NAMED static __attribute__((noipa))

/* The selector that takes every row of a metric. */
#define TOTAL "*"

#define expect_exact(metric, value, ...) expect(metric, "exact", value, 0, __VA_ARGS__)
#define expect_at_least(metric, value, ...) expect(metric, "least", value, 0, __VA_ARGS__)
#define expect_at_most(metric, value, ...) expect(metric, "most", value, 0, __VA_ARGS__)
#define expect_time(metric, value, whole, ...) expect(metric, "time", value, whole, __VA_ARGS__)
#define expect_share(metric, value, whole, ...) expect(metric, "share", value, whole, __VA_ARGS__)

static inline __attribute__((format(printf, 5, 6))) void expect(const char *metric, const char *kind, uint64_t value,
                                                                uint64_t whole, const char *selector, ...) {
    va_list arguments;
    va_start(arguments, selector);
    printf("expect\t%s\t%s\t%" PRIu64 "\t%" PRIu64 "\t", metric, kind, value, whole);
    vprintf(selector, arguments);
    putchar('\n');
    va_end(arguments);
}

/* What main returns. A broken requirement does not stop the program, so its other answers still get checked. */
static int exit_status __attribute__((unused));

#define REQUIRE(condition, ...)           \
    do {                                  \
        if (!(condition)) {               \
            fprintf(stderr, __VA_ARGS__); \
            fputc('\n', stderr);          \
            exit_status = 1;              \
        }                                 \
    } while (0)

/* Ends a program that this machine cannot run. */
static inline void skip(const char *reason) {
    fprintf(stderr, "%s\n", reason);
    exit(77);
}

#endif
