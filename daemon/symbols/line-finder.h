/* The source lines and inlined functions of sampled addresses. It gathers the questions about each file, has
 * them looked up in batches, and remembers the answers. For the main thread. */
#pragma once

#include "daemon/symbols/known-lines.h"
#include "daemon/symbols/mapped-file.h"

typedef struct LineFinder LineFinder;

/* Stop it before the workers are freed, and free it after them, but before the files. */
int line_finder_new(Workers *workers, MemoryBudget *budget, LineFinder **ret);
void line_finder_stop(LineFinder *finder);
void line_finder_free(LineFinder *finder);

typedef enum LinesState {
        LINES_UNKNOWN,
        LINES_COMING,
        LINES_KNOWN,
} LinesState;

/* `key` is from mapped_file_lines_key(), and the address is as linked. The chain is valid until the finder is
 * tended or a job is finished. */
LinesState line_finder_get(LineFinder *finder, uint64_t key, uint64_t address, LineChain *ret);

/* For an address that is unknown. Thread `tid` maps the file. Returns whether its lines are now coming. */
bool line_finder_ask(LineFinder *finder, MappedFile *file, uint32_t tid, uint64_t address,
                     const char *symbol);

/* Changes when lines that were coming are known, or given up. */
uint64_t line_finder_version(const LineFinder *finder);

/* To be called about once a second. It starts the lookups that are due. */
void line_finder_tend(LineFinder *finder);

/* Drops the questions that wait, and so lets go of their files. */
void line_finder_give_up(LineFinder *finder);

/* Makes all that has been asked due now. */
void line_finder_hurry(LineFinder *finder);

/* Whether some of that is worth waiting for. A lookup that began before `too_old_ns` is not. */
bool line_finder_is_hurrying(LineFinder *finder, int64_t too_old_ns);

/* Lookups may go on until line_finder_cpu_ns() is `max_cpu_ns`. `budget_cpus` is all that the daemon may use.
 */
void line_finder_allow(LineFinder *finder, int64_t max_cpu_ns, double budget_cpus);

/* Of the child processes: all the time that they have taken, and the memory that they have now. */
int64_t line_finder_cpu_ns(const LineFinder *finder);
size_t line_finder_resident_bytes(const LineFinder *finder);
