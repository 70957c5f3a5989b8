#include "daemon/runtimes/dotnet/portable-pdb.h"

#include <limits.h>

#include "daemon/runtimes/dotnet/metadata.h"

#define DOCUMENT_TABLE 0x30
#define METHOD_TABLE 0x31
/* About 10,000 statements. They are searched one by one. */
#define MAX_POINTS_BYTES (64 * KIB)
/* Rows may share their blobs, so a small file could stand for any amount. A real one shrinks. */
#define MAX_GROWTH_BYTES MIB
#define MAX_LINE 0x20000000
/* A statement this short, such as `break`, makes no call and takes no time to speak of. */
#define MAX_JUMP_BYTES 2

typedef struct Parser {
        PortablePdb pdb;
        MetadataTables tables;
        Cursor blobs;
        int64_t allowance_bytes;
} Parser;

void portable_pdb_deinit(PortablePdb *pdb) {
        buffer_deinit(&pdb->content);
        ARRAY_DEINIT(&pdb->starts);
        pdb->document_count = 0;
}

size_t portable_pdb_size_bytes(const PortablePdb *pdb) {
        return pdb->content.capacity + pdb->starts.capacity * sizeof *pdb->starts.items;
}

static void parser_deinit(Parser *parser) {
        portable_pdb_deinit(&parser->pdb);
}

/* Big-endian, in 1, 2 or 4 bytes, as the high bits of the first tell. */
static uint32_t read_bits(Cursor *cursor, unsigned *ret_bit_count) {
        uint32_t value = cursor_u8(cursor);
        if (value >= 0xe0)
                cursor_fail(cursor);

        unsigned following = value < 0x80 ? 0 : value < 0xc0 ? 1 : 3;
        *ret_bit_count = value < 0x80 ? 7 : value < 0xc0 ? 14 : 29;
        while (following-- > 0)
                value = value << 8 | cursor_u8(cursor);
        return value & ((1U << *ret_bit_count) - 1);
}

static uint32_t read_unsigned(Cursor *cursor) {
        unsigned bit_count;
        return read_bits(cursor, &bit_count);
}

/* Its sign has been rotated into the lowest bit. */
static int64_t read_signed(Cursor *cursor) {
        unsigned bit_count;
        uint32_t value = read_bits(cursor, &bit_count);
        return (int64_t) (value >> 1) - (value & 1 ? INT64_C(1) << (bit_count - 1) : 0);
}

static Cursor read_blob(Parser *parser, uint32_t index) {
        Cursor heap = parser->blobs;

        cursor_seek(&heap, index);
        Cursor blob = cursor_split(&heap, read_unsigned(&heap));
        parser->allowance_bytes -= (int64_t) blob.size;
        return blob;
}

/* A name is a separator, and the blobs of its parts. One that is damaged stays empty. */
static void add_document(Parser *parser) {
        MetadataTables *tables = &parser->tables;
        Buffer *content = &parser->pdb.content;
        Cursor name = read_blob(parser, metadata_read_index(&tables->rest, tables->blob_bytes));
        cursor_skip(&tables->rest, 2 * tables->guid_bytes + tables->blob_bytes); /* its hash and language */

        size_t start = content->size;
        uint8_t separator = cursor_u8(&name);
        while (cursor_remaining(&name) > 0) {
                Cursor part = read_blob(parser, read_unsigned(&name));
                if (part.failed || content->size - start + part.size >= PATH_MAX)
                        cursor_fail(&name);
                else
                        buffer_append(content, part.data, part.size);
                if (separator != 0 && cursor_remaining(&name) > 0)
                        buffer_append_u8(content, separator);
        }
        if (name.failed)
                content->size = start;
}

/* It becomes the document of its first point, and the points. */
static void add_method(Parser *parser) {
        MetadataTables *tables = &parser->tables;
        uint32_t document =
                metadata_read_index(&tables->rest, metadata_index_bytes(tables->rows[DOCUMENT_TABLE], 0));
        Cursor blob = read_blob(parser, metadata_read_index(&tables->rest, tables->blob_bytes));

        (void) read_unsigned(&blob); /* the signature of its variables */
        document = document ?: read_unsigned(&blob);
        Bytes points = cursor_bytes(&blob, cursor_remaining(&blob));
        if (points.size == 0 || points.size > MAX_POINTS_BYTES)
                return;
        buffer_append_uleb(&parser->pdb.content, document);
        buffer_append(&parser->pdb.content, points.data, points.size);
}

