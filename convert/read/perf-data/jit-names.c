#include "convert/read/perf-data/jit-names.h"

#include <fcntl.h>
#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/paths.h"
#include "convert/read/perf/perfcollect-maps.h"

#define MAX_MAPS_WARNED_OF 5

typedef struct Maps {
        PerfcollectMaps content;
        size_t refused_count;
} Maps;

static void maps_deinit(Maps *maps) {
        perfcollect_maps_deinit(&maps->content);
}

void jit_names_deinit(JitNames *names) {
        ARRAY_DEINIT(&names->lives);
        id_map_deinit(&names->life_by_pid);
        ARRAY_DEINIT(&names->frames);
}

static JitLife *latest_life(const JitNames *names, uint32_t pid) {
        uint64_t number = id_map_get_number(&names->life_by_pid, pid);
        return number > 0 ? &names->lives.items[number - 1] : NULL;
}

int jit_names_note_process(JitNames *names, const TaskProcess *process) {
        JitLife *latest = latest_life(names, process->pid);

        if (latest && latest->started_ns == process->started_ns)
                return 0;
        if (latest)
                latest->is_superseded = true;

        const JitLife life = { .pid = process->pid,
                               .scope = catalog_new_scope(names->context->catalog),
                               .started_ns = process->started_ns };
        return ARRAY_APPEND(&names->lives, life) < 0
                       ? -ENOMEM
                       : id_map_put_number(&names->life_by_pid, process->pid, names->lives.count);
}

void jit_names_note_exit(JitNames *names, const TaskProcess *process, int64_t time_ns) {
        JitLife *life = latest_life(names, process->pid);

        /* Of one that was there before, other threads may run on that perf does not follow. */
        if (life && life->started_ns == process->started_ns && life->started_ns != 0)
                life->ended_ns = time_ns;
}

int jit_names_locate(JitNames *names, const TaskProcess *process, const CodeMapping *mapping,
                     uint64_t address, uint32_t *ret_location) {
        Catalog *catalog = names->context->catalog;

        if (jit_names_note_process(names, process) < 0)
                return -ENOMEM;
        if (names->module == CATALOG_NONE &&
            (catalog_put_text(catalog, bytes_of_text(ANONYMOUS_MODULE), &names->module) < 0 ||
             images_put_advice(catalog,
                               "have the runtime write a perf map (/tmp/perf-PID.map), and convert the "
                               "recording on its own host",
                               &names->advice) < 0))
                return -ENOMEM;

        const Mapping row = { .start = mapping->start,
                              .end = mapping->end,
                              .file_name = names->module,
                              .metadata = names->advice };
        Location location = { .address = address, .scope = latest_life(names, process->pid)->scope };
        int r = catalog_put_mapping(catalog, &row, &location.mapping);
        if (r >= 0)
                r = catalog_put_location(catalog, &location, ret_location);
        if (r <= 0)
                return r;

        const JitFrame frame = { .location = *ret_location,
                                 .lives = { (uint32_t) id_map_get_number(&names->life_by_pid, process->pid),
                                            (uint32_t) id_map_get_number(&names->life_by_pid,
                                                                         mapping->maker_pid) } };
        return ARRAY_APPEND(&names->frames, frame);
}

/* Why the map is another process's, or NULL. */
static const char *judge(const Evidence *evidence, const JitLife *life, int64_t written_ns) {
        if (!evidence_allows_this_host(evidence))
                return "the recording is of another host";
        if (life->is_superseded)
                return "a later program had the same pid";
        if (written_ns < evidence_earliest_ns(evidence, life->started_ns))
                return "it is older than the process";
        if (life->ended_ns != 0 && written_ns > evidence_latest_ns(evidence, life->ended_ns))
                return "it was written after the process had exited; `cp -p` keeps a map's time";
        return NULL;
}

static int read_map(JitNames *names, JitLife *life, Maps *maps, Error *error) {
        _cleanup_(byte_stream_freep) ByteStream *stream = NULL;
        char path[32];

        (void) snprintf(path, sizeof path, "/tmp/perf-%" PRIu32 ".map", life->pid);
        int fd = open_plain_file(path, O_NOFOLLOW);
        struct stat status;
        if (fd < 0)
                return 0;
        if (byte_stream_from_fd(fd, fstat(fd, &status) == 0 ? (uint64_t) MIN(status.st_size, (off_t) GIB) : 0,
                                &stream) < 0)
                return -ENOMEM;

        const char *objection = judge(names->evidence, life, byte_stream_modified_ns(stream));
        int r = objection ? 0 : perfcollect_maps_add(&maps->content, path + strlen("/tmp/"), stream, error);
        if (r == -ENOMEM)
                return r;
        if (r < 0) {
                objection = r == -EFBIG ? "the maps are too large" : "it cannot be read";
                *error = (Error){ 0 };
        }
        life->has_map = !objection;
        if (objection && ++maps->refused_count <= MAX_MAPS_WARNED_OF)
                warnings_add(&names->context->warnings, "gets no names from %s: %s", path, objection);
        return 0;
}

/* Returns 1 if the map has a name for it. */
static int name_frame(JitNames *names, uint32_t location, JitLife *life, Maps *maps, Error *error) {
        Catalog *catalog = names->context->catalog;
        uint64_t address = catalog_location(catalog, location)->address;
        Bytes module, function;

        if (!TAKE_GENERIC(life->is_judged, true) && read_map(names, life, maps, error) < 0)
                return -ENOMEM;
        if (!life->has_map ||
            !perfcollect_maps_name(&maps->content, life->pid, address, bytes_of_text(""), &module, &function))
                return 0;

        const SymbolName name = symbol_name_parse(perf_stacks_spell_function(names->speller, function, true));
        Symbol symbol = { .start = address, .end = address + 1 };
        uint32_t id;
        if (names->speller->function.failed || catalog_put_symbol_name(catalog, &name, &symbol) < 0 ||
            catalog_put_symbol(catalog, &symbol, &id) < 0)
                return -ENOMEM;
        return catalog_name_location(catalog, location, id, CATALOG_NONE) ?: 1;
}

int jit_names_finish(JitNames *names, Error *error) {
        _cleanup_(maps_deinit) Maps maps = { 0 };

        ARRAY_FOREACH(frame, &names->frames) {
                int r = 0;
                FOREACH_ARRAY(life, frame->lives, ELEMENTSOF(frame->lives))
                        if (r == 0 && *life > 0)
                                r = name_frame(names, frame->location, &names->lives.items[*life - 1], &maps,
                                               error);
                if (r < 0)
                        return r;
        }
        if (maps.refused_count > MAX_MAPS_WARNED_OF)
                warnings_add(&names->context->warnings, "gets no names from %zu more perf maps",
                             maps.refused_count - MAX_MAPS_WARNED_OF);
        return 0;
}
