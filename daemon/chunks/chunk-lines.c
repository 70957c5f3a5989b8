#include "daemon/chunks/chunk-lines.h"

#include "common/base/hash.h"

/* Each costs 48 bytes until its lines come. */
#define MAX_AWAITED_ADDRESSES 131072

typedef struct Awaited {
        uint64_t key, link_address;
        uint64_t mapping_id, address;
        uint32_t path, function; /* texts */
        int64_t time_ns;         /* of its first sample */
} Awaited;

struct ChunkLines {
        NettraceWriter *writer;
        StackEncoder *stacks;
        LineFinder *finder;
        uint64_t finder_version; /* when all that had come was written */
        IdMap digest_by_mapping;
        IdMap seen;             /* the set of digests of a mapping and an address */
        ARRAY(Awaited) awaited; /* in order of time */
        int64_t given_up_ns;    /* the first sample of an address that will get none */
        Interner texts;
        LineChain chain;
        SourceLine spelled[SOURCE_MAX_FRAMES];
};

int chunk_lines_new(NettraceWriter *writer, StackEncoder *stacks, LineFinder *finder, ChunkLines **ret) {
        ChunkLines *lines = calloc(1, sizeof *lines);
        if (!lines)
                return -ENOMEM;

        lines->writer = writer;
        lines->stacks = stacks;
        lines->finder = finder;
        lines->given_up_ns = INT64_MAX;
        *ret = lines;
        return 0;
}

void chunk_lines_free(ChunkLines *lines) {
        if (!lines)
                return;
        id_map_deinit(&lines->digest_by_mapping);
        id_map_deinit(&lines->seen);
        ARRAY_DEINIT(&lines->awaited);
        interner_deinit(&lines->texts);
        free(lines);
}

int chunk_lines_add_mapping(ChunkLines *lines, const UniversalMapping *mapping) {
        const uint64_t parts[] = { mapping->start, mapping->end, mapping->file_offset, mapping->metadata_id,
                                   hash_bytes(mapping->file_name.data, mapping->file_name.size,
                                              hash_seed()) };

        return id_map_put_number(&lines->digest_by_mapping, mapping->id,
                                 hash_bytes(parts, sizeof parts, hash_seed()) | 1);
}

int chunk_lines_is_new(ChunkLines *lines, const NativeAddress *at) {
        const uint64_t parts[] = { id_map_get_number(&lines->digest_by_mapping, at->mapping->id)
                                           ?: at->mapping->id,
                                   mapped_file_lines_key(at->file), at->address };
        uint64_t digest = hash_bytes(parts, sizeof parts, hash_seed());

        return id_map_get_number(&lines->seen, digest) ? 0 : id_map_put_number(&lines->seen, digest, true) ?: 1;
}

static int write_chain(ChunkLines *lines, const NettraceOrigin *origin, uint64_t mapping_id, uint64_t address,
                       const char *path, const char *function) {
        const SourceLocation location = { .lines = lines->spelled,
                                          .line_count = lines->chain.count,
                                          .mapping = bytes_of_text(path),
                                          .symbol.function = bytes_of_text(function) };
        const Bytes module = source_line_of_mapping(location.mapping).module;

        for (size_t i = 0; i < location.line_count; i++) {
                const SourceFrame *frame = &lines->chain.frames[i];
                lines->spelled[i] = (SourceLine){
                        .module = module,
                        .function = bytes_of_text(i + 1 < location.line_count ? frame->function : function),
                        .file = bytes_of_text(frame->file),
                        .line = frame->line,
                };
        }
        return location.line_count > 0
                       ? stack_encoder_add_lines(lines->stacks, origin, mapping_id, address, &location)
                       : 0;
}

int chunk_lines_add(ChunkLines *lines, const NettraceOrigin *origin, const NativeAddress *at,
                    const char *function) {
        Awaited awaited = { .key = mapped_file_lines_key(at->file),
                            .link_address = at->link_address,
                            .mapping_id = at->mapping->id,
                            .address = at->address,
                            .time_ns = origin->timestamp_ns };

        LinesState state = line_finder_get(lines->finder, awaited.key, at->link_address, &lines->chain);
        if (state == LINES_KNOWN)
                return write_chain(lines, origin, awaited.mapping_id, at->address, at->path, function);
        if ((state == LINES_UNKNOWN &&
             !line_finder_ask(lines->finder, at->file, at->tid, at->link_address, function)) ||
            lines->awaited.count == MAX_AWAITED_ADDRESSES) {
                lines->given_up_ns = MIN(lines->given_up_ns, awaited.time_ns);
                return 0;
        }

        if (interner_put(&lines->texts, at->path, strlen(at->path), &awaited.path) < 0 ||
            interner_put(&lines->texts, function, strlen(function), &awaited.function) < 0 ||
            ARRAY_APPEND(&lines->awaited, awaited) < 0)
                return -ENOMEM;
        if (lines->awaited.count == MAX_AWAITED_ADDRESSES / 2)
                line_finder_hurry(lines->finder);
        return 0;
}

int chunk_lines_add_late(ChunkLines *lines, size_t max_bytes) {
        if (lines->awaited.count == 0 || lines->finder_version == line_finder_version(lines->finder))
                return 0;

        size_t kept = 0;
        int r = 0;
        lines->finder_version = line_finder_version(lines->finder);
        ARRAY_FOREACH(awaited, &lines->awaited) {
                LinesState state = LINES_COMING;
                if (r >= 0 && nettrace_writer_pending_bytes(lines->writer) < max_bytes)
                        state = line_finder_get(lines->finder, awaited->key, awaited->link_address,
                                                &lines->chain);
                else
                        lines->finder_version = 0;

                /* It bears no process, as that may have exited. */
                if (state == LINES_KNOWN)
                        r = write_chain(lines, &(NettraceOrigin){ 0 }, awaited->mapping_id, awaited->address,
                                        interner_get_text(&lines->texts, awaited->path),
                                        interner_get_text(&lines->texts, awaited->function));
                else if (state == LINES_COMING)
                        lines->awaited.items[kept++] = *awaited;
                else
                        lines->given_up_ns = MIN(lines->given_up_ns, awaited->time_ns);
        }
        lines->awaited.count = kept;
        if (kept == 0)
                interner_deinit(&lines->texts);
        return r;
}

int64_t chunk_lines_lacking_since(const ChunkLines *lines, int64_t due_ns) {
        int64_t awaited_ns = lines->awaited.count > 0 ? lines->awaited.items[0].time_ns : INT64_MAX;
        return awaited_ns < due_ns ? MIN(awaited_ns, lines->given_up_ns) : lines->given_up_ns;
}

size_t chunk_lines_count_awaited(const ChunkLines *lines) {
        return lines->awaited.count;
}
