#include "convert/write/frames.h"

#include "common/base/text.h"
#include "common/nettrace/universal.h"

#define UNKNOWN "?"

void frames_deinit(Frames *frames) {
        interner_deinit(&frames->names);
        free(frames->by_location);
        ARRAY_DEINIT(&frames->stack);
        buffer_deinit(&frames->scratch);
}

static int name_location(Frames *frames, const Catalog *catalog, const Location *location,
                         uint32_t *ret_frame) {
        const char *path = catalog_text(catalog, catalog_mapping(catalog, location->mapping)->file_name);
        const char *module = path_basename(path);
        Bytes function = catalog_bytes(catalog, (uint32_t) catalog_symbol(catalog, location->symbol)->name);
        Buffer *name = &frames->scratch;

        buffer_clear(name);
        buffer_append_text(name, *module ? module : UNKNOWN);
        if (!streq(path, TRUNCATED_FRAME_NAME)) {
                buffer_append_u8(name, '!');
                if (function.size == 0)
                        function = bytes_of_text(UNKNOWN);
                buffer_append(name, function.data, function.size);
        }
        return name->failed ? -ENOMEM : interner_put(&frames->names, name->data, name->size, ret_frame);
}

int frames_name_stack(Frames *frames, const Catalog *catalog, uint32_t stack_id) {
        Stack stack = catalog_stack(catalog, stack_id);

        if (!frames->by_location)
                frames->by_location = calloc(catalog->locations.count + 1, sizeof *frames->by_location);
        frames->stack.count = MAX(stack.depth, (size_t) 1);
        if (!frames->by_location || ARRAY_RESERVE(&frames->stack, frames->stack.count) < 0)
                return -ENOMEM;
        /* Viewers take an empty stack for idle time. */
        if (stack.depth == 0)
                return name_location(frames, catalog, &(Location){ 0 }, &frames->stack.items[0]);

        for (size_t i = 0; i < stack.depth; i++) {
                uint32_t location = stack.locations[i], frame;
                if (frames->by_location[location] == 0) {
                        if (name_location(frames, catalog, catalog_location(catalog, location), &frame) < 0)
                                return -ENOMEM;
                        frames->by_location[location] = frame + 1;
                }
                frames->stack.items[stack.depth - 1 - i] = frames->by_location[location] - 1;
        }
        return 0;
}
