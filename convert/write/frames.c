#include "convert/write/frames.h"

#include "common/base/text.h"
#include "common/nettrace/universal.h"
#include "convert/stream/named-frames.h"

#define UNKNOWN "?"

void frames_deinit(Frames *frames) {
        interner_deinit(&frames->names);
        free(frames->by_location);
        ARRAY_DEINIT(&frames->stack);
        buffer_deinit(&frames->scratch);
}

static const char *path_of(const Catalog *catalog, const Location *location) {
        return catalog_text(catalog, catalog_mapping(catalog, location->mapping)->file_name);
}

bool location_marks_truncation(const Catalog *catalog, const Location *location) {
        return streq(path_of(catalog, location), TRUNCATED_FRAME_NAME);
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

static int name_location(Frames *frames, const Catalog *catalog, const Location *location,
                         uint32_t *ret_frame) {
        uint32_t symbol = (uint32_t) catalog_symbol(catalog, location->symbol)->name;
        Bytes module = bytes_of_text(path_basename(path_of(catalog, location))),
              function = catalog_bytes(catalog, symbol);
        Buffer *name = &frames->scratch;

        (void) split_dotnet_method(catalog_text(catalog, symbol), &module, &function);
        buffer_clear(name);
        bool bare = bytes_equal_text(module, BARE_FRAME_MODULE);
        append_or_unknown(name, bare ? function : module);
        if (!bare && !location_marks_truncation(catalog, location)) {
                buffer_append_u8(name, '!');
                append_or_unknown(name, function);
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
