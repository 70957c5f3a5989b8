#include "convert/read/perf/perfcollect-maps.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "common/base/text.h"
#include "common/elf/perf-map.h"

/* The maps stay in memory. */
#define MAX_LINES 4000000
#define MAX_TEXT_BYTES (512 * MIB)
/* A longer line is passed over. */
#define MAX_LINE_BYTES (64 * KIB)

/* In place of a name. A map has no times, so nothing tells which of two methods a sample was in. */
#define REUSED UINT32_MAX

#define JIT_MAP_PATTERN "perf-[0-9]*.map"
#define IMAGE_LIST_PREFIX "perfinfo-"
#define IMAGE_MAP_PATTERN "*.{*}.map"

typedef struct Key {
        char text[NAME_MAX + 16];
} Key;

void perfcollect_maps_deinit(PerfcollectMaps *maps) {
        ARRAY_FOREACH(map, &maps->maps)
                range_map_deinit(map);
        ARRAY_DEINIT(&maps->maps);
        ARRAY_DEINIT(&maps->images);
        interner_deinit(&maps->names);
        interner_deinit(&maps->map_keys);
        interner_deinit(&maps->image_keys);
}

static bool matches(const char *pattern, const char *name) {
        return fnmatch(pattern, name, 0) == 0;
}

bool perfcollect_is_map(const char *file_name) {
        return matches(JIT_MAP_PATTERN, file_name) || matches(IMAGE_LIST_PREFIX "[0-9]*.map", file_name) ||
               matches(IMAGE_MAP_PATTERN, file_name);
}

/* An image's map is found by the GUID alone, since the rest of its name differs between runtimes. */
static int put_map(PerfcollectMaps *maps, const char *name, uint32_t *ret_map) {
        const char *guid = strrchr(name, '{');
        Key key;

        (void) snprintf(key.text, sizeof key.text, "%.*s", (int) strcspn(guid ? guid : name, "}"),
                        guid ? guid : name);
        for (char *letter = key.text; *letter; letter++)
                *letter = (char) tolower((unsigned char) *letter);
        int r = interner_put(&maps->map_keys, key.text, strlen(key.text), ret_map);
        return r > 0 ? ARRAY_APPEND(&maps->maps, (RangeMap){ 0 }) : r;
}

static Key image_key(uint32_t pid, const char *file_name) {
        Key key;
        (void) snprintf(key.text, sizeof key.text, "%" PRIu32 "/%.*s", pid, NAME_MAX, file_name);
        return key;
}

static int add_method(PerfcollectMaps *maps, uint32_t map, char *line) {
        PerfMapEntry entry;
        if (!perf_map_parse_line(bytes_of_text(text_trim(line)), &entry))
                return 0;

        uint32_t id;
        if (interner_put(&maps->names, entry.name.data, entry.name.size, &id) < 0)
                return -ENOMEM;

        RangeMap *ranges = &maps->maps.items[map];
        uint64_t end = entry.start + entry.size_bytes;
        uint32_t earlier = range_map_find(ranges, entry.start, end);
        return range_map_put(ranges, entry.start, end, earlier == 0 || earlier == id + 1 ? id + 1 : REUSED);
}

/* ImageLoad;PATH;{GUID};BASE; where the earliest runtimes write NILoad, and older ones no base. */
static int add_image(PerfcollectMaps *maps, uint32_t pid, char *line) {
        const char *kind = strsep(&line, ";"), *path = strsep(&line, ";"), *guid = strsep(&line, ";");
        if (!guid || guid[0] != '{' || !(streq(kind, "ImageLoad") || streq(kind, "NILoad")))
                return 0;

        LoadedImage image = { .base = line ? strtoull(line, NULL, 16) : 0 };
        Key key = image_key(pid, path_basename(path));
        uint32_t id;
        int r = put_map(maps, guid, &image.map);
        if (r < 0)
                return r;
        r = interner_put(&maps->image_keys, key.text, strlen(key.text), &id);
        if (r < 0)
                return r;
        if (r > 0)
                return ARRAY_APPEND(&maps->images, image);
        maps->images.items[id] = image;
        return 0;
}

