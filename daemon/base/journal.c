#include "daemon/base/journal.h"

#include <pthread.h>
#include <stdatomic.h>
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"

/* For each place in the code. A config file with many unknown keys still shows a screenful. */
#define BURST_MESSAGES 30
#define INTERVAL_NS (600 * NS_PER_SEC)
/* More than the daemon has places that log. */
#define MAX_SITES 128
#define MAX_FIELDS 16

typedef struct Site {
        const char *file;
        int line;
        int64_t since_ns;
        unsigned written, suppressed;
} Site;

/* Any thread may log, with nothing at hand. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Site sites[MAX_SITES];
static atomic_int max_priority = LOG_INFO;

/* Returns how many were left out before this one, or -1 if this one is. */
static int admit(const LogEntry *entry) {
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        Site *site = sites;

        pthread_mutex_lock(&mutex);
        while (site + 1 < sites + MAX_SITES && site->file &&
               (site->line != entry->line || !streq(site->file, entry->file)))
                site++;
        if (!site->file || now_ns - site->since_ns >= INTERVAL_NS)
                *site = (Site){ .file = entry->file,
                                .line = entry->line,
                                .since_ns = now_ns,
                                .suppressed = site->suppressed };

        int suppressed = -1;
        if (site->written < BURST_MESSAGES) {
                site->written++;
                suppressed = (int) TAKE_GENERIC(site->suppressed, 0);
        } else if (site->suppressed < INT32_MAX)
                site->suppressed++;
        pthread_mutex_unlock(&mutex);
        return suppressed;
}

static int send_entry(const LogEntry *entry, const char *text) {
        _cleanup_(buffer_deinit) Buffer lines = { 0 };
        struct iovec fields[MAX_FIELDS];
        int count = 0;

        /* Each field ends in a NUL. */
        buffer_printf(&lines,
                      "PRIORITY=%d%cSYSLOG_IDENTIFIER=nettraced%cCODE_FILE=%s%cCODE_LINE=%d%cMESSAGE=",
                      entry->priority, 0, 0, path_basename(entry->file), 0, entry->line, 0);
        log_append_lines(&lines, text);
        buffer_append_u8(&lines, 0);
        for (const char *const *field = entry->fields; field && field[0]; field += 2) {
                buffer_printf(&lines, "%s=", field[0]);
                text_append_printable(&lines, bytes_of_text(field[1]));
                buffer_append_u8(&lines, 0);
        }
        if (lines.failed)
                return -ENOMEM;

        for (size_t at = 0; at < lines.size && count < MAX_FIELDS; at += fields[count++].iov_len + 1)
                fields[count] = (struct iovec){ .iov_base = lines.data + at,
                                                .iov_len = strlen((const char *) lines.data + at) };
        return sd_journal_sendv(fields, count);
}

static void write_entry(const LogEntry *entry, const char *text) {
        _cleanup_(buffer_deinit) Buffer longer = { 0 };
        if (entry->priority > max_priority)
                return;

        /* Whoever asks for the debug log wants all of it, and one unit's crash loop must not hide another's
         * kill. */
        bool is_unlimited = entry->priority == LOG_DEBUG ||
                            (entry->fields && entry->fields[0] && streq(entry->fields[1], OOM_KILL_EVENT));
        int suppressed = is_unlimited ? 0 : admit(entry);
        if (suppressed < 0)
                return;

        if (suppressed > 0) {
                buffer_printf(&longer, "%s (%d messages of this kind were left out)", text, suppressed);
                text = buffer_text(&longer) ?: text;
        }
        if (!log_goes_to_journal() || send_entry(entry, text) < 0)
                log_write_to_stderr(entry, text);
}

void journal_set_level(int priority) {
        max_priority = priority;
}

void journal_take_over_log(void) {
        log_set_writer(write_entry);
}
