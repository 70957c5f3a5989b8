/* A list of process or thread ids. A zeroed one is empty. */
#pragma once

#include "common/base/array.h"

typedef ARRAY(uint32_t) PidList;

static inline void pid_list_deinit(PidList *list) {
        ARRAY_DEINIT(list);
}

static inline bool pid_list_contains(const PidList *list, uint32_t pid) {
        ARRAY_FOREACH(item, list)
                if (*item == pid)
                        return true;
        return false;
}

static inline int pid_list_extend(PidList *list, const PidList *more) {
        ARRAY_FOREACH(item, more)
                if (ARRAY_APPEND(list, *item) < 0)
                        return -ENOMEM;
        return 0;
}

/* It changes the order. */
static inline void pid_list_remove(PidList *list, uint32_t pid) {
        for (size_t i = list->count; i-- > 0;)
                if (list->items[i] == pid)
                        list->items[i] = list->items[--list->count];
}

static inline void pid_list_keep_only(PidList *list, const PidList *wanted) {
        size_t kept = 0;

        ARRAY_FOREACH(pid, list)
                if (pid_list_contains(wanted, *pid))
                        list->items[kept++] = *pid;
        list->count = kept;
}
