#include "daemon/triggers/triggers.h"

#include <ctype.h>
#include <stdio.h>

#include "common/base/log.h"
#include "daemon/base/wall-clock.h"
#include "daemon/triggers/gauge.h"
#include "daemon/triggers/oom-pins.h"

typedef struct Trigger {
        char *word;
        TriggerRule rule;
        Gauge *gauge;          /* NULL if this host cannot measure it */
        int64_t last_below_ns; /* monotonic, like the next */
        int64_t cool_until_ns;
} Trigger;

struct Triggers {
        Recorder *recorder;
        sd_event_source *look;
        ARRAY(Trigger *) list;
};

static void trigger_free(Trigger *trigger) {
        if (!trigger)
                return;
        gauge_free(trigger->gauge);
        free(trigger->word);
        free(trigger);
}
DEFINE_CLEANUP(Trigger *, trigger_free)

static int add_trigger(Triggers *triggers, const char *word) {
        _cleanup_(trigger_freep) Trigger *trigger = calloc(1, sizeof *trigger);
        Error error = { 0 };
        if (!trigger || !(trigger->word = strdup(word)) || !trigger_rule_parse(word, &trigger->rule) ||
            ARRAY_APPEND(&triggers->list, trigger) < 0)
                return -ENOMEM;

        int r = gauge_new(&trigger->rule, &error, &trigger->gauge);
        if (r < 0)
                log_warning("the trigger %s cannot fire: %s", word, error_text(&error, r));
        TAKE_PTR(trigger);
        return 0;
}

/* One that stays keeps its cool-down. */
static void follow_settings(Triggers *triggers, const TextList *words) {
        size_t kept = 0;

        ARRAY_FOREACH(trigger, &triggers->list)
                if (text_list_contains(words, (*trigger)->word))
                        triggers->list.items[kept++] = *trigger;
                else
                        trigger_free(*trigger);
        triggers->list.count = kept;

        ARRAY_FOREACH(word, words) {
                bool is_known = false;
                ARRAY_FOREACH(trigger, &triggers->list)
                        is_known |= streq((*trigger)->word, *word);
                if (!is_known)
                        (void) add_trigger(triggers, *word);
        }
}

static void name_pin(const TriggerRule *rule, int64_t wall_ns, Pin *pin) {
        char name[128];

        (void) snprintf(name, sizeof name, "%.100s-%s", rule->unit[0] ? rule->unit : "host", rule->metric);
        for (char *letter = name; *letter; letter++)
                if (!isalnum((unsigned char) *letter) && (letter == name || !strchr("._-@", *letter)))
                        *letter = '_';
        pin_set_name(pin, name, wall_ns);
}

/* A boost that somebody has asked for stays as it is. */
static int boost(Recorder *recorder, const TriggerRule *rule, Error *error) {
        _cleanup_(settings_deinit) Settings settings = { 0 };
        const TriggerSettings *own = &recorder_settings(recorder)->triggers;
        if (recorder_status(recorder).boost || own->frequency <= recorder_settings(recorder)->frequency ||
            own->after_ns == 0)
                return 0;

        int r = settings_copy(recorder_settings(recorder), &settings);
        settings.frequency = own->frequency;
        if (r >= 0 && rule->unit[0]) {
                settings_clear_scope(&settings, SOURCE_START);
                r = text_list_add(&settings.scope.cgroups[CGROUP_BY_UNIT], rule->unit);
        }
        return r < 0 ? r : recorder_boost(recorder, &settings, own->after_ns, START_WITH_WHAT_WORKS, error);
}

static void fire(Recorder *recorder, const Trigger *trigger, double percent) {
        const TriggerSettings *settings = &recorder_settings(recorder)->triggers;
        int64_t wall_ns = clock_now_ns(CLOCK_REALTIME);
        Pin pin = { .since_ns = MAX(wall_ns - trigger->rule.duration_ns - settings->before_ns, 0),
                    .until_ns = wall_ns + settings->after_ns,
                    .is_automatic = true };
        Error error = { 0 };

        name_pin(&trigger->rule, wall_ns, &pin);
        int r = pinboard_add(store_pinboard(recorder_store(recorder)), &pin, &error);
        if (r < 0)
                log_with_fields(LOG_WARNING, LOG_EVENT("trigger", "NETTRACED_TRIGGER", trigger->word),
                                "the trigger %s fired at %.0f%%, but %s\nExport it soon: tracectl export "
                                "--since %s --until %s",
                                trigger->word, percent, error_text(&error, r),
                                format_rfc3339(pin.since_ns).text, format_rfc3339(pin.until_ns).text);
        else
                log_with_fields(
                        LOG_NOTICE,
                        LOG_EVENT("trigger", "NETTRACED_TRIGGER", trigger->word, "NETTRACED_PIN", pin.name),
                        "the trigger %s fired at %.0f%%, and has pinned %s to %s. To see it: tracectl export "
                        "--pin %s",
                        trigger->word, percent, format_rfc3339(pin.since_ns).text,
                        format_rfc3339(pin.until_ns).text, pin.name);

        r = boost(recorder, &trigger->rule, &error);
        if (r < 0)
                log_warning("the trigger %s cannot raise the rate: %s", trigger->word, error_text(&error, r));
}

static int on_look(sd_event_source *source, void *userdata) {
        Triggers *triggers = userdata;
        const TriggerSettings *settings = &recorder_settings(triggers->recorder)->triggers;

        follow_settings(triggers, &settings->rules);
        ARRAY_FOREACH(item, &triggers->list) {
                Trigger *trigger = *item;
                double percent = trigger->gauge ? gauge_read_percent(trigger->gauge) : 0;
                int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

                if (percent <= trigger->rule.percent)
                        trigger->last_below_ns = now_ns;
                else if (now_ns - trigger->last_below_ns >= trigger->rule.duration_ns &&
                         now_ns >= trigger->cool_until_ns && recorder_status(triggers->recorder).recording) {
                        trigger->cool_until_ns = now_ns + settings->cool_down_ns;
                        fire(triggers->recorder, trigger, percent);
                }
        }
        return 0;
}

/* In a turn of its own, since a boost ends the recording whose tick this is. */
static void on_tick(void *userdata) {
        (void) sd_event_source_set_enabled(((Triggers *) userdata)->look, SD_EVENT_ONESHOT);
}

/* It needs nothing of the triggers, so it still serves the recorder's last flush. */
static void on_oom_kill(Recorder *recorder, const OomKill *kill) {
        oom_pins_take(store_pinboard(recorder_store(recorder)), &recorder_settings(recorder)->triggers, kill,
                      kill->time_ns + wall_clock_offset_ns());
}

int triggers_new(sd_event *event, Recorder *recorder, Triggers **ret) {
        _cleanup_(triggers_freep) Triggers *triggers = calloc(1, sizeof *triggers);
        if (!triggers)
                return -ENOMEM;

        triggers->recorder = recorder;
        int r = sd_event_add_defer(event, &triggers->look, on_look, triggers);
        if (r < 0)
                return r;
        recorder_on_tick(recorder, on_tick, triggers);
        recorder_on_oom_kill(recorder, on_oom_kill);
        *ret = TAKE_PTR(triggers);
        return 0;
}

void triggers_free(Triggers *triggers) {
        if (!triggers)
                return;

        recorder_on_tick(triggers->recorder, NULL, NULL);
        sd_event_source_disable_unref(triggers->look);
        ARRAY_FOREACH(trigger, &triggers->list)
                trigger_free(*trigger);
        ARRAY_DEINIT(&triggers->list);
        free(triggers);
}
