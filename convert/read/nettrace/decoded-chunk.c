#include "convert/read/nettrace/decoded-chunk.h"

#include <stdatomic.h>

#include "convert/stream/catalog-copy.h"

/* The daemon closes a chunk at 64 MiB. */
#define MAX_UNPACKED_BYTES (72 * MIB)
/* 64 MiB of them, which is a minute of 176 busy CPUs. */
#define MAX_EVENTS (1U << 20)

typedef struct DecodedEvent {
        Event event;
        size_t change_count; /* of the catalog, when the reader gave it */
} DecodedEvent;

struct DecodedChunk {
        Reader reader;
        Catalog catalog;
        size_t opening_change_count;
        Warnings warnings;
        ARRAY(DecodedEvent) events;
        Buffer payloads; /* of the records, end to end */

        CatalogCopy copy;
        size_t next_event;
        Cursor next_payload;
};

DEFINE_CLEANUP(DecodedChunk *, decoded_chunk_free)

void decoded_chunk_free(DecodedChunk *chunk) {
        if (!chunk)
                return;
        catalog_copy_deinit(&chunk->copy);
        catalog_deinit(&chunk->catalog);
        warnings_deinit(&chunk->warnings);
        ARRAY_DEINIT(&chunk->events);
        buffer_deinit(&chunk->payloads);
        free(chunk);
}

static bool starts_as(ByteStream *stream, bool (*recognises)(Bytes head), Error *error) {
        Bytes head;
        return byte_stream_peek(stream, READER_HEAD_BYTES, error, &head) == 0 && head.size > 0 &&
               recognises(head);
}

static bool read_events(DecodedChunk *chunk, Reader *reader, const _Atomic bool *stop, Error *error) {
        Event event;
        int r;

        chunk->opening_change_count = chunk->catalog.changes.count;
        while ((r = reader->next(reader, error, &event)) > 0) {
                if (event.kind == EVENT_RECORD)
                        buffer_append(&chunk->payloads, event.record.payload.data, event.record.payload.size);
                if (chunk->events.count == MAX_EVENTS || atomic_load_explicit(stop, memory_order_relaxed) ||
                    ARRAY_APPEND(&chunk->events,
                                 (DecodedEvent){ .event = event,
                                                 .change_count = chunk->catalog.changes.count }) < 0)
                        return false;
        }
        chunk->reader.span = reader->span;
        chunk->reader.lives = reader->lives;
        chunk->reader.event_choices = reader->event_choices;
        return r == 0 && !chunk->payloads.failed;
}

static bool read_trace(DecodedChunk *chunk, ByteStream *stream, const ReadOptions *options,
                       const _Atomic bool *stop) {
        ReadContext context = { .catalog = &chunk->catalog, .options = options };
        Error error = { 0 };
        Reader *reader;
        Bytes rest;

        if (!starts_as(stream, nettrace_input.recognises, &error) ||
            nettrace_input.open(stream, &context, &error, &reader) < 0)
                return false;
        bool is_whole = read_events(chunk, reader, stop, &error);
        reader->free(reader);
        chunk->warnings = context.warnings;
        return is_whole && byte_stream_peek(stream, 1, &error, &rest) == 0 && rest.size == 0 &&
               !stream->cut_short;
}

DecodedChunk *decoded_chunk_new(int fd, uint64_t max_bytes, const ReadOptions *options,
                                const _Atomic bool *stop) {
        _cleanup_(byte_stream_freep) ByteStream *file = NULL, *unpacked = NULL;
        if (byte_stream_from_fd(fd, max_bytes, &file) < 0 ||
            !starts_as(file, zstd_compression.recognises, &(Error){ 0 }) ||
            zstd_compression.open(&unpacked) < 0)
                return NULL;
        unpacked->inner = TAKE_PTR(file);
        unpacked->max_bytes = MAX_UNPACKED_BYTES;

        _cleanup_(decoded_chunk_freep) DecodedChunk *chunk = calloc(1, sizeof *chunk);
        if (!chunk || catalog_init(&chunk->catalog) < 0)
                return NULL;
        chunk->catalog.logs_changes = true;
        return read_trace(chunk, unpacked, options, stop) ? TAKE_PTR(chunk) : NULL;
}

static int next(Reader *reader, Error *error, Event *ret) {
        DecodedChunk *chunk = (DecodedChunk *) reader;
        if (chunk->next_event == chunk->events.count)
                return catalog_copy_advance(&chunk->copy, chunk->catalog.changes.count);

        const DecodedEvent *decoded = &chunk->events.items[chunk->next_event++];
        if (catalog_copy_advance(&chunk->copy, decoded->change_count) < 0)
                return -ENOMEM;
        *ret = decoded->event;
        catalog_copy_translate_event(&chunk->copy, ret);
        if (ret->kind == EVENT_RECORD)
                ret->record.payload = cursor_bytes(&chunk->next_payload, ret->record.payload.size);
        return 1;
}

static void free_reader(Reader *reader) {
        decoded_chunk_free((DecodedChunk *) reader);
}

int decoded_chunk_open(DecodedChunk *chunk, ReadContext *context, Reader **ret) {
        if (catalog_copy_init(&chunk->copy, &chunk->catalog, context->catalog) < 0 ||
            catalog_copy_advance(&chunk->copy, chunk->opening_change_count) < 0 ||
            catalog_put_text(context->catalog,
                             bytes_of_text(catalog_text(&chunk->catalog, chunk->reader.event_choices)),
                             &chunk->reader.event_choices) < 0) {
                decoded_chunk_free(chunk);
                return -ENOMEM;
        }

        Recording recording = chunk->catalog.recording;
        catalog_copy_translate_recording(&chunk->copy, &recording);
        catalog_note_trace(context->catalog, &recording);
        context->warnings = TAKE_STRUCT(chunk->warnings);
        chunk->next_payload = cursor_make(chunk->payloads.data, chunk->payloads.size, 0);
        chunk->reader.next = next;
        chunk->reader.free = free_reader;
        *ret = &chunk->reader;
        return 0;
}
