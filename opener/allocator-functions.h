/* The only functions that nettraced ever probes. Each has its kind of call, as in bpf/allocator-calls.h, and
 * says whether its return may be probed. Those that programs call most come first, and frees before all. */
#pragma once

/* jemalloc's names may have one of these before them. The last is Rust's. */
#define ALLOCATOR_PREFIXES "", "je_", "_rjem_"

/* Nothing is learnt from the return of a free. An operator new calls the program's handler and throws, and an
 * unwinder that meets a return probe's address ends the program. */
// clang-format off
#define ALLOCATOR_FUNCTIONS(X)                                          \
        X("free", FREE, false)                                          \
        X("mi_free", FREE, false)                                       \
        X("sdallocx", FREE, false)                                      \
        X("_ZdlPvm", FREE, false)                                       \
        X("_ZdlPv", FREE, false)                                        \
        X("malloc", MALLOC, true)                                       \
        X("mi_malloc", MALLOC, true)                                    \
        X("_Znwm", MALLOC, false)                                       \
        X("calloc", CALLOC, true)                                       \
        X("realloc", REALLOC, true)                                     \
        X("mallocx", MALLOC, true)                                      \
        X("mi_malloc_aligned", MALLOC, true)                            \
        X("_ZdaPv", FREE, false)                                        \
        X("_ZdaPvm", FREE, false)                                       \
        X("_Znam", MALLOC, false)                                       \
        X("dallocx", FREE, false)                                       \
        X("rallocx", REALLOC, true)                                     \
        X("free_sized", FREE, false)                                    \
        X("free_aligned_sized", FREE, false)                            \
        X("posix_memalign", POSIX_MEMALIGN, true)                       \
        X("aligned_alloc", MEMALIGN, true)                              \
        X("memalign", MEMALIGN, true)                                   \
        X("valloc", MALLOC, true)                                       \
        X("pvalloc", MALLOC, true)                                      \
        X("_ZdlPvRKSt9nothrow_t", FREE, false)                          \
        X("_ZdaPvRKSt9nothrow_t", FREE, false)                          \
        X("_ZdlPvSt11align_val_t", FREE, false)                         \
        X("_ZdaPvSt11align_val_t", FREE, false)                         \
        X("_ZdlPvmSt11align_val_t", FREE, false)                        \
        X("_ZdaPvmSt11align_val_t", FREE, false)                        \
        X("_ZdlPvSt11align_val_tRKSt9nothrow_t", FREE, false)           \
        X("_ZdaPvSt11align_val_tRKSt9nothrow_t", FREE, false)           \
        X("_ZnwmRKSt9nothrow_t", MALLOC, false)                         \
        X("_ZnamRKSt9nothrow_t", MALLOC, false)                         \
        X("_ZnwmSt11align_val_t", MALLOC, false)                        \
        X("_ZnamSt11align_val_t", MALLOC, false)                        \
        X("_ZnwmSt11align_val_tRKSt9nothrow_t", MALLOC, false)          \
        X("_ZnamSt11align_val_tRKSt9nothrow_t", MALLOC, false)          \
        X("mi_free_size", FREE, false)                                  \
        X("mi_free_aligned", FREE, false)                               \
        X("mi_free_size_aligned", FREE, false)                          \
        X("mi_new", MALLOC, false)                                      \
        X("mi_new_aligned", MALLOC, false)                              \
        X("mi_new_nothrow", MALLOC, false)                              \
        X("mi_new_aligned_nothrow", MALLOC, false)                      \
        X("mi_new_n", CALLOC, false)                                    \
        X("mi_malloc_small", MALLOC, true)                              \
        X("mi_zalloc", MALLOC, true)                                    \
        X("mi_zalloc_small", MALLOC, true)                              \
        X("mi_zalloc_aligned", MALLOC, true)                            \
        X("mi_calloc", CALLOC, true)                                    \
        X("mi_calloc_aligned", CALLOC, true)                            \
        X("mi_mallocn", CALLOC, true)                                   \
        X("mi_realloc", REALLOC, true)                                  \
        X("mi_reallocf", REALLOC, true)                                 \
        X("mi_rezalloc", REALLOC, true)                                 \
        X("mi_realloc_aligned", REALLOC, true)                          \
        X("mi_reallocn", REALLOCARRAY, true)                            \
        X("mi_recalloc", REALLOCARRAY, true)                            \
        X("mi_posix_memalign", POSIX_MEMALIGN, true)                    \
        X("mi_memalign", MEMALIGN, true)                                \
        X("mi_aligned_alloc", MEMALIGN, true)
// clang-format on
