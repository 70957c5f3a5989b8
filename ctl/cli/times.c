#include "ctl/cli/times.h"

#include <limits.h>
#include <stdio.h>

#include "common/base/time-parse.h"

#define ZONE_FOLDER "/usr/share/zoneinfo"

static bool parse_time_in_zone(const char *text, const char *zone, int64_t now_ns, int64_t *ret_ns) {
        char path[PATH_MAX];

        /* The C library reads the file that TZ names, and the text may come from a request to `view`. */
        if (zone[0] == '/' || strchr(zone, '.'))
                return false;
        (void) snprintf(path, sizeof path, ZONE_FOLDER "/%s", zone);

        const char *own_zone = getenv("TZ");
        _cleanup_free_ char *saved_zone = own_zone ? strdup(own_zone) : NULL;
        if (access(path, R_OK) < 0 || (own_zone && !saved_zone) || setenv("TZ", zone, true) < 0)
                return false;

        bool parsed = parse_time(text, now_ns, ret_ns) == 0;
        (void) (saved_zone ? setenv("TZ", saved_zone, true) : unsetenv("TZ"));
        tzset();
        return parsed;
}

bool resolve_wall_time(const char *text, int64_t now_ns, int64_t *ret_ns) {
        if (text[0] == '+')
                return false;
        if (parse_time(text, now_ns, ret_ns) == 0)
                return true;

        const char *space = strrchr(text, ' ');
        _cleanup_free_ char *time = space ? strndup(text, (size_t) (space - text)) : NULL;
        return time && parse_time_in_zone(time, space + 1, now_ns, ret_ns);
}

bool is_time_of_day(const char *text) {
        return text[strspn(text, " 0123456789")] == ':' && strcspn(text, ":") <= strlen(" 03");
}

bool is_same_day(int64_t a_ns, int64_t b_ns) {
        return strncmp(format_local_time(a_ns).text, format_local_time(b_ns).text, strlen("2026-12-25")) == 0;
}

int64_t member_time_ns(const cJSON *object, const char *key) {
        int64_t time_ns;
        return json_member_time(object, key, &time_ns) ? time_ns : 0;
}

ShortText member_local_time(const cJSON *object, const char *key) {
        return format_local_time(member_time_ns(object, key));
}

/* The length of the time that `text` starts with, or 0. */
static size_t match_time(const char *text, int64_t *ret_ns) {
        ShortText word = { 0 };
        size_t length = strspn(text, "0123456789-:.T");
        if (length < strlen("1970-01-01T00:00:00") || length + 1 >= sizeof word.text || text[length] != 'Z')
                return 0;
        memcpy(word.text, text, length + 1);
        return parse_time(word.text, 0, ret_ns) == 0 ? length + 1 : 0;
}

void append_with_local_times(Buffer *out, const char *message) {
        bool is_in_flag = false;

        for (bool at_word = true; *message; at_word = message[-1] == ' ') {
                int64_t time_ns;
                /* A flag's value must stay one word. */
                bool may_be_time = at_word && !TAKE_GENERIC(is_in_flag, startswith(message, "--") != NULL);
                size_t length = may_be_time ? match_time(message, &time_ns) : 0;
                if (length > 0)
                        buffer_append_text(out, format_local_time(time_ns).text);
                else
                        buffer_append(out, message, ++length);
                message += length;
        }
}
