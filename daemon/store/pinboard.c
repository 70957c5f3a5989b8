#include "daemon/store/pinboard.h"

#include "common/base/log.h"

/* Counted apart. */
#define MAX_PINS 1000
#define MAX_LESSER_PINS 100

typedef enum Visit {
        MEASURE_ALL,
        MEASURE_UNMARKED,
        MARK, /* and measure those that were not */
} Visit;

static uint64_t visit_window(const Pinboard *board, const Pin *pin, Visit visit) {
        const StoreChunks *chunks = board->chunks;
        uint64_t bytes = 0;

        if (chunks->count == 0)
                return 0;
        for (StoreChunk *chunk = store_last_started_by(chunks, pin->since_ns) ?: chunks->items;
             chunk < chunks->items + chunks->count && chunk->start_ns < pin->until_ns; chunk++) {
                if (chunk->end_ns <= pin->since_ns ||
                    (visit != MEASURE_ALL && (chunk->is_growing || chunk->is_pinned)))
                        continue;
                chunk->is_pinned |= visit == MARK;
                bytes += store_chunk_disk_bytes(chunk);
        }
        return bytes;
}

uint64_t pinboard_size_of(const Pinboard *board, const Pin *pin) {
        return visit_window(board, pin, MEASURE_ALL);
}

uint64_t pinboard_size(const Pinboard *board) {
        uint64_t bytes = board->pinned_bytes;

        ARRAY_FOREACH(chunk, board->chunks)
                if (chunk->is_growing &&
                    (pins_cover(&board->pins, chunk, false) || pins_cover(&board->pins, chunk, true)))
                        bytes += store_chunk_disk_bytes(chunk);
        return bytes;
}

static size_t count_pins(const Pinboard *board, bool lesser) {
        size_t count = 0;

        ARRAY_FOREACH(pin, &board->pins)
                count += pin->is_lesser == lesser;
        return count;
}

static void mark_without_lesser_pins(Pinboard *board) {
        ARRAY_FOREACH(chunk, board->chunks)
                chunk->is_pinned = false;
        board->pinned_bytes = board->lesser_bytes = 0;
        ARRAY_FOREACH(pin, &board->pins)
                board->pinned_bytes += pin->is_lesser ? 0 : visit_window(board, pin, MARK);
}

static void count_lesser(Pinboard *board, uint64_t bytes) {
        board->pinned_bytes += bytes;
        board->lesser_bytes += bytes;
}

void pinboard_mark_chunks(Pinboard *board) {
        mark_without_lesser_pins(board);
        ARRAY_FOREACH(pin, &board->pins)
                count_lesser(board, pin->is_lesser ? visit_window(board, pin, MARK) : 0);
}

int pinboard_load(Pinboard *board, Disk *disk, const char *store_path, StoreChunks *chunks, Error *error) {
        *board = (Pinboard){ .chunks = chunks };

        int r = saved_file_init(&board->file, disk, store_path, PINS_FILE_NAME)
                        ?: pins_load(board->file.path, &board->pins);
        if (r < 0)
                return error_set(error, r,
                                 "cannot read the pins in %s/" PINS_FILE_NAME
                                 ": %m. Mend that file, or remove it to give up the pins.",
                                 store_path);
        pinboard_mark_chunks(board);
        return 0;
}

void pinboard_deinit(Pinboard *board) {
        saved_file_deinit(&board->file);
        pins_deinit(&board->pins);
}

static void save(Pinboard *board) {
        saved_file_replace(&board->file, pins_to_text(&board->pins));
}

static void drop(Pinboard *board, Pin *pin, const char *for_what) {
        log_with_fields(pin->is_automatic ? LOG_INFO : LOG_WARNING,
                        LOG_EVENT("pin-removed", "NETTRACED_PIN", pin->name),
                        "the %s pin %s has made way for %s", pin->is_lesser ? "lesser" : "automatic",
                        pin->name, for_what);
        pins_remove(&board->pins, pin);
}

static bool has_room_for_lesser(const Pinboard *board, uint64_t bytes, uint64_t spare_bytes) {
        return bytes == 0 || (board->pinned_bytes + bytes <= board->max_bytes &&
                              board->lesser_bytes + bytes <= spare_bytes);
}

/* Pins that took all of the spare room would be removed as soon as anything wrote a block, even the daemon.
 */
static uint64_t claimable_bytes(const Pinboard *board) {
        return board->spare_bytes / 4 * 3;
}

/* The older ones have the first claim. */
static void fit_lesser_pins(Pinboard *board, uint64_t spare_bytes, const char *for_what) {
        mark_without_lesser_pins(board);
        for (size_t i = 0; i < board->pins.count;) {
                Pin *pin = &board->pins.items[i];
                if (!pin->is_lesser)
                        i++;
                else if (has_room_for_lesser(board, visit_window(board, pin, MEASURE_UNMARKED),
                                             spare_bytes)) {
                        count_lesser(board, visit_window(board, pin, MARK));
                        i++;
                } else
                        drop(board, pin, for_what);
        }
}

bool pinboard_give_way(Pinboard *board, bool history_is_cut) {
        bool takes_history = history_is_cut && board->lesser_bytes > board->spare_bytes;
        if (board->lesser_bytes == 0 || (!takes_history && board->pinned_bytes <= board->max_bytes))
                return false;

        fit_lesser_pins(board, takes_history ? board->spare_bytes : UINT64_MAX,
                        takes_history ? "the history, as the disk is short of room" : "a lower MaxPinUse");
        save(board);
        return true;
}