/* Gives a line, which is empty if it was too long, or NULL at the end. */
static int read_line(ByteStream *content, Buffer *line, Error *error, char **ret_text) {
        buffer_clear(line);
        for (size_t length = 0;;) {
                Bytes bytes;
                int r = byte_stream_peek(content, 1, error, &bytes);
                if (r < 0)
                        return r;
                if (bytes.size == 0) {
                        *ret_text = NULL;
                        return 0;
                }

                const uint8_t *end = memchr(bytes.data, '\n', bytes.size);
                size_t size = end ? (size_t) (end - bytes.data) + 1 : bytes.size;
                length += size;
                if (length <= MAX_LINE_BYTES)
                        buffer_append(line, bytes.data, size);
                else
                        buffer_clear(line);
                byte_stream_skip(content, size);
                if (!end)
                        continue;

                char *text = buffer_text(line);
                if (!text)
                        return -ENOMEM;
                *ret_text = text;
                return 0;
        }
}

int perfcollect_maps_add(PerfcollectMaps *maps, const char *file_name, ByteStream *content, Error *error) {
        _cleanup_(buffer_deinit) Buffer line = { 0 };
        const char *pid_text = startswith(file_name, IMAGE_LIST_PREFIX);
        uint32_t pid = pid_text ? (uint32_t) strtoul(pid_text, NULL, 10) : 0, map = 0;
        char *text = NULL;

        int r = pid_text ? 0 : put_map(maps, file_name, &map);
        while (r >= 0 && (r = read_line(content, &line, error, &text)) == 0 && text) {
                maps->text_bytes += line.size;
                if (++maps->line_count > MAX_LINES || maps->text_bytes > MAX_TEXT_BYTES)
                        return error_set(
                                error, -EFBIG,
                                "holds maps of more than %d lines or %zu MiB. Unpack it, and name its "
                                "perf.data.txt",
                                MAX_LINES, MAX_TEXT_BYTES / MIB);
                r = pid_text ? add_image(maps, pid, text) : add_method(maps, map, text);
        }
        return r;
}

static uint32_t find_in_image(const PerfcollectMaps *maps, uint32_t pid, uint64_t address, const char *file) {
        Key key = image_key(pid, file);
        uint32_t id;
        if (!interner_find(&maps->image_keys, key.text, strlen(key.text), &id))
                return 0;

        /* perf prints an offset or an address, depending on its version. */
        const LoadedImage *image = &maps->images.items[id];
        uint32_t name = range_map_get(&maps->maps.items[image->map], address);
        return name != 0 ? name : range_map_get(&maps->maps.items[image->map], address - image->base);
}

static uint32_t find_in_jitted_code(const PerfcollectMaps *maps, uint32_t pid, uint64_t address,
                                    const char *file) {
        Key key;
        uint32_t map;

        /* In a container, the map's name has another pid than the sample. */
        if (matches(JIT_MAP_PATTERN, file))
                (void) snprintf(key.text, sizeof key.text, "%.*s", NAME_MAX, file);
        else if (!file[0] || streq(file, "[unknown]") || streq(file, "anon") || startswith(file, "memfd:"))
                (void) snprintf(key.text, sizeof key.text, "perf-%" PRIu32 ".map", pid);
        else
                return 0;
        return interner_find(&maps->map_keys, key.text, strlen(key.text), &map)
                       ? range_map_get(&maps->maps.items[map], address)
                       : 0;
}

bool perfcollect_maps_name(void *userdata, uint32_t pid, uint64_t address, Bytes dso, Bytes *ret_module,
                           Bytes *ret_function) {
        const PerfcollectMaps *maps = userdata;
        const uint8_t *slash = dso.size > 0 ? memrchr(dso.data, '/', dso.size) : NULL;
        Bytes base = slash ? (Bytes){ slash + 1, (size_t) (dso.data + dso.size - slash - 1) } : dso;
        char file[NAME_MAX + 1] = "";

        if (base.size > 0)
                memcpy(file, base.data, MIN(base.size, NAME_MAX));
        uint32_t name = find_in_image(maps, pid, address, file);
        if (name == 0)
                name = find_in_jitted_code(maps, pid, address, file);
        if (name == 0 || name == REUSED)
                return false;

        *ret_module = dso;
        *ret_function = interner_get(&maps->names, name - 1);
        return true;
}
