#include "convert/read/perf-data/container.h"

#include "convert/read/bytes/spool.h"
#include "convert/read/text/text-scan.h"

#define MAGIC "PERFILE2"
#define SWAPPED_MAGIC "2ELIFREP"
#define FIRST_MAGIC "PERFFILE"
#define PIPE_HEADER_BYTES 16
/* Of what lies before the records, and of what follows them: mostly BPF programs' types. */
#define MAX_MARGIN_BYTES (256 * MIB)
#define MAX_FILE_BYTES (UINT64_C(1) << 43)
/* Far above any that is defined, and far below most garbage. */
#define MAX_RECORD_TYPE 1024
#define UNPACK_BYTES (128 * KIB)

typedef struct Section {
        uint64_t offset, size;
} Section;

typedef struct FileHeader {
        uint64_t magic, size, attribute_bytes;
        Section attributes, records, unused;
        uint64_t features[PERF_FEATURE_COUNT / 64];
} FileHeader;

/* All of a file but its records. */
typedef struct Margins {
        Buffer before, after;
        uint64_t after_offset;
} Margins;

static void margins_deinit(Margins *margins) {
        buffer_deinit(&margins->before);
        buffer_deinit(&margins->after);
}

void perf_container_deinit(PerfContainer *container) {
        byte_stream_free(container->copy);
        ZSTD_freeDCtx(container->unpacker);
        buffer_deinit(&container->unpacked);
}

bool perf_container_recognises(Bytes head) {
        return scan_starts(head, MAGIC) || scan_starts(head, SWAPPED_MAGIC) || scan_starts(head, FIRST_MAGIC);
}

int perf_container_refuse(const char *what, Error *error) {
        return error_set(error, -EOPNOTSUPP,
                         "%s. Have perf decode it: `perf script -F +pid -i perf.data | tracectl convert -`",
                         what);
}

static int refuse_counts(Error *error) {
        return error_set(error, -EOPNOTSUPP,
                         "holds the counts of `perf stat record`, and no samples. Use `perf record -g`");
}

static bool has_feature(const FileHeader *file, size_t feature) {
        return file->features[feature / 64] >> feature % 64 & 1;
}

/* Of a pipe's, only the first two members are there. */
static int read_file_header(Bytes head, Error *error, FileHeader *ret) {
        Cursor cursor = cursor_make(head.data, head.size, 0), ahead = cursor;

        cursor_skip(&ahead, sizeof ret->magic);
        *ret = (FileHeader){ .size = cursor_u64(&ahead) };
        if (ret->size != PIPE_HEADER_BYTES)
                cursor_copy(&cursor, ret, sizeof *ret);
        if (cursor.failed)
                return -ENODATA;
        if (ret->size != PIPE_HEADER_BYTES &&
            (ret->size < sizeof *ret || ret->records.offset < sizeof *ret ||
             ret->records.offset > MAX_MARGIN_BYTES || ret->records.size > MAX_FILE_BYTES))
                return error_damage(error, (uint64_t) 0, ": its header is not that of a perf.data");
        return 0;
}

int perf_container_check(Bytes head, Error *error) {
        FileHeader file;

        if (scan_starts(head, SWAPPED_MAGIC))
                return perf_container_refuse("is a perf.data of a big-endian machine", error);
        if (scan_starts(head, FIRST_MAGIC))
                return perf_container_refuse("is a perf.data in perf's first format", error);

        int r = read_file_header(head, error, &file);
        if (r < 0)
                return r;
        if (has_feature(&file, PERF_FEATURE_DIRECTORY))
                return perf_container_refuse("is one part of a folder of `perf record --threads`", error);
        return has_feature(&file, PERF_FEATURE_STAT) ? refuse_counts(error) : 0;
}

/* Stops early at the end of the stream. */
static int read_into(ByteStream *stream, size_t size, Buffer *buffer, Error *error) {
        while (buffer->size < size && !buffer->failed) {
                Bytes bytes;
                int r = byte_stream_peek(stream, 1, error, &bytes);
                if (r < 0 || bytes.size == 0)
                        return r;
                bytes = scan_before(bytes, size - buffer->size);
                buffer_append(buffer, bytes.data, bytes.size);
                byte_stream_skip(stream, bytes.size);
        }
        return buffer_status(buffer);
}

/* The cursor has failed if the file lacks it. */
static Cursor find_section(const Margins *margins, Section section) {
        bool is_after = section.offset >= margins->after_offset;
        const Buffer *margin = is_after ? &margins->after : &margins->before;
        Cursor all = cursor_make(margin->data, margin->size, is_after ? margins->after_offset : 0);

        cursor_seek(&all, section.offset - all.origin);
        return cursor_split(&all, section.size);
}

static int explain(int code, uint64_t offset, const char *part, Error *error) {
        return code == -EBADMSG ? error_damage(error, offset, ": %s cannot be read", part) : code;
}

