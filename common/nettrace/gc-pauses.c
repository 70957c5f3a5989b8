#include "common/nettrace/gc-pauses.h"

#include "common/nettrace/dotnet-ids.h"

/* The ids come from a traced program, which need not end what it begins. */
#define MAX_TRACKED 16384

void gc_pauses_deinit(GcPauses *pauses) {
        id_map_deinit(&pauses->suspended);
        id_map_deinit(&pauses->resumed);
}

bool gc_pauses_take(const char *provider, uint32_t id) {
        return (id == DOTNET_GC_SUSPEND_START || id == DOTNET_GC_RESTART_STOP) &&
               streq(provider, DOTNET_PROVIDER);
}

static int remember(IdMap *times, uint64_t key, int64_t time_ns) {
        if (times->count >= MAX_TRACKED)
                id_map_clear(times);
        return id_map_put_number(times, key, (uint64_t) MAX(time_ns, 0) + 1);
}

int gc_pauses_add(GcPauses *pauses, const GcPauseEvent *event, int64_t *ret_start_ns) {
        uint64_t thread = (uint64_t) event->process << 32 | event->tid;
        uint64_t suspended = id_map_get_number(&pauses->suspended, thread);

        (void) id_map_remove(&pauses->suspended, thread);
        if (event->id == DOTNET_GC_SUSPEND_START) {
                Cursor payload = cursor_make(event->payload.data, event->payload.size, 0);
                uint32_t reason = cursor_u32(&payload);
                return reason == DOTNET_SUSPEND_FOR_GC || reason == DOTNET_SUSPEND_FOR_GC_PREPARATION
                               ? remember(&pauses->suspended, thread, event->time_ns)
                               : 0;
        }
        if (suspended == 0)
                return 0;

        /* A thread announces a suspension before it waits for another's to end. That time counts once. */
        uint64_t resumed = id_map_get_number(&pauses->resumed, event->process);
        int64_t start_ns = (int64_t) (MAX(suspended, resumed) - 1);
        if (remember(&pauses->resumed, event->process, event->time_ns) < 0)
                return -ENOMEM;
        *ret_start_ns = MIN(start_ns, event->time_ns);
        return 1;
}
