#include "daemon/runtimes/fork-origin.h"

#include <fcntl.h>

#include "common/base/io.h"
#include "daemon/base/procfs.h"

#define MAX_STAT_BYTES (4 * KIB)
#define PF_FORKNOEXEC 0x40

/* Fields of the stat file, counted from 1. */
enum {
        NAME_FIELD = 2,
        PARENT_FIELD = 4,
        FLAGS_FIELD = 9,
        CODE_FIELD = 26,
        STACK_FIELD = 28
};

static bool read_fields(uint32_t pid, uint64_t fields[static STACK_FIELD + 1]) {
        _cleanup_free_ char *text = NULL;
        if (read_text_file(AT_FDCWD, proc_path(pid, "stat").text, MAX_STAT_BYTES, &text) < 0)
                return false;

        const char *field = strrchr(text, ')');
        for (int number = NAME_FIELD + 1; field && number <= STACK_FIELD; number++)
                if ((field = strchr(field + 1, ' ')))
                        fields[number] = strtoull(field, NULL, 10);
        return field && fields[STACK_FIELD] != 0;
}

bool fork_origin_read(uint32_t pid, ForkOrigin *ret) {
        uint64_t fields[STACK_FIELD + 1] = { 0 };
        if (!read_fields(pid, fields) || !(fields[FLAGS_FIELD] & PF_FORKNOEXEC))
                return false;

        *ret = (ForkOrigin){ (uint32_t) fields[PARENT_FIELD], fields[STACK_FIELD], fields[CODE_FIELD] };
        return true;
}

bool fork_origin_is_parent(const ForkOrigin *origin) {
        uint64_t fields[STACK_FIELD + 1] = { 0 };

        return read_fields(origin->parent_pid, fields) && fields[STACK_FIELD] == origin->stack_start &&
               fields[CODE_FIELD] == origin->code_start;
}
