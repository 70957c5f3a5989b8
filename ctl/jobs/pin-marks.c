#include "ctl/jobs/pin-marks.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "common/base/io.h"
#include "common/base/log.h"
#include "common/store/layout.h"
#include "convert/write/reports/mark-list.h"
#include "ctl/cli/times.h"
#include "ctl/jobs/call.h"

#define MAX_PINS_FILE_BYTES (16 * MIB)

static void label_pin(const ChartMark *mark, const char *name, Buffer *text) {
        if (name)
                buffer_printf(text, "pin %.200s", name);
        else
                buffer_printf(text, "%" PRIu64 " pins", mark->count);
}

static void label_trigger(const ChartMark *mark, const char *name, Buffer *text) {
        if (name)
                buffer_printf(text, "automatic pin %.200s", name);
        else
                buffer_printf(text, "%" PRIu64 " automatic pins", mark->count);
}

/* A subject is a pin's index + 1. */
static const char *name_pin(const void *pins, uint32_t subject) {
        return json_member_text(cJSON_GetArrayItem(pins, (int) subject - 1), "name") ?: "?";
}

static int add_pins(const cJSON *pins, bool automatic, bool can_select, cJSON *result) {
        _cleanup_(mark_list_deinit) MarkList list = { 0 };
        const MarkStyle style = { .kind = automatic ? "trigger" : "pin",
                                  .label = automatic ? label_trigger : label_pin,
                                  .flag = can_select ? "pin" : NULL };
        Span window = { .start_ns = member_time_ns(result, "since"),
                        .end_ns = member_time_ns(result, "until") };
        uint32_t subject = 0;
        const cJSON *pin;

        cJSON_ArrayForEach(pin, pins) {
                ChartMark mark = { .span = { .start_ns = member_time_ns(pin, "since"),
                                             .end_ns = member_time_ns(pin, "until") },
                                   .count = 1,
                                   .subject = ++subject };
                mark.span = span_intersection(mark.span, window);
                if ((bool) cJSON_IsTrue(json_member(pin, "automatic")) == automatic &&
                    mark.span.start_ns < mark.span.end_ns && mark_list_add(&list, mark) < 0)
                        return -ENOMEM;
        }
        return mark_list_to_json(&list, &style, name_pin, pins, result);
}

/* NULL if it has none. The chart is of use without them, so a failure is only a warning. */
static cJSON *read_pins(const char *folder) {
        _cleanup_close_ int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
        _cleanup_free_ char *text = NULL;
        struct stat status;
        if (fd < 0 || fstatat(fd, PINS_FILE_NAME, &status, 0) < 0)
                return NULL;

        bool is_read = S_ISREG(status.st_mode) &&
                       read_text_file(fd, PINS_FILE_NAME, MAX_PINS_FILE_BYTES, &text) >= 0;
        _cleanup_json_ cJSON *pins = is_read ? cJSON_Parse(text) : NULL;
        if (cJSON_IsArray(pins))
                return TAKE_PTR(pins);
        log_warning("the store's " PINS_FILE_NAME " is %s, so no pins are marked.",
                    is_read ? "damaged" : "not readable");
        return NULL;
}

int pin_marks_add(const Invocation *invocation, cJSON *result, Error *error) {
        _cleanup_json_ cJSON *found =
                invocation->operand_count == 1 ? read_pins(invocation->operands[0]) : NULL;
        bool is_live = invocation->operand_count == 0;

        int r = is_live ? call_daemon(invocation->socket_path, "ListPins", NULL, -1, error, &found) : 0;
        if (r < 0)
                return r;

        const cJSON *pins = is_live ? json_member(found, "pins") : found;
        return add_pins(pins, false, is_live, result) ?: add_pins(pins, true, is_live, result);
}
