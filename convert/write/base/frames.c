#include "convert/write/base/frames.h"

#include <fnmatch.h>

#include "common/base/text.h"
#include "common/nettrace/universal.h"
#include "convert/stream/named-frames.h"

#define UNKNOWN "?"

/* Marks in `by_location`. */
#define FOLDED_BY_GLOB UINT32_MAX
#define FOLDED_TIME_LEAF (UINT32_MAX - 1)

void frames_deinit(Frames *frames) {
        interner_deinit(&frames->names);
        free(frames->by_location);
        ARRAY_DEINIT(&frames->stack);
        ARRAY_DEINIT(&frames->locations);
        buffer_deinit(&frames->scratch);
}

static const char *path_of(const Catalog *catalog, const Location *location) {
        return catalog_text(catalog, catalog_mapping(catalog, location->mapping)->file_name);
}

bool location_marks_truncation(const Catalog *catalog, const Location *location) {
        return streq(path_of(catalog, location), TRUNCATED_FRAME_NAME);
}

static const char *bare_name(const Catalog *catalog, const Location *location) {
        uint32_t name = (uint32_t) catalog_symbol(catalog, location->symbol)->name;
        return streq(path_of(catalog, location), BARE_FRAME_MODULE) ? catalog_text(catalog, name) : "";
}

static bool is_running_leaf(const char *name) {
        return streq(name, LEAF_CPU_TIME) || streq(name, LEAF_UNMANAGED_CODE_TIME);
}

bool location_tells_time(const Catalog *catalog, const Location *location) {
        const char *name = bare_name(catalog, location);
        return is_running_leaf(name) || streq(name, LEAF_BLOCKED_TIME);
}

/* `RETURN-TYPE [Assembly] Type::Method(arguments)[Tier]`. A method is one frame, whatever its tier and
 * wherever its code lies. The return type may hold assemblies too, but with no space after them. */
static bool split_dotnet_method(const char *symbol, Bytes *ret_assembly, Bytes *ret_method) {
        const char *close = symbol, *open = NULL, *tier = strrchr(symbol, '[');

        while (!open && *close && (close = strstr(close + 1, "] "))) {
                open = memrchr(symbol, '[', (size_t) (close - symbol));
                if (open && (open == symbol || open[-1] != ' ' || open + 1 == close))
                        open = NULL;
        }
        if (!open || !endswith(symbol, "]") || tier <= close + 2 || tier[-1] != ')' || !strstr(close, "::"))
                return false;

        *ret_assembly = (Bytes){ (const uint8_t *) open + 1, (size_t) (close - open - 1) };
        *ret_method = (Bytes){ (const uint8_t *) close + 2, (size_t) (tier - close - 2) };
        return true;
}

static void append_or_unknown(Buffer *name, Bytes part) {
        if (part.size == 0)
                part = bytes_of_text(UNKNOWN);
        buffer_append(name, part.data, part.size);
}

/* A name as it is shown matches too, though its brackets mean something else in a glob. */
static bool matches(const char *glob, const char *name) {
        return streq(glob, name) || fnmatch(glob, name, 0) == 0;
}

static bool is_folded(const Folds *folds, const char *frame, const char *function) {
        if (folds)
                ARRAY_FOREACH(glob, folds)
                        if (matches(*glob, frame) || matches(*glob, function))
                                return true;
        return false;
}

/* Gives what `by_location` holds. */
static int name_location(Frames *frames, const Catalog *catalog, const Location *location,
                         uint32_t *ret_entry) {
        uint32_t symbol = (uint32_t) catalog_symbol(catalog, location->symbol)->name, frame;
        Bytes module = bytes_of_text(path_basename(path_of(catalog, location))),
              function = catalog_bytes(catalog, symbol);
        Buffer *name = &frames->scratch;
        size_t function_offset = 0;

        (void) split_dotnet_method(catalog_text(catalog, symbol), &module, &function);
        buffer_clear(name);
        bool bare = bytes_equal_text(module, BARE_FRAME_MODULE);
        append_or_unknown(name, bare ? function : module);
        if (!bare && !location_marks_truncation(catalog, location)) {
                buffer_append_u8(name, '!');
                function_offset = name->size;
                append_or_unknown(name, function);
        }

        const char *text = buffer_text(name);
        if (!text)
                return -ENOMEM;
        if (frames->folds_time_leaves && is_running_leaf(text))
                *ret_entry = FOLDED_TIME_LEAF;
        else if (is_folded(frames->folds, text, text + function_offset))
                *ret_entry = FOLDED_BY_GLOB;
        else if (interner_put(&frames->names, name->data, name->size, &frame) < 0)
                return -ENOMEM;
        else
                *ret_entry = frame + 1;
        return 0;
}

static int push_frame(Frames *frames, uint32_t frame, uint32_t location) {
        return ARRAY_APPEND(&frames->stack, frame) < 0 ? -ENOMEM : ARRAY_APPEND(&frames->locations, location);
}

int frames_name_stack(Frames *frames, const Catalog *catalog, uint32_t stack_id) {
        Stack stack = catalog_stack(catalog, stack_id);
        const char *stand_in = UNKNOWN "!" UNKNOWN;

        if (!frames->by_location)
                frames->by_location = calloc(catalog->locations.count + 1, sizeof *frames->by_location);
        if (!frames->by_location)
                return -ENOMEM;

        frames->stack.count = frames->locations.count = 0;
        for (size_t i = stack.depth; i-- > 0;) {
                uint32_t location = stack.locations[i], *entry = &frames->by_location[location];
                if (*entry == 0 &&
                    name_location(frames, catalog, catalog_location(catalog, location), entry) < 0)
                        return -ENOMEM;
                if (*entry == FOLDED_BY_GLOB)
                        stand_in = ALL_FOLDED_FRAME;
                else if (*entry != FOLDED_TIME_LEAF && push_frame(frames, *entry - 1, location) < 0)
                        return -ENOMEM;
        }
        if (frames->stack.count > 0)
                return 0;

        /* Viewers take an empty stack for idle time. */
        uint32_t frame;
        if (interner_put(&frames->names, stand_in, strlen(stand_in), &frame) < 0)
                return -ENOMEM;
        return push_frame(frames, frame, NO_LOCATION);
}
