#include "daemon/runtimes/process-label.h"

#include <fcntl.h>
#include <limits.h>

/* Reading arguments reads the process's memory, which may block. */
typedef struct CommandReading {
        Errand errand;
        uint32_t tid;
        ssize_t size;
        char program[PATH_MAX];
        uint8_t words[2 * PATH_MAX];
} CommandReading;

static void read_command(Errand *errand) {
        CommandReading *reading = (CommandReading *) errand;
        _cleanup_close_ int fd = open(proc_path(reading->tid, "cmdline").text, O_RDONLY | O_CLOEXEC);

        reading->size = fd < 0 ? -1 : read(fd, reading->words, sizeof reading->words);
        if (readlink(proc_path(reading->tid, "exe").text, reading->program, sizeof reading->program - 1) > 0)
                procfs_strip_deleted(reading->program);
}

static void discard_command(Errand *errand) {
        CommandReading *reading = (CommandReading *) errand;

        explicit_bzero(reading->words, sizeof reading->words);
        free(reading);
}

static int take_label(const CommandReading *reading, const Appearance *appearance, char **ret_label) {
        if (reading->size <= 0)
                return reading->size == 0 ? -EAGAIN : -ESRCH;

        /* A program that embeds the interpreter has arguments of its own. */
        const char *script = is_versioned_name(reading->program, appearance->command.program)
                                     ? appearance_find_script(
                                               appearance, (Bytes){ reading->words, (size_t) reading->size })
                                     : NULL;
        *ret_label = script ? strndup(script, NAME_MAX) : NULL;
        return 0;
}

int process_label_read(Errands *errands, const Target *target, const Appearance *appearance,
                       char **ret_label) {
        CommandReading *reading = calloc(1, sizeof *reading);
        if (!reading)
                return -ENOMEM;

        reading->errand = (Errand){ .run = read_command, .discard = discard_command };
        reading->tid = target->tid;
        int r = errands_run(errands, OBSTACLE_THREAD, target->tid, &reading->errand);
        if (r < 0)
                return -EBUSY;

        r = take_label(reading, appearance, ret_label);
        discard_command((Errand *) reading);
        return r;
}