/* The newest automatic pin stays if it is the newest of all but the lesser ones. */
static bool may_be_evicted(const Pinboard *board, const Pin *pin) {
        for (const Pin *later = pin + 1; pin->is_automatic && later < board->pins.items + board->pins.count;
             later++)
                if (!later->is_lesser)
                        return true;
        return false;
}

/* Once all have gone that may. */
static bool can_fit(Pinboard *board) {
        uint64_t bytes = 0;
        size_t count = 0;

        ARRAY_FOREACH(chunk, board->chunks)
                chunk->is_pinned = false;
        ARRAY_FOREACH(pin, &board->pins)
                if (!pin->is_lesser && !may_be_evicted(board, pin)) {
                        bytes += visit_window(board, pin, MARK);
                        count++;
                }
        pinboard_mark_chunks(board);
        return bytes <= board->max_bytes && count <= MAX_PINS;
}

static void evict(Pinboard *board) {
        mark_without_lesser_pins(board);
        for (size_t i = 0; i < board->pins.count &&
                           (board->pinned_bytes > board->max_bytes || count_pins(board, false) > MAX_PINS);) {
                Pin *pin = &board->pins.items[i];
                if (pin->is_lesser || !may_be_evicted(board, pin)) {
                        i++;
                        continue;
                }
                drop(board, pin, "newer ones");
                mark_without_lesser_pins(board);
        }
        fit_lesser_pins(board, UINT64_MAX, "other pins");
}

static int refuse_for_quota(const Pinboard *board, const Pin *pin, Error *error) {
        return error_set(
                error, -EDQUOT,
                "there is no room for this pin of %s: %zu pins (of at most %d) take %s of MaxPinUse's "
                "%s. Pin a shorter window, remove other pins, or raise MaxPinUse.",
                format_size(pinboard_size_of(board, pin)).text, count_pins(board, pin->is_lesser),
                pin->is_lesser ? MAX_LESSER_PINS : MAX_PINS, format_size(board->pinned_bytes).text,
                format_size(board->max_bytes).text);
}

static int check_lesser(const Pinboard *board, const Pin *pin, Error *error) {
        uint64_t bytes = visit_window(board, pin, MEASURE_UNMARKED);

        if (count_pins(board, true) >= MAX_LESSER_PINS || !has_room_for_lesser(board, bytes, UINT64_MAX))
                return refuse_for_quota(board, pin, error);
        if (!has_room_for_lesser(board, bytes, claimable_bytes(board)) || board->spare_bytes == 0)
                return error_set(error, -ENOSPC,
                                 "this pin would take the history's room, as the disk has too little beside "
                                 "MaxUse and KeepFree. Export the window, or pin it as root (sudo).");
        return 0;
}

int pinboard_add(Pinboard *board, const Pin *pin, Error *error) {
        /* Nobody is there to choose another name for an automatic pin, and its name can be foreseen. */
        Pin *namesake = pins_find(&board->pins, pin->name);
        if (namesake && namesake->is_lesser && pin->is_automatic && !pin->is_lesser) {
                drop(board, namesake, "one of that name");
                pinboard_mark_chunks(board);
        } else if (namesake)
                return error_set(error, -EEXIST,
                                 "there is already a pin %s. Choose another name, or remove that one.",
                                 pin->name);

        int r = pin->is_lesser ? check_lesser(board, pin, error) : 0;
        if (r < 0)
                return r;

        Pin copy = *pin;
        _cleanup_json_ cJSON *selection = copy.selection =
                pin->selection ? cJSON_Duplicate(pin->selection, true) : cJSON_CreateObject();
        if (!selection || ARRAY_APPEND(&board->pins, copy) < 0)
                return -ENOMEM;
        TAKE_PTR(selection);

        if (pin->is_lesser)
                count_lesser(board, visit_window(board, pin, MARK));
        else if (can_fit(board))
                evict(board);
        else {
                pins_remove(&board->pins, &board->pins.items[board->pins.count - 1]);
                pinboard_mark_chunks(board);
                return refuse_for_quota(board, pin, error);
        }
        save(board);
        return 0;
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
        pinboard_mark_chunks(board);
        save(board);
        return 0;
}

static void end_pins_at(Pinboard *board, const StoreChunk *chunk, bool disk_is_short) {
        ARRAY_FOREACH(pin, &board->pins)
                if (store_chunk_overlaps(chunk, pin->since_ns, pin->until_ns)) {
                        pin->since_ns = MIN(pin->since_ns, chunk->start_ns);
                        pin->until_ns = chunk->start_ns;
                        log_warning("the pin %s ends early, at %s, as %s", pin->name,
                                    format_rfc3339(pin->until_ns).text,
                                    disk_is_short ? "it would take the history's room. Free some space."
                                                  : "MaxPinUse is used up. Remove other pins, or raise it.");
                }
        pinboard_mark_chunks(board);
}

void pinboard_note_chunk(Pinboard *board, StoreChunk *chunk) {
        uint64_t bytes = store_chunk_disk_bytes(chunk);

        if (pins_cover(&board->pins, chunk, false)) {
                chunk->is_pinned = true;
                board->pinned_bytes += bytes;
                if (board->pinned_bytes <= board->max_bytes)
                        return;
                if (can_fit(board))
                        evict(board);
                else
                        end_pins_at(board, chunk, false);
        } else if (!pins_cover(&board->pins, chunk, true))
                return;
        else if (has_room_for_lesser(board, bytes, claimable_bytes(board))) {
                chunk->is_pinned = true;
                count_lesser(board, bytes);
                return;
        } else
                end_pins_at(board, chunk, has_room_for_lesser(board, bytes, UINT64_MAX));
        save(board);
}
