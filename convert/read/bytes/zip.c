#include "convert/read/bytes/zip.h"

#include <archive.h>
#include <archive_entry.h>
#include <assert.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <locale.h>

/* It brings libxml2, ICU and the C++ library along, which only a run that meets a zip should have to load. */
#define LIBRARY_NAME "libarchive.so.13"
#define LIBRARY_FUNCTIONS(F)          \
        F(archive_entry_filetype)     \
        F(archive_entry_is_encrypted) \
        F(archive_entry_pathname)     \
        F(archive_entry_size_is_set)  \
        F(archive_error_string)       \
        F(archive_filter_bytes)       \
        F(archive_read_data_block)    \
        F(archive_read_free)          \
        F(archive_read_new)           \
        F(archive_read_next_header)   \
        F(archive_read_open)          \
        F(archive_read_support_format_zip_streamable)

#define MEMBER_MAGIC 0x04034b50
#define END_MAGIC 0x06054b50
#define END_RECORD_BYTES 22
/* Small, so that the inner stream's offset is close to what has been unpacked. */
#define LENT_BYTES (16 * KIB)

typedef struct ZipStream {
        ByteStream stream;
#define DECLARE(function) __typeof__(function) *(function);
        LIBRARY_FUNCTIONS(DECLARE)
        struct archive *archive;
        struct archive_entry *member; /* NULL outside of one */
        locale_t utf8;
        Cursor unpacked;   /* what is left of libarchive's last block */
        size_t lent_bytes; /* of the inner stream's window, to libarchive */
        uint64_t entry_count;
        bool at_end, input_ended;

        /* For the callback. */
        Error *error;
        int input_status;
} ZipStream;

static la_ssize_t lend_input(struct archive *archive, void *userdata, const void **ret_data) {
        ZipStream *zip = userdata;
        Bytes packed;

        if (zip->input_status < 0)
                return ARCHIVE_FATAL;
        byte_stream_skip(zip->stream.inner, TAKE_GENERIC(zip->lent_bytes, 0));
        zip->input_status = byte_stream_peek(zip->stream.inner, 1, zip->error, &packed);
        if (zip->input_status < 0)
                return ARCHIVE_FATAL;

        zip->input_ended = packed.size == 0;
        zip->lent_bytes = MIN(packed.size, LENT_BYTES);
        *ret_data = packed.data;
        return (la_ssize_t) zip->lent_bytes;
}

/* Returns 0 if libarchive failed only because the bytes ran out. */
static int explain_failure(ZipStream *zip, Error *error) {
        if (zip->input_status < 0)
                return zip->input_status;
        if (zip->input_ended) {
                zip->at_end = zip->stream.cut_short = true;
                return 0;
        }
        if (zip->member && zip->archive_entry_is_encrypted(zip->member))
                return error_set(error, -EMEDIUMTYPE, "is an encrypted zip. Unpack it first");

        const char *reason = zip->archive_error_string(zip->archive);
        reason = reason ? reason : "unknown error";
        return error_set(error, -EBADMSG,
                         "is damaged near byte %" PRId64 "%s%.200s: libarchive says \"%.*s\"",
                         (int64_t) zip->archive_filter_bytes(zip->archive, 0), zip->member ? ", in " : "",
                         zip_member_path(&zip->stream), (int) strcspn(reason, "\n"), reason);
}

static int fill(ByteStream *stream, uint8_t *room, size_t size, Error *error, size_t *ret_size) {
        ZipStream *zip = (ZipStream *) stream;

        zip->error = error;
        *ret_size = 0;
        while (cursor_remaining(&zip->unpacked) == 0) {
                const void *data = NULL;
                size_t block_bytes = 0;
                la_int64_t offset;
                if (!zip->member || zip->at_end)
                        return 0;

                int r = zip->archive_read_data_block(zip->archive, &data, &block_bytes, &offset);
                if (r == ARCHIVE_EOF)
                        return 0;
                /* If the cut is in the sizes that follow a member, its last block comes with the failure. */
                if (r != ARCHIVE_OK) {
                        r = explain_failure(zip, error);
                        if (r < 0 || !data)
                                return r;
                }
                /* Some of its decoders go on giving empty blocks when their input has ended. */
                if (block_bytes == 0 && (zip->input_ended || zip->input_status < 0))
                        return explain_failure(zip, error);
                zip->unpacked = cursor_make(data, block_bytes, 0);
        }
        *ret_size = MIN(size, cursor_remaining(&zip->unpacked));
        cursor_copy(&zip->unpacked, room, *ret_size);
        return 0;
}

static int load_library(ZipStream *zip, Error *error) {
        void *library = dlopen(LIBRARY_NAME, RTLD_NOW | RTLD_NODELETE);
        if (!library)
                return error_set(error, -ELIBACC,
                                 "is a zip, which needs libarchive: %s. Install libarchive13", dlerror());

        bool complete = true;
#define LOAD(function) complete &= (zip->function = dlsym(library, #function)) != NULL;
        LIBRARY_FUNCTIONS(LOAD)
        (void) dlclose(library);
        return complete ? 0 : error_set(error, -ELIBBAD, "is a zip, which needs a newer " LIBRARY_NAME);
}

static int open_archive(ZipStream *zip, Error *error) {
        int r = load_library(zip, error);
        if (r < 0)
                return r;

        zip->archive = zip->archive_read_new();
        if (!zip->archive || zip->archive_read_support_format_zip_streamable(zip->archive) != ARCHIVE_OK)
                return -ENOMEM;
        if (zip->archive_read_open(zip->archive, zip, NULL, lend_input, NULL) != ARCHIVE_OK)
                return explain_failure(zip, error);
        return 0;
}