static int add_rows(Parser *parser, unsigned table, void (*add_row)(Parser *parser)) {
        PortablePdb *pdb = &parser->pdb;

        for (uint32_t left = parser->tables.rows[table]; left > 0; left--) {
                if (ARRAY_APPEND(&pdb->starts, (uint32_t) pdb->content.size) < 0)
                        return -ENOMEM;
                add_row(parser);
                if (parser->tables.rest.failed || parser->allowance_bytes < 0)
                        return -EBADMSG;
        }
        return buffer_status(&pdb->content);
}

int portable_pdb_parse(Bytes file, const PdbId *id, PortablePdb *ret) {
        const Cursor metadata = cursor_make(file.data, MIN(file.size, (size_t) INT32_MAX / 2), 0);
        _cleanup_(parser_deinit)
                Parser parser = { .tables = metadata_find_tables(metadata),
                                  .blobs = metadata_find_stream(metadata, "#Blob"),
                                  .allowance_bytes = (int64_t) (metadata.size + MAX_GROWTH_BYTES) };
        Cursor header = metadata_find_stream(metadata, "#Pdb");
        PdbId own_id;

        cursor_copy(&header, &own_id, sizeof own_id);
        if (header.failed || parser.tables.rest.failed || parser.blobs.failed)
                return -EBADMSG;
        if (memcmp(&own_id, id, sizeof own_id) != 0)
                return -ESTALE;
        FOREACH_ARRAY(rows, parser.tables.rows, DOCUMENT_TABLE) /* those are the assembly's to hold */
                if (*rows != 0)
                        return -EBADMSG;

        int r = add_rows(&parser, DOCUMENT_TABLE, add_document);
        if (r >= 0)
                r = add_rows(&parser, METHOD_TABLE, add_method);
        if (r < 0)
                return r;

        PortablePdb *pdb = &parser.pdb;
        pdb->document_count = parser.tables.rows[DOCUMENT_TABLE];
        array_shrink(&pdb->content.data, &pdb->content.capacity, pdb->content.size, 1);
        ARRAY_SHRINK(&pdb->starts);
        *ret = TAKE_STRUCT(*pdb);
        return 0;
}

static Cursor entry_at(const PortablePdb *pdb, size_t index) {
        Cursor content = cursor_make(pdb->content.data, pdb->content.size, 0);
        size_t start = pdb->starts.items[index];

        cursor_seek(&content, start);
        return cursor_split(&content,
                            (index + 1 < pdb->starts.count ? pdb->starts.items[index + 1] : content.size) -
                                    start);
}

typedef struct Point {
        int64_t offset;
        uint64_t document;
        uint32_t line; /* 0 if it is hidden */
} Point;

typedef struct Points {
        Cursor rest;
        Point latest;
        int64_t visible_line; /* the latest; -1 at first */
} Points;

/* After the last or at damage, the offset is INT64_MAX. */
static Point next_point(Points *points) {
        Cursor *rest = &points->rest;
        Point *point = &points->latest;
        uint32_t distance;

        while ((distance = read_unsigned(rest)) == 0 && point->offset >= 0 && !rest->failed)
                point->document = read_unsigned(rest);
        point->offset = MAX(point->offset, 0) + distance;

        uint32_t more_lines = read_unsigned(rest), more_columns = read_unsigned(rest);
        point->line = 0;
        if (more_lines != 0 || more_columns != 0) {
                int64_t *line = &points->visible_line;
                *line = *line < 0 ? read_unsigned(rest) : *line + read_signed(rest);
                (void) read_unsigned(rest); /* its column */
                if (*line < 0 || *line >= MAX_LINE)
                        cursor_fail(rest);
                point->line = (uint32_t) *line;
        }
        return rest->failed ? (Point){ .offset = INT64_MAX } : *point;
}

bool portable_pdb_find(const PortablePdb *pdb, uint32_t method, int64_t start, int64_t end, PdbLine *ret) {
        if (method == 0 || method > pdb->starts.count - pdb->document_count)
                return false;

        Points points = { .rest = entry_at(pdb, (size_t) pdb->document_count + method - 1),
                          .latest.offset = -1,
                          .visible_line = -1 };
        points.latest.document = cursor_uleb(&points.rest);
        Point found = points.latest, next = next_point(&points);
        for (; next.offset <= start; next = next_point(&points))
                found = next;
        while (found.line != 0 && next.offset < end) {
                Point point = TAKE_GENERIC(next, next_point(&points));
                if (point.line != 0 && (point.line != found.line || point.document != found.document) &&
                    next.offset - point.offset > MAX_JUMP_BYTES)
                        found.line = 0;
        }
        if (found.document == 0 || found.document > pdb->document_count)
                return false;

        Cursor file = entry_at(pdb, found.document - 1);
        *ret = (PdbLine){ .file = { file.data, file.size }, .line = found.line };
        return file.size > 0;
}
