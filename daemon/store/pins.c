#include "daemon/store/pins.h"

#include <fcntl.h>
#include <stdio.h>

#include "common/base/io.h"

#define MAX_FILE_BYTES (64 * MIB)

void pins_deinit(Pins *pins) {
        ARRAY_FOREACH(pin, pins)
                cJSON_Delete(pin->selection);
        ARRAY_DEINIT(pins);
}

int pins_load(const char *path, Pins *pins) {
        _cleanup_free_ char *text = NULL;
        int r = read_text_file(AT_FDCWD, path, MAX_FILE_BYTES, &text);
        if (r < 0)
                return r == -ENOENT ? 0 : r;

        _cleanup_json_ cJSON *list = cJSON_Parse(text);
        cJSON *item;
        if (!cJSON_IsArray(list))
                return -EBADMSG;
        cJSON_ArrayForEach(item, list) {
                Pin pin = { .is_automatic = cJSON_IsTrue(json_member(item, "automatic")),
                            .is_lesser = cJSON_IsTrue(json_member(item, "lesser")),
                            .selection = json_member(item, "selection") };
                const char *name = json_member_text(item, "name");
                if (!name || !cJSON_IsObject(pin.selection) ||
                    !json_member_time(item, "since", &pin.since_ns) ||
                    !json_member_time(item, "until", &pin.until_ns))
                        return -EBADMSG;

                (void) snprintf(pin.name, sizeof pin.name, "%s", name);
                if (ARRAY_APPEND(pins, pin) < 0)
                        return -ENOMEM;
                cJSON_DetachItemViaPointer(item, pin.selection);
        }
        return 0;
}

cJSON *pin_to_json(const Pin *pin) {
        _cleanup_json_ cJSON *item = cJSON_CreateObject();
        bool built = json_add_text(item, "name", pin->name) && json_add_time(item, "since", pin->since_ns) &&
                     json_add_time(item, "until", pin->until_ns) &&
                     json_add_bool(item, "automatic", pin->is_automatic) &&
                     json_add_bool(item, "lesser", pin->is_lesser) &&
                     json_add(item, "selection", cJSON_Duplicate(pin->selection, true));
        return built ? TAKE_PTR(item) : NULL;
}

char *pins_to_text(const Pins *pins) {
        _cleanup_json_ cJSON *list = cJSON_CreateArray();

        ARRAY_FOREACH(pin, pins)
                if (!json_add(list, NULL, pin_to_json(pin)))
                        return NULL;
        return cJSON_PrintUnformatted(list);
}

Pin *pins_find(const Pins *pins, const char *name) {
        ARRAY_FOREACH(pin, pins)
                if (streq(pin->name, name))
                        return pin;
        return NULL;
}

void pins_remove(Pins *pins, Pin *pin) {
        cJSON_Delete(pin->selection);
        memmove(pin, pin + 1, (size_t) (pins->items + --pins->count - pin) * sizeof *pin);
}

bool pins_cover(const Pins *pins, const StoreChunk *chunk, bool lesser) {
        ARRAY_FOREACH(pin, pins)
                if (pin->is_lesser == lesser && store_chunk_overlaps(chunk, pin->since_ns, pin->until_ns))
                        return true;
        return false;
}

void pin_set_name(Pin *pin, const char *name, int64_t now_ns) {
        char stamp[32] = "";
        struct tm civil;

        if (pin->is_automatic && gmtime_r(&(time_t){ now_ns / NS_PER_SEC }, &civil))
                (void) strftime(stamp, sizeof stamp, "-%Y%m%dT%H%M%SZ", &civil);
        (void) snprintf(pin->name, sizeof pin->name, "%.160s%s", name, stamp);
}
