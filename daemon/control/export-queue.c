#include "daemon/control/export-queue.h"

/* Each may take a CPU, at the lowest priority. */
#define MAX_RUNNING 4
/* Beside those. A timeline takes a moment, and must not wait behind reports of a week. */
#define MAX_RUNNING_TIMELINES 2
/* Those whose client does not read take no CPU, but keep their memory. */
#define MAX_STALLED 8

static bool is_in(const Client *client, ExportState state) {
        return client->export && export_state(client->export) == state;
}

/* `uid` is NULL for everyone's. */
static size_t count_in(Client *const *clients, size_t count, ExportState state, const uid_t *uid) {
        size_t found = 0;
        FOREACH_ARRAY(client, clients, count)
                found += is_in(*client, state) && (!uid || (*client)->peer.uid == *uid);
        return found;
}

static bool has_room(Client *const *clients, size_t count, bool for_timeline) {
        size_t running = 0;
        FOREACH_ARRAY(client, clients, count)
                running += is_in(*client, EXPORT_RUNNING) &&
                           export_is_timeline((*client)->export) == for_timeline;
        return running < (for_timeline ? MAX_RUNNING_TIMELINES : MAX_RUNNING);
}

/* The oldest that has room, of the users who have the fewest running. */
static Client *find_next(Client *const *clients, size_t count) {
        size_t fewest = SIZE_MAX;
        Client *next = NULL;

        FOREACH_ARRAY(client, clients, count) {
                size_t running =
                        is_in(*client, EXPORT_QUEUED) &&
                                        has_room(clients, count, export_is_timeline((*client)->export))
                                ? count_in(clients, count, EXPORT_RUNNING, &(*client)->peer.uid)
                                : SIZE_MAX;
                if (running < fewest) {
                        fewest = running;
                        next = *client;
                }
        }
        return next;
}

static void end_excess_stalled(Client *const *clients, size_t count) {
        size_t stalled = count_in(clients, count, EXPORT_STALLED, NULL);

        FOREACH_ARRAY(client, clients, count)
                if (stalled > MAX_STALLED && is_in(*client, EXPORT_STALLED)) {
                        export_fail((*client)->export,
                                    "the export was ended, as its output was not being read and too "
                                    "many others were not either. Write it to a file.");
                        stalled--;
                }
}

void export_queue_advance(Client *const *clients, size_t count) {
        end_excess_stalled(clients, count);
        for (Client *next; (next = find_next(clients, count));)
                export_start(next->export);
}