static int read_attributes(PerfDataHeader *header, const FileHeader *file, const Margins *margins,
                           Error *error) {
        Cursor table = find_section(margins, file->attributes);
        uint64_t id_bytes = 0;

        while (cursor_remaining(&table) > 0) {
                Bytes attribute = cursor_bytes(&table, file->attribute_bytes - sizeof(Section));
                Section ids;
                cursor_copy(&table, &ids, sizeof ids);

                /* Lists that overlap could take any time. */
                id_bytes += ids.size;
                int r = table.failed || id_bytes > margins->before.size + margins->after.size
                                ? -EBADMSG
                                : perf_header_add_attribute(header, attribute, find_section(margins, ids));
                if (r < 0)
                        return explain(r, file->attributes.offset, "the list of its events", error);
        }
        return 0;
}

static int read_features(PerfContainer *container, const FileHeader *file, const Margins *margins,
                         Error *error) {
        Cursor table = cursor_make(margins->after.data, margins->after.size, margins->after_offset);

        for (size_t feature = 0; feature < PERF_FEATURE_COUNT; feature++) {
                if (!has_feature(file, feature))
                        continue;

                Section section;
                cursor_copy(&table, &section, sizeof section);
                Cursor content = find_section(margins, section);
                if (table.failed || content.failed) {
                        container->cut_short = true;
                        continue;
                }
                int r = section.size > 0 ? perf_header_add_feature(container->header, feature, content) : 0;
                if (r < 0)
                        return explain(r, section.offset, "a part of its header", error);
        }
        return 0;
}

/* Names and build ids follow the records, and are needed first. */
static int read_after_records(PerfContainer *container, const FileHeader *file, Buffer *after, Error *error) {
        ByteStream *source = container->source;
        bool can_seek = byte_stream_can_rewind(source);

        int r = can_seek ? byte_stream_seek(source, container->end_offset, error)
                         : spool(source, file->records.size, perf_header_has_private_data(container->header),
                                 error, &container->copy);
        if (r < 0)
                return r;
        r = read_into(source, MAX_MARGIN_BYTES, after, error);
        return r == 0 && can_seek ? byte_stream_seek(source, file->records.offset, error) : r;
}

static int begin_file(PerfContainer *container, const FileHeader *file, Error *error) {
        _cleanup_(margins_deinit)
                Margins margins = { .after_offset = file->records.offset + file->records.size };

        int r = read_into(container->source, file->records.offset, &margins.before, error);
        if (r < 0)
                return r;
        if (margins.before.size < file->records.offset)
                return -ENODATA;
        r = read_attributes(container->header, file, &margins, error);
        if (r < 0)
                return r;

        container->offset = file->records.offset;
        container->is_unfinished = file->records.size == 0;
        if (container->is_unfinished)
                return 0;

        container->end_offset = margins.after_offset;
        r = read_after_records(container, file, &margins.after, error);
        /* `perf inject` may put them last. */
        if (r == 0 && container->header->attributes.count == 0)
                r = read_attributes(container->header, file, &margins, error);
        return r < 0 ? r : read_features(container, file, &margins, error);
}

int perf_container_begin(PerfContainer *container, Error *error) {
        FileHeader file;
        Bytes head;

        int r = byte_stream_peek(container->source, sizeof file, error, &head);
        if (r == 0)
                r = read_file_header(head, error, &file);
        if (r < 0)
                return r;

        container->end_offset = UINT64_MAX;
        if (file.size != PIPE_HEADER_BYTES)
                return begin_file(container, &file, error);
        byte_stream_skip(container->source, PIPE_HEADER_BYTES);
        container->offset = PIPE_HEADER_BYTES;
        return 0;
}

/* Returns 1, or 0 if the bytes do not hold all of it; `head` is then zero, or tells its size. */
static int split_record(Bytes bytes, uint64_t offset, Error *error, PerfDataRecord *ret) {
        Cursor cursor = cursor_make(bytes.data, bytes.size, 0);

        cursor_copy(&cursor, &ret->head, sizeof ret->head);
        if (cursor.failed)
                return 0;
        if (ret->head.size < sizeof ret->head || ret->head.type == 0 || ret->head.type > MAX_RECORD_TYPE)
                return error_damage(error, offset, ": no record starts there");
        ret->body = cursor_split(&cursor, ret->head.size - sizeof ret->head);
        ret->offset = offset;
        return !cursor.failed;
}

static int read_stored(PerfContainer *container, Error *error, PerfDataRecord *ret) {
        ByteStream *stream = container->copy ?: container->source;
        Bytes bytes;

        if (container->offset >= container->end_offset)
                return 0;
        for (size_t wanted = sizeof ret->head;; wanted = ret->head.size) {
                int r = byte_stream_peek(stream, wanted, error, &bytes);
                if (r == 0)
                        r = split_record(bytes, container->offset, error, ret);
                /* A crash leaves zeros, and a kill the start of what follows the records. */
                if (r == -EBADMSG && container->is_unfinished) {
                        *error = (Error){ 0 };
                        container->cut_short = true;
                        return 0;
                }
                if (r < 0)
                        return r;
                if (r > 0)
                        break;
                if (bytes.size < wanted) {
                        container->cut_short |=
                                bytes.size > 0 || stream->cut_short || container->end_offset != UINT64_MAX;
                        return 0;
                }
        }
        if (ret->head.size > container->end_offset - container->offset)
                return error_damage(error, container->offset, ": a record reaches past the last");
        byte_stream_skip(stream, ret->head.size);
        container->offset += ret->head.size;
        return 1;
}

