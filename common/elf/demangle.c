#include "common/elf/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <signal.h>

#include "common/base/clock.h"

/* libiberty's own limit for C++. It keeps its work on the stack, whose use grows with the length's square. */
#define MAX_MANGLED_BYTES 1024
/* References to earlier parts let the text double with every few bytes of the name. */
#define MAX_TEXT_BYTES (2 * KIB)
/* The search for a parameter pack doubles likewise, but prints nothing, so only a timer can end it. A real
 * name takes microseconds, and a short one can't double often. */
#define MAX_CPU_NS (10 * NS_PER_MS)
#define MAX_UNTIMED_BYTES 64

enum {
        TOO_LONG = 1,
        TOO_SLOW
};

typedef struct Attempt {
        sigjmp_buf escape;
        char text[MAX_TEXT_BYTES];
        volatile size_t size;
} Attempt;

typedef int (*Demangler)(const char *name, int options, demangle_callbackref take, void *userdata);

static bool is_ascii(const char *text, size_t size) {
        for (size_t i = 0; i < size; i++)
                if (text[i] & 0x80)
                        return false;
        return true;
}

static void take_text(const char *text, size_t size, void *userdata) {
        Attempt *attempt = userdata;
        size_t taken = MIN(size, sizeof attempt->text - attempt->size);

        if (taken > 0)
                memcpy(attempt->text + attempt->size, text, taken);
        attempt->size += taken;
        /* The demanglers hold heap memory only while they print a Rust name that is not ASCII. */
        if (taken < size && is_ascii(text, size))
                siglongjmp(attempt->escape, TOO_LONG);
}

static void on_timeout(int number, siginfo_t *info, void *context) {
        if (info->si_code == SI_TIMER)
                siglongjmp(((Attempt *) info->si_value.sival_ptr)->escape, TOO_SLOW);
}

static bool create_timer(Attempt *attempt, timer_t *ret) {
        const struct sigaction action = { .sa_sigaction = on_timeout,
                                          .sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART };
        struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
                                  .sigev_signo = SIGVTALRM,
                                  .sigev_value.sival_ptr = attempt };
        sigset_t signals;

        event._sigev_un._tid = gettid();
        sigemptyset(&signals);
        sigaddset(&signals, SIGVTALRM);
        return sigaction(SIGVTALRM, &action, NULL) == 0 &&
               pthread_sigmask(SIG_UNBLOCK, &signals, NULL) == 0 &&
               timer_create(CLOCK_THREAD_CPUTIME_ID, &event, ret) == 0;
}

static bool run(Demangler demangler, const char *name, const timer_t *timer, Attempt *attempt) {
        volatile bool done = false;

        attempt->size = 0;
        switch (sigsetjmp(attempt->escape, false)) {
        case 0:
                if (timer)
                        (void) timer_settime(*timer, 0,
                                             &(struct itimerspec){ .it_value.tv_nsec = MAX_CPU_NS }, NULL);
                done = demangler(name, DMGL_ANSI, take_text, attempt);
                break;
        case TOO_LONG:
                done = true;
                break;
        default:
                break;
        }
        if (timer) /* while the jump still has somewhere to land */
                (void) timer_settime(*timer, 0, &(struct itimerspec){ 0 }, NULL);
        return done;
}

static bool demangle_cpp(const char *name, Attempt *attempt) {
        if (strlen(name) <= MAX_UNTIMED_BYTES)
                return run(cplus_demangle_v3_callback, name, NULL, attempt);

        timer_t timer;
        if (!create_timer(attempt, &timer))
                return false;

        bool done = run(cplus_demangle_v3_callback, name, &timer, attempt);
        (void) timer_delete(timer);
        return done;
}

/* `for<'a, 'b…>` after `fn` or `dyn` is stored as a count, which is looped over even where nothing is
 * printed. One digit in base 62 is enough for real code. */
static bool has_huge_binder(const char *name) {
        static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

        for (const char *binder = name; (binder = strchr(binder + 1, 'G'));) {
                size_t length = strspn(binder + 1, digits);
                if ((binder[-1] == 'F' || binder[-1] == 'D') && length > 1 && binder[1 + length] == '_')
                        return true;
        }
        return false;
}

/* Rust's older mangling is valid C++ too, so it goes first. No timer here: it could strike inside malloc().
 */
static bool demangle_rust(const char *name, Attempt *attempt) {
        return !(name[1] == 'R' && has_huge_binder(name)) && run(rust_demangle_callback, name, NULL, attempt);
}

const char *demangle(const char *name, Buffer *scratch) {
        size_t length = strcspn(name, "@");
        if (!name_is_mangled(name) || length > MAX_MANGLED_BYTES)
                return name;

        char mangled[MAX_MANGLED_BYTES + 1];
        memcpy(mangled, name, length);
        mangled[length] = 0;

        Attempt attempt;
        if ((!demangle_rust(mangled, &attempt) && !demangle_cpp(mangled, &attempt)) || attempt.size == 0)
                return name;

        buffer_clear(scratch);
        buffer_append(scratch, attempt.text, attempt.size);
        if (attempt.size == sizeof attempt.text)
                buffer_append_text(scratch, "...");
        buffer_append_text(scratch, name + length);
        return buffer_text(scratch) ?: name;
}
