/* Opens and closes whyidle's capture from C or C++.
 *
 *     whyidle_start();          {
 *     step();                       whyidle::Capture capture;
 *     whyidle_stop();               step();
 *                               }
 *
 * Regions nest across threads: only the first start and the last stop switch capture. Run the program with
 * `whyidle run --start-paused`. Without whyidle these calls do nothing, and there is no library to link to
 * (but for -ldl before glibc 2.34). */
#ifndef WHYIDLE_H
#define WHYIDLE_H

#if defined(__linux__)
#include <dlfcn.h>
#include <string.h>

typedef void (*whyidle_function_)(void);

static inline void whyidle_nothing_(void) {}

/* A weak symbol would not do: the linker settles it for good in a program that is not position-independent. */
static inline void whyidle_call_(whyidle_function_ *known, const char *name) {
    whyidle_function_ function = __atomic_load_n(known, __ATOMIC_RELAXED);
    if (!function) {
        /* Null is RTLD_DEFAULT, which has that name only with _GNU_SOURCE. */
        void *found = dlsym(NULL, name);
        function = whyidle_nothing_;
        if (found) {
            memcpy(&function, &found, sizeof function);
        } else {
            (void)dlerror();
        }
        __atomic_store_n(known, function, __ATOMIC_RELAXED);
    }
    function();
}

static inline void whyidle_start(void) {
    static whyidle_function_ known;
    whyidle_call_(&known, "whyidle_start");
}

static inline void whyidle_stop(void) {
    static whyidle_function_ known;
    whyidle_call_(&known, "whyidle_stop");
}
#else
static inline void whyidle_start(void) {}
static inline void whyidle_stop(void) {}
#endif

#ifdef __cplusplus
namespace whyidle {

/* Holds a region open until it leaves its scope, by whatever way. */
class Capture {
  public:
    Capture() noexcept { whyidle_start(); }
    ~Capture() { whyidle_stop(); }
    Capture(const Capture &) = delete;
    Capture &operator=(const Capture &) = delete;
};

} /* namespace whyidle */
#endif

#endif
