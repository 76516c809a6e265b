/* Stretches of the program's own clock, from which it works out its answers. */
#ifndef WHYIDLE_SPAN_H
#define WHYIDLE_SPAN_H

#include <stdint.h>
#include <stdlib.h>

#include "../include/gpu.h"

typedef struct {
    uint64_t from, to;
} Span;

/* Runs a statement and yields when it ran. */
#define TIMED(...)                       \
    ({                                   \
        uint64_t timed_from_ = now_ns(); \
        __VA_ARGS__;                     \
        span(timed_from_, now_ns());     \
    })

static inline uint64_t later(uint64_t a, uint64_t b) { return a > b ? a : b; }

static inline Span span(uint64_t from, uint64_t to) {
    Span made = {from, later(from, to)};
    return made;
}

static inline uint64_t length(Span a) { return a.to - a.from; }

static inline Span common(Span a, Span b) { return span(later(a.from, b.from), a.to < b.to ? a.to : b.to); }

static inline uint64_t overlap(Span a, Span b) { return length(common(a, b)); }

/* When a kernel of `ns` that was launched just now runs, if what it follows ends at `after`. */
static inline Span queued(uint64_t ns, uint64_t after) {
    uint64_t start = later(now_ns(), after);
    return span(start, start + ns);
}

/* The part of a call that passed before `work` had finished. */
static inline uint64_t waited(Span call, Span work) { return overlap(call, span(0, work.to)); }

/* Within 5% of `ns`, so that no loop keeps step with the sampler. */
static inline uint64_t dithered(uint64_t ns) {
    static __thread unsigned seed = 1;
    return ns - ns / 20 + (uint64_t)rand_r(&seed) % (ns / 10);
}

#endif
