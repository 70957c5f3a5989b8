#include "daemon/store/pinboard.h"

#include "common/base/log.h"

#define MAX_PINS 1000

/* Gives what its chunks take, or only those that are not marked yet. */
static uint64_t visit_window(const Pinboard *board, const Pin *pin, bool mark) {
        const StoreChunks *chunks = board->chunks;
        uint64_t bytes = 0;

        if (chunks->count == 0)
                return 0;
        for (StoreChunk *chunk = store_last_started_by(chunks, pin->since_ns) ?: chunks->items;
             chunk < chunks->items + chunks->count && chunk->start_ns < pin->until_ns; chunk++) {
                if (chunk->end_ns <= pin->since_ns || (mark && (chunk->is_growing || chunk->is_pinned)))
                        continue;
                chunk->is_pinned |= mark;
                bytes += store_chunk_disk_bytes(chunk);
        }
        return bytes;
}

static void mark_chunks(Pinboard *board) {
        ARRAY_FOREACH(chunk, board->chunks)
                chunk->is_pinned = false;
        board->pinned_bytes = 0;
        ARRAY_FOREACH(pin, &board->pins)
                board->pinned_bytes += visit_window(board, pin, true);
}

uint64_t pinboard_size_of(const Pinboard *board, const Pin *pin) {
        return visit_window(board, pin, false);
}

int pinboard_load(Pinboard *board, Error *error) {
        int r = pins_load(board->store_path, &board->pins);
        if (r < 0)
                return error_set(error, r,
                                 "cannot read the pins in %s/.pins.json: %m. Mend that file, or remove it to "
                                 "give up the pins.",
                                 board->store_path);
        mark_chunks(board);
        return 0;
}

static bool is_over_quota(const Pinboard *board) {
        return board->pinned_bytes > board->max_bytes || board->pins.count > MAX_PINS;
}

/* Never the newest pin. */
static void evict(Pinboard *board) {
        for (size_t i = 0; i + 1 < board->pins.count && is_over_quota(board);) {
                Pin *pin = &board->pins.items[i];
                if (!pin->is_automatic) {
                        i++;
                        continue;
                }
                log_with_fields(LOG_INFO, LOG_EVENT("pin-removed", "NETTRACED_PIN", pin->name),
                                "the automatic pin %s has made way for newer ones", pin->name);
                pins_remove(&board->pins, pin);
                mark_chunks(board);
        }
}

/* With the newest pin, and without the automatic ones if those may go. It leaves the marks as they should be.
 */
static bool can_fit(Pinboard *board, bool may_evict) {
        uint64_t bytes = 0;
        size_t count = 0;

        ARRAY_FOREACH(chunk, board->chunks)
                chunk->is_pinned = false;
        ARRAY_FOREACH(pin, &board->pins)
                if (!may_evict || !pin->is_automatic || pin == &board->pins.items[board->pins.count - 1]) {
                        bytes += visit_window(board, pin, true);
                        count++;
                }
        mark_chunks(board);
        return bytes <= board->max_bytes && count <= MAX_PINS;
}

static int save(const Pinboard *board, Error *error) {
        int r = pins_save(board->store_path, &board->pins);
        return r < 0 ? error_set(error, r,
                                 "the pins cannot be written to %s: %m. This change holds only until the "
                                 "daemon restarts; free some space.",
                                 board->store_path)
                     : 0;
}

int pinboard_add(Pinboard *board, const Pin *pin, bool may_evict, Error *error) {
        if (pins_find(&board->pins, pin->name))
                return error_set(error, -EEXIST,
                                 "there is already a pin %s. Choose another name, or remove that one.",
                                 pin->name);

        Pin copy = *pin;
        _cleanup_json_ cJSON *selection = copy.selection =
                pin->selection ? cJSON_Duplicate(pin->selection, true) : cJSON_CreateObject();
        if (!selection || ARRAY_APPEND(&board->pins, copy) < 0)
                return -ENOMEM;
        TAKE_PTR(selection);

        if (!can_fit(board, may_evict)) {
                pins_remove(&board->pins, &board->pins.items[board->pins.count - 1]);
                mark_chunks(board);
                return error_set(error, -EDQUOT,
                                 "there is no room for this pin of %s: %zu pins (of at most %d) take %s of "
                                 "MaxPinUse's %s. Pin a "
                                 "shorter window, remove other pins, or raise MaxPinUse.",
                                 format_size(pinboard_size_of(board, pin)).text, board->pins.count, MAX_PINS,
                                 format_size(board->pinned_bytes).text, format_size(board->max_bytes).text);
        }
        evict(board);
        return save(board, error);
}

int pinboard_find(const Pinboard *board, const char *name, Error *error, Pin **ret) {
        Pin *pin = pins_find(&board->pins, name);
        if (!pin)
                return error_set(
                        error, -ENOENT,
                        "there is no pin \"%.200s\". `tracectl pin --list` shows those that there are.",
                        name);
        *ret = pin;
        return 0;
}

int pinboard_remove(Pinboard *board, const char *name, Error *error) {
        Pin *pin;
        int r = pinboard_find(board, name, error, &pin);
        if (r < 0)
                return r;

        pins_remove(&board->pins, pin);
        mark_chunks(board);
        return save(board, error);
}

static void end_pins_at(Pinboard *board, const StoreChunk *chunk) {
        ARRAY_FOREACH(pin, &board->pins)
                if (store_chunk_overlaps(chunk, pin->since_ns, pin->until_ns)) {
                        pin->since_ns = MIN(pin->since_ns, chunk->start_ns);
                        pin->until_ns = chunk->start_ns;
                        log_warning("the pin %s ends early, at %s, as MaxPinUse is used up. Remove other "
                                    "pins, or raise it.",
                                    pin->name, format_rfc3339(pin->until_ns).text);
                }
        mark_chunks(board);
}

void pinboard_note_chunk(Pinboard *board, StoreChunk *chunk) {
        Error error = { 0 };
        if (!pins_cover(&board->pins, chunk))
                return;

        chunk->is_pinned = true;
        board->pinned_bytes += store_chunk_disk_bytes(chunk);
        if (!is_over_quota(board))
                return;

        if (can_fit(board, true))
                evict(board);
        else
                end_pins_at(board, chunk);
        if (save(board, &error) < 0)
                log_warning("%s", error.message);
}
