#include "daemon/triggers/oom-pins.h"

#include <ctype.h>
#include <inttypes.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/time-format.h"
#include "daemon/base/cgroup-names.h"
#include "daemon/base/journal.h"

/* For the mark, and for the rest of a group that is killed. */
#define AFTER_NS NS_PER_SEC
/* A crash loop keeps its first pin and its latest ones, and leaves the rest of the room to others. */
#define MAX_PINS_OF_OWNER 3
/* The same for one whose unit or container has a new number each time, and for all of one user's. */
#define MAX_PINS_OF_FAMILY 10
#define STAMP "-20261225T165204Z"

typedef bool Kinship(const char *name, const char *prefix);

static bool has_owner(const char *name, const char *prefix) {
        return startswith(name, prefix) && strlen(name) == strlen(prefix) + strlen(STAMP);
}

/* Skips what parts words, and each word with a digit in it. */
static Bytes next_plain_word(const char **rest) {
        while (**rest) {
                Bytes word = { (const uint8_t *) *rest, strcspn(*rest, "._-@") };
                bool has_digit = strcspn(*rest, "0123456789") < word.size;

                *rest += MAX(word.size, (size_t) 1);
                if (word.size > 0 && !has_digit)
                        return word;
        }
        return bytes_of_text("");
}

static bool has_family(const char *name, const char *prefix) {
        const char *uid = startswith(startswith(prefix, "host-") ?: prefix, "oom-" USER_MANAGER);
        if (uid)
                return strncmp(name, prefix, (size_t) (uid - prefix) + strspn(uid, "0123456789") + 1) == 0;

        for (;;) {
                Bytes own = next_plain_word(&name), other = next_plain_word(&prefix);
                if (own.size != other.size || memcmp(own.data, other.data, own.size) != 0)
                        return false;
                if (own.size == 0)
                        return true;
        }
}

/* A user who may only read can name a lesser pin as they like. */
static bool is_kin(const Pin *pin, Kinship *kinship, const char *prefix) {
        return pin->is_automatic && !pin->is_lesser && kinship(pin->name, prefix);
}

/* The second oldest makes way. */
static void thin_out(Pinboard *board, Kinship *kinship, const char *prefix, size_t max_count) {
        Pin second = { 0 };
        size_t count = 0;

        ARRAY_FOREACH(pin, &board->pins)
                if (is_kin(pin, kinship, prefix) && ++count == 2)
                        second = *pin;
        if (count >= max_count && pinboard_remove(board, second.name, &(Error){ 0 }) >= 0)
                log_with_fields(LOG_INFO, LOG_EVENT("pin-removed", "NETTRACED_PIN", second.name),
                                "the automatic pin %s has made way for a later kill of its kind",
                                second.name);
}

/* The owner's latest pin, if it is that recent. */
static const Pin *find_recent(const Pinboard *board, const char *prefix, int64_t wall_ns,
                              int64_t cool_down_ns) {
        const Pin *recent = NULL;

        ARRAY_FOREACH(pin, &board->pins)
                if (is_kin(pin, has_owner, prefix) && wall_ns >= pin->since_ns &&
                    wall_ns - (pin->until_ns - AFTER_NS) < MAX(cool_down_ns, AFTER_NS))
                        recent = pin;
        return recent;
}

/* The store has a path as valid UTF-8. NULL if memory runs out. */
static cJSON *select_cgroup(const char *cgroup) {
        _cleanup_json_ cJSON *selection = cJSON_CreateObject();
        _cleanup_(buffer_deinit) Buffer path = { 0 };

        text_append_utf8(&path, bytes_of_text(cgroup));
        if (cgroup[0] && (!buffer_text(&path) || !json_add_text(cJSON_AddArrayToObject(selection, "cgroups"),
                                                                NULL, (char *) path.data)))
                return NULL;
        return TAKE_PTR(selection);
}

static int add_pin(Pinboard *board, const OomIncident *incident, const Pin *pin, Error *error) {
        if (!pin->selection)
                return -ENOMEM;
        thin_out(board, has_owner, incident->prefix, MAX_PINS_OF_OWNER);
        thin_out(board, has_family, incident->prefix, MAX_PINS_OF_FAMILY);
        return pinboard_add(board, pin, error);
}

/* Says in `text` what came of it. Returns the name of the pin that shows this kill, or NULL. */
static const char *keep(Pinboard *board, const OomIncident *incident, const Pin *pin, const Pin *recent,
                        Buffer *text) {
        Error error = { 0 };

        if (recent && pin->until_ns - AFTER_NS < recent->until_ns &&
            cJSON_Compare(recent->selection, pin->selection, true)) {
                buffer_append_text(text, ". The lead-up is pinned.");
                return recent->name;
        }
        if (recent) {
                buffer_printf(text, ". It is not pinned, as %s is within TriggerCooldownSec.", recent->name);
                return NULL;
        }

        int r = add_pin(board, incident, pin, &error);
        if (r < 0)
                buffer_printf(text, ". It is not pinned: %s", error_text(&error, r));
        else
                buffer_append_text(text, ". The lead-up is pinned.");
        return r < 0 ? NULL : pin->name;
}

void oom_pins_take(Pinboard *board, const TriggerSettings *settings, const OomKill *kill, int64_t wall_ns) {
        const OomIncident incident = oom_incident_of(kill, cgroup_find_root());
        _cleanup_(buffer_deinit) Buffer text = { 0 }, command = { 0 };
        _cleanup_json_ cJSON *selection = select_cgroup(incident.cgroup);
        Pin pin = { .since_ns = MAX(wall_ns - settings->before_ns, 0) / NS_PER_SEC * NS_PER_SEC,
                    .until_ns = (wall_ns + AFTER_NS) / NS_PER_MS * NS_PER_MS,
                    .is_automatic = true,
                    .selection = selection };
        char pid[16];

        pin_set_name(&pin, incident.prefix, wall_ns);
        oom_incident_describe(kill, &text);
        const char *pin_name =
                keep(board, &incident, &pin,
                     find_recent(board, incident.prefix, wall_ns, settings->cool_down_ns), &text);
        oom_incident_command(&incident, pin_name, pin.since_ns, pin.until_ns, &command);

        const char *words = buffer_text(&command) ?: "tracectl timeline --memory";
        (void) snprintf(pid, sizeof pid, "%" PRIu32, kill->pid);
        log_with_fields(LOG_WARNING,
                        LOG_EVENT(OOM_KILL_EVENT, "NETTRACED_PID", pid, "NETTRACED_CGROUP", kill->cgroup,
                                  "NETTRACED_COMMAND", words, pin_name ? "NETTRACED_PIN" : NULL, pin_name),
                        "%s To see %s: %s",
                        buffer_text(&text) ?: "the kernel killed a process for lack of memory.",
                        incident.suspects_by ? "who held the memory" : "what took the memory", words);
}
