#include "daemon/runtimes/dotnet/metadata.h"

#define METADATA_SIGNATURE 0x424a5342

Cursor metadata_find_stream(Cursor metadata, const char *name) {
        Cursor root = metadata;
        if (cursor_u32(&root) != METADATA_SIGNATURE)
                cursor_fail(&root);
        cursor_skip(&root, 2 * sizeof(uint32_t));
        cursor_skip(&root, cursor_u32(&root)); /* the version's name */
        (void) cursor_u16(&root);

        for (uint16_t left = cursor_u16(&root); left > 0 && !root.failed; left--) {
                Cursor stream = metadata;
                cursor_seek(&stream, cursor_u32(&root));
                stream = cursor_split(&stream, cursor_u32(&root));
                if (streq(cursor_string(&root), name))
                        return stream;
                cursor_skip(&root, -root.position % sizeof(uint32_t));
        }
        return cursor_make(NULL, 0, 0);
}

MetadataTables metadata_find_tables(Cursor metadata) {
        MetadataTables tables = { .rest = metadata_find_stream(metadata, "#~") };

        cursor_skip(&tables.rest, sizeof(uint32_t) + sizeof(uint16_t));
        uint16_t wide_heaps = cursor_u16(&tables.rest);
        uint64_t present = cursor_u64(&tables.rest);
        (void) cursor_u64(&tables.rest);

        tables.string_bytes = wide_heaps & 1 ? 4 : 2;
        tables.guid_bytes = wide_heaps & 2 ? 4 : 2;
        tables.blob_bytes = wide_heaps & 4 ? 4 : 2;
        for (unsigned table = 0; table < METADATA_TABLE_COUNT; table++)
                tables.rows[table] = present >> table & 1 ? cursor_u32(&tables.rest) : 0;
        return tables;
}
