/* One export or report: a converter, and the io.nettraced.Job calls through which it gets its descriptors.
 * The daemon reads neither the client's parameters nor the chunks. */
#pragma once

#include "daemon/control/connection.h"
#include "daemon/recorder/recorder.h"

typedef struct Export Export;

typedef struct ExportRequest {
        Connection *client; /* gets the reply */
        const char *method;
        const cJSON *parameters; /* or NULL */
        int output_fd;           /* or -1; it stays the caller's */
        /* Called once the client has its reply. The owner frees the export. */
        void (*on_done)(void *userdata);
        void (*on_stalled)(void *userdata);
        void *userdata;
} ExportRequest;

typedef enum ExportState {
        EXPORT_QUEUED,
        EXPORT_RUNNING,
        EXPORT_STALLED, /* at some time, its client did not read the output */
} ExportState;

/* It waits for export_start(). */
int export_new(sd_event *event, Recorder *recorder, const ExportRequest *request, Export **ret);

ExportState export_state(const Export *export);
bool export_is_timeline(const Export *export);

/* Both may call `on_done`. */
void export_start(Export *export);
void export_fail(Export *export, const char *message);

/* Ends the converter if it still runs. */
void export_free(Export *export);

/* To be called whenever a flush or a job of the store may have ended. */
void export_poke(Export *export);

/* To be called now and then. It fails an export that waits for a hung disk, and so may call `on_done`. */
void export_tend(Export *export);

/* Fails if the store's disk hangs. */
int export_check_disk(const Store *store, Error *error);

/* chunk_reading_get(), with a message for a client. */
int export_get_chunk(const Store *store, const ChunkReading *reading, Error *error, StoreChunk *ret_chunk);