/* All packed records are one zstd stream, and a record within may lie across several. */
static int unpack_more(PerfContainer *container, Error *error) {
        Buffer *unpacked = &container->unpacked;

        if (container->unpacked_position > 0)
                buffer_consume(unpacked, TAKE_GENERIC(container->unpacked_position, 0));
        ZSTD_outBuffer out = { .dst = buffer_reserve(unpacked, UNPACK_BYTES), .size = UNPACK_BYTES };
        if (!container->unpacker)
                container->unpacker = ZSTD_createDCtx();
        if (!out.dst || !container->unpacker)
                return -ENOMEM;

        size_t result = ZSTD_decompressStream(container->unpacker, &out, &container->packed);
        if (ZSTD_isError(result))
                return error_damage(error, container->packed_offset, ": zstd says \"%s\"",
                                    ZSTD_getErrorName(result));
        unpacked->size += out.pos;
        container->unpacked_bytes += out.pos;
        container->may_unpack_more = out.pos == out.size || container->packed.pos < container->packed.size;
        if (container->unpacked_bytes > EXPANSION_STRETCH_BYTES &&
            container->unpacked_bytes / MAX_ZSTD_EXPANSION > container->offset)
                return error_set(error, -EFBIG, "expands more than %d times, as a decompression bomb does",
                                 MAX_ZSTD_EXPANSION);
        return 0;
}

static int read_unpacked(PerfContainer *container, Error *error, PerfDataRecord *ret) {
        for (const Buffer *unpacked = &container->unpacked;;) {
                int r = 0;
                if (container->unpacked_position < unpacked->size)
                        r = split_record(scan_from((Bytes){ unpacked->data, unpacked->size },
                                                   container->unpacked_position),
                                         container->packed_offset, error, ret);
                if (r > 0)
                        container->unpacked_position += ret->head.size;
                if (r != 0 || !container->may_unpack_more)
                        return r;
                r = unpack_more(container, error);
                if (r < 0)
                        return r;
        }
}

/* The bytes stay in the stream's window, as nothing is read until they are used up. */
static int take_packed(PerfContainer *container, PerfDataRecord *record) {
        Cursor *body = &record->body;
        Bytes bytes = cursor_bytes(body, record->head.type == PERF_TOOL_COMPRESSED ? cursor_remaining(body)
                                                                                   : cursor_u64(body));

        container->packed = (ZSTD_inBuffer){ .src = bytes.data, .size = bytes.size };
        container->packed_offset = record->offset;
        container->may_unpack_more = bytes.size > 0;
        return body->failed ? -EBADMSG : 0;
}

/* It follows its record, and is no part of that. */
static int take_tracing_data(PerfContainer *container, PerfDataRecord *record, Error *error) {
        Buffer *data = &container->header->tracing_data;
        uint32_t size = cursor_u32(&record->body);

        if (size > MAX_MARGIN_BYTES)
                return -EBADMSG;
        buffer_clear(data);
        int r = read_into(container->copy ?: container->source, size, data, error);
        container->offset += data->size;
        container->cut_short |= data->size < size;
        return r;
}

static int take_tool_record(PerfContainer *container, PerfDataRecord *record, bool was_packed, Error *error) {
        switch (record->head.type) {
        case PERF_TOOL_COMPRESSED:
        case PERF_TOOL_COMPRESSED_PADDED:
                return was_packed ? -EBADMSG : take_packed(container, record);
        case PERF_TOOL_TRACING_DATA:
                return was_packed ? -EBADMSG : take_tracing_data(container, record, error);
        case PERF_TOOL_AUXTRACE_INFO:
        case PERF_TOOL_AUXTRACE:
                return error_set(
                        error, -EOPNOTSUPP,
                        "holds an AUX trace, as of Intel PT or Arm SPE. Have perf make samples of it: "
                        "`perf script --itrace=i100usg -F +pid -i perf.data | tracectl convert - --event "
                        "instructions`");
        case PERF_TOOL_STAT_CONFIG:
                return refuse_counts(error);
        default:
                return perf_header_add_record(container->header, record->head, record->body);
        }
}

int perf_container_next(PerfContainer *container, Error *error, PerfDataRecord *ret) {
        for (;;) {
                int r = read_unpacked(container, error, ret);
                bool was_packed = r > 0;
                if (r == 0)
                        r = read_stored(container, error, ret);
                if (r == 0)
                        container->cut_short |= container->unpacked_position < container->unpacked.size;
                if (r <= 0 || ret->head.type < PERF_TOOL_ATTR || ret->head.type == PERF_TOOL_FINISHED_ROUND)
                        return r;

                r = take_tool_record(container, ret, was_packed, error);
                if (r < 0)
                        return explain(r, ret->offset, "one of perf's own records", error);
        }
}

int perf_container_finish(PerfContainer *container, Error *error) {
        ByteStream *source = container->source;
        int r = byte_stream_drain(source, error);

        container->cut_short |= source->cut_short;
        return r;
}
