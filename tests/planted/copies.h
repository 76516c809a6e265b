/* Answers for programs that make one copy a line. */
#ifndef WHYIDLE_COPIES_H
#define WHYIDLE_COPIES_H

#include "expect.h"

/* UVA is added to a direction that the program leaves to unified addressing. */
enum { H_TO_D, D_TO_H, D_TO_D, H_TO_H, UVA };

static const char *const byte_metrics[] = {"h_to_d_bytes", "d_to_h_bytes", "d_to_d_bytes", "h_to_h_bytes", "uva_bytes"};
static uint64_t byte_totals[UVA + 1];

/* Makes a call, and expects it to copy so many bytes. CHECK is the including program's. */
#define COPY(direction, bytes, ...) (CHECK(__VA_ARGS__), expect_copy(direction, bytes, __LINE__))

static inline void expect_bytes(int metric, uint64_t bytes, int line) {
    expect_exact(byte_metrics[metric], bytes, "line=%d", line);
    byte_totals[metric] += bytes;
}

static inline void expect_copy(int direction, uint64_t bytes, int line) {
    expect_bytes(direction % UVA, bytes, line);
    if (direction >= UVA) expect_bytes(UVA, bytes, line);
}

/* Nothing else counted, be it a failed copy, a memset, or one copy seen twice. */
static inline void expect_no_other_bytes(void) {
    for (int metric = 0; metric <= UVA; metric++) expect_exact(byte_metrics[metric], byte_totals[metric], TOTAL);
}

#endif
