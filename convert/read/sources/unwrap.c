#include "convert/read/sources/unwrap.h"

#include <stdio.h>

#include "convert/read/bytes/zip.h"
#include "convert/read/perf/perfcollect.h"

/* Nobody compresses more often, except to exhaust a reader. */
#define MAX_COMPRESSION_LAYERS 2

static const Compression *const compressions[] = { &zstd_compression, &gzip_compression, &zip_compression };

static const Compression *find_compression(Bytes head) {
        FOREACH_ARRAY(compression, compressions, ELEMENTSOF(compressions))
                if ((*compression)->recognises(head))
                        return *compression;
        return NULL;
}

static bool is_cut_short(const ByteStream *stream) {
        for (; stream; stream = stream->inner)
                if (stream->cut_short)
                        return true;
        return false;
}

/* Returns UNWRAPPED_PERFCOLLECT, or 0 at the member to read. */
static int choose_member(ByteStream *zip, bool (*is_trace)(Bytes head), Error *error) {
        char first[256] = "";
        int r;

        while ((r = zip_next_member(zip, error)) > 0) {
                Bytes head;
                if (perfcollect_writes(zip_member_path(zip)))
                        return UNWRAPPED_PERFCOLLECT;
                r = byte_stream_peek(zip, READER_HEAD_BYTES, error, &head);
                if (r < 0 || find_compression(head) || is_trace(head))
                        return r;
                if (!first[0])
                        (void) snprintf(first, sizeof first, "%s", zip_member_path(zip));
        }
        if (r < 0)
                return r;
        if (is_cut_short(zip))
                return -ENODATA;
        if (!first[0])
                return error_set(error, -EMEDIUMTYPE, "is an empty zip, so there are no samples in it");
        return error_set(error, -EMEDIUMTYPE,
                         "is a zip with no trace in it; its first file is %s. Unpack it, and name a file to "
                         "learn what that is",
                         first);
}

int unwrap(ByteStream **stream, bool (*is_trace)(Bytes head), Error *error, Bytes *ret_head) {
        const Compression *compression = NULL;

        for (int layers = 0;; layers++) {
                int r = byte_stream_peek(*stream, READER_HEAD_BYTES, error, ret_head);
                /* A small chunk is all head. zstd tells of the damage again when the reader gets there. */
                if (r == -EBADMSG && compression == &zstd_compression &&
                    byte_stream_peek(*stream, 0, error, ret_head) == 0 && ret_head->size > 0 &&
                    nettrace_input.recognises(*ret_head)) {
                        error->message[0] = 0;
                        return 0;
                }
                if (r < 0)
                        return r;

                compression = find_compression(*ret_head);
                if (!compression)
                        return is_cut_short(*stream) && !is_trace(*ret_head) ? -ENODATA : 0;
                if (layers == MAX_COMPRESSION_LAYERS)
                        return error_set(error, -EMEDIUMTYPE,
                                         "is compressed more than %d times over. Unpack it first",
                                         MAX_COMPRESSION_LAYERS);

                ByteStream *outer;
                r = compression->open(&outer);
                if (r < 0)
                        return r;
                outer->inner = *stream;
                *stream = outer;
                r = byte_stream_is_zip(outer) ? choose_member(outer, is_trace, error) : 0;
                if (r != 0)
                        return r;
        }
}

static int refuse_second_trace(ByteStream *zip, bool (*is_trace)(Bytes head), Error *error) {
        int r;
        while ((r = zip_next_member(zip, error)) > 0) {
                Bytes head;
                r = byte_stream_peek(zip, READER_HEAD_BYTES, error, &head);
                if (r < 0)
                        return r;
                if (find_compression(head) || is_trace(head))
                        return error_set(error, -ENOTUNIQ,
                                         "is a zip with more than one trace or archive in it; the second is "
                                         "%.200s. Unpack it, and name the files to merge",
                                         zip_member_path(zip));
        }
        return r;
}

int unwrap_finish(ByteStream *stream, bool (*is_trace)(Bytes head), Error *error) {
        for (ByteStream *layer = stream; layer->inner; layer = layer->inner) {
                int r = byte_stream_drain(layer, error);
                if (r == 0 && byte_stream_is_zip(layer))
                        r = refuse_second_trace(layer, is_trace, error);
                if (r < 0)
                        return r;
        }
        return is_cut_short(stream) ? -ENODATA : 0;
}
