#include "daemon/records/address-space.h"

/* Unmapped ranges linger, so a process that maps code at ever new addresses needs a bound. Large .NET
 * programs have a few thousand. */
#define MAX_MAPPINGS 16384
#define ALLOCATION_OVERHEAD_BYTES 16

MappingSource *mapping_source_new(const char *path, MappedFile *file) {
        size_t path_bytes = strlen(path) + 1;
        MappingSource *source = malloc(sizeof *source + path_bytes);
        if (!source) {
                mapped_file_unref(file);
                return NULL;
        }
        source->references = 1;
        source->file = file;
        memcpy(source->path, path, path_bytes);
        return source;
}

MappingSource *mapping_source_open(MappedFiles *files, uint32_t tid, const MappingReport *report) {
        MappedFile *file = NULL;
        if (mapped_files_open(files, tid, report, &file) < 0)
                return NULL;

        bool anonymous = !report->path[0] || streq(report->path, "//anon");
        MappingSource *source = mapping_source_new(anonymous ? "[anon]" : report->path, file);
        if (source)
                procfs_strip_deleted(source->path);
        return source;
}

void mapping_source_unref(MappingSource *source) {
        if (!source || --source->references > 0)
                return;
        mapped_file_unref(source->file);
        free(source);
}

void address_space_deinit(LiveAddressSpace *space) {
        ARRAY_FOREACH(mapping, &space->mappings)
                mapping_source_unref(mapping->source);
        ARRAY_DEINIT(&space->mappings);
        space->source_bytes = 0;
}

/* A file has a second copy of the path. */
static size_t source_bytes(const MappingSource *source) {
        return sizeof *source + ALLOCATION_OVERHEAD_BYTES + strlen(source->path) * (source->file ? 2 : 1);
}

size_t address_space_memory_bytes(const LiveAddressSpace *space) {
        return space->mappings.capacity * sizeof(LiveMapping) + space->source_bytes;
}

int address_space_copy(const LiveAddressSpace *space, LiveAddressSpace *ret) {
        LiveAddressSpace copy = { .last_serial = space->last_serial };
        if (ARRAY_RESERVE(&copy.mappings, space->mappings.count) < 0)
                return -ENOMEM;

        ARRAY_FOREACH(mapping, &space->mappings) {
                mapping->source->references++;
                copy.mappings.items[copy.mappings.count++] = *mapping;
        }
        *ret = copy;
        return 0;
}

static LiveMapping new_piece(LiveAddressSpace *space, const LiveMapping *whole, uint64_t start,
                             uint64_t end) {
        whole->source->references++;
        return (LiveMapping){ .start = start,
                              .end = end,
                              .file_offset = whole->file_offset + (start - whole->start),
                              .serial = ++space->last_serial,
                              .source = whole->source };
}

/* Replaces the mappings [first, last); the room is there. */
static void splice(LiveAddressSpace *space, size_t first, size_t last, const LiveMapping *pieces,
                   size_t piece_count) {
        LiveMapping *items = space->mappings.items;

        for (size_t i = first; i < last; i++) {
                space->source_bytes -= MIN(source_bytes(items[i].source), space->source_bytes);
                mapping_source_unref(items[i].source);
        }
        memmove(items + first + piece_count, items + last, (space->mappings.count - last) * sizeof *items);
        for (size_t i = 0; i < piece_count; i++) {
                items[first + i] = pieces[i];
                space->source_bytes += source_bytes(pieces[i].source);
        }
        space->mappings.count += piece_count - (last - first);
}

static void drop_oldest_without_file(LiveAddressSpace *space) {
        const LiveMapping *oldest = space->mappings.items;
        ARRAY_FOREACH(mapping, &space->mappings) {
                bool has_file = mapping->source->file, oldest_has_file = oldest->source->file;
                if (has_file != oldest_has_file ? !has_file : mapping->serial < oldest->serial)
                        oldest = mapping;
        }

        size_t index = (size_t) (oldest - space->mappings.items);
        splice(space, index, index + 1, NULL, 0);
}

int address_space_map(LiveAddressSpace *space, const MappingReport *report, MappingSource *source) {
        if (report->start >= report->end)
                return 0;
        while (space->mappings.count >= MAX_MAPPINGS)
                drop_oldest_without_file(space);
        if (ARRAY_RESERVE(&space->mappings, space->mappings.count + 2) < 0)
                return -ENOMEM;

        const LiveMapping *items = space->mappings.items;
        size_t first = ARRAY_COUNT_AT_OR_BELOW(&space->mappings, report->start);
        size_t last = ARRAY_COUNT_AT_OR_BELOW(&space->mappings, report->end - 1);
        if (first > 0 && items[first - 1].end > report->start)
                first--;

        const LiveMapping added = { .start = report->start,
                                    .end = report->end,
                                    .file_offset = report->file_offset,
                                    .source = source };
        LiveMapping pieces[3];
        size_t piece_count = 0;
        if (first < last && items[first].start < added.start)
                pieces[piece_count++] = new_piece(space, &items[first], items[first].start, added.start);
        pieces[piece_count++] = new_piece(space, &added, added.start, added.end);
        if (first < last && items[last - 1].end > added.end)
                pieces[piece_count++] = new_piece(space, &items[last - 1], added.end, items[last - 1].end);

        splice(space, first, last, pieces, piece_count);
        return 0;
}

const LiveMapping *address_space_find(const LiveAddressSpace *space, uint64_t address) {
        size_t count = ARRAY_COUNT_AT_OR_BELOW(&space->mappings, address);
        return count > 0 && address < space->mappings.items[count - 1].end ? &space->mappings.items[count - 1]
                                                                           : NULL;
}
