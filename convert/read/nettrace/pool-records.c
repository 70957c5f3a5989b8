#include "convert/read/nettrace/pool-records.h"

#include "common/nettrace/dotnet-thread-pool.h"
#include "common/nettrace/mark-event.h"
#include "common/store/levels.h"

int pool_record_make(bool is_counter, Cursor event, Buffer *payload) {
        DotnetPoolReading reading;

        buffer_clear(payload);
        if (is_counter && dotnet_read_pool_counter(event, &reading)) {
                level_append_own(payload,
                                 reading.counter == DOTNET_POOL_QUEUE ? LEVEL_POOL_QUEUE : LEVEL_POOL_THREADS,
                                 reading.value, reading.lasts_ns);
                return buffer_status(payload) ?: NETTRACED_LEVEL;
        }
        if (is_counter || !dotnet_adjusts_for_starvation(event))
                return 0;
        mark_append(payload, &(NettracedMark){ .kind = bytes_of_text(MARK_OF_STARVATION), .count = 1 });
        return buffer_status(payload) ?: NETTRACED_MARK;
}