/* Gives less than a whole record if the stream ends first. */
static int find_end_record(ByteStream *packed, Error *error, Bytes *ret) {
        static const uint32_t magic = END_MAGIC;

        for (;;) {
                int r = byte_stream_peek(packed, END_RECORD_BYTES, error, ret);
                if (r < 0 || ret->size < END_RECORD_BYTES)
                        return r;

                const uint8_t *found = memmem(ret->data, ret->size, &magic, sizeof magic);
                if (found == ret->data)
                        return 0;
                byte_stream_skip(packed, found ? (size_t) (found - ret->data) : ret->size - sizeof magic);
        }
}

/* libarchive stops where the directory starts, and silently passes over a member whose header is ruined. */
static int check_end(ZipStream *zip, Error *error) {
        ByteStream *packed = zip->stream.inner;
        uint64_t used_bytes = (uint64_t) zip->archive_filter_bytes(zip->archive, 0);
        Bytes bytes;

        zip->at_end = true;
        if (used_bytes > packed->offset)
                byte_stream_skip(packed, MIN(used_bytes - packed->offset, zip->lent_bytes));
        int r = find_end_record(packed, error, &bytes);
        if (r < 0)
                return r;

        Cursor record = cursor_make(bytes.data, bytes.size, packed->offset);
        cursor_skip(&record, 10);
        uint16_t entry_count = cursor_u16(&record);
        cursor_skip(&record, 8);
        size_t size = END_RECORD_BYTES + (size_t) cursor_u16(&record); /* with the comment */
        r = byte_stream_peek(packed, size, error, &bytes);
        zip->stream.cut_short = r == 0 && bytes.size < size;
        if (r < 0 || zip->stream.cut_short)
                return r;
        if (entry_count != UINT16_MAX && entry_count > zip->entry_count)
                return error_set(error, -EBADMSG,
                                 "is damaged before byte %" PRIu64
                                 ": the zip lists %u members and holds %" PRIu64,
                                 packed->offset, entry_count, zip->entry_count);

        byte_stream_skip(packed, size);
        r = byte_stream_skip_padding(packed, error);
        return r <= 0 ? r
                      : error_set(error, -EBADMSG,
                                  "is damaged near byte %" PRIu64 ": data follows the end of the zip",
                                  packed->offset);
}

static int read_header(ZipStream *zip, struct archive_entry **ret) {
        /* libarchive drops a name that the locale cannot spell. */
        locale_t before = uselocale(zip->utf8);
        int r = zip->archive_read_next_header(zip->archive, ret);
        (void) uselocale(before);
        return r;
}

int zip_next_member(ByteStream *stream, Error *error) {
        assert(byte_stream_is_zip(stream));
        ZipStream *zip = (ZipStream *) stream;

        zip->error = error;
        int r = zip->archive ? 0 : open_archive(zip, error);
        while (r == 0) {
                /* libarchive may have to unpack a member to pass it, which must not escape the limit. */
                if (zip->member && (!zip->archive_entry_size_is_set(zip->member) || stream->inner->inner))
                        r = byte_stream_drain(stream, error);
                if (r < 0)
                        return r;

                bool cut_short = stream->cut_short;
                byte_stream_reset(stream);
                stream->cut_short = cut_short;
                zip->unpacked = (Cursor){ 0 };
                zip->member = NULL;
                if (zip->at_end)
                        return 0;

                struct archive_entry *member;
                r = read_header(zip, &member);
                if (r == ARCHIVE_EOF)
                        return check_end(zip, error);
                if (r != ARCHIVE_OK && r != ARCHIVE_WARN)
                        return explain_failure(zip, error);
                zip->member = member;
                zip->entry_count++;
                r = zip->archive_entry_filetype(member) != AE_IFDIR;
        }
        return r;
}

const char *zip_member_path(const ByteStream *stream) {
        assert(byte_stream_is_zip(stream));
        const ZipStream *zip = (const ZipStream *) stream;
        const char *path = zip->member ? zip->archive_entry_pathname(zip->member) : NULL;
        return path ? path : "";
}

static void close_archive(ZipStream *zip) {
        if (zip->archive)
                (void) zip->archive_read_free(TAKE_PTR(zip->archive));
}

int zip_rewind(ByteStream *stream, Error *error) {
        assert(byte_stream_is_zip(stream));
        ZipStream *zip = (ZipStream *) stream;

        close_archive(zip);
        byte_stream_reset(stream);
        stream->filled_bytes = 0;
        *zip = (ZipStream){ .stream = *stream, .utf8 = zip->utf8 };
        return byte_stream_rewind(stream->inner, error);
}

bool byte_stream_is_zip(const ByteStream *stream) {
        return stream->fill == fill;
}

static void deinit(ByteStream *stream) {
        ZipStream *zip = (ZipStream *) stream;

        close_archive(zip);
        if (zip->utf8)
                freelocale(zip->utf8);
}

static bool recognises(Bytes head) {
        Cursor cursor = cursor_make(head.data, head.size, 0);
        uint32_t magic = cursor_u32(&cursor);
        return magic == MEMBER_MAGIC || magic == END_MAGIC;
}

static int open_zip(ByteStream **ret) {
        ZipStream *zip = malloc(sizeof *zip);
        if (!zip)
                return -ENOMEM;

        *zip = (ZipStream){
                .stream = { .fill = fill, .deinit = deinit, .max_expansion = MAX_DEFLATE_EXPANSION },
                .utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL),
        };
        *ret = &zip->stream;
        return 0;
}

const Compression zip_compression = { .recognises = recognises, .open = open_zip };
