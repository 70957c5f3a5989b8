#include "daemon/settings/config-file.h"

#include <fcntl.h>
#include <strings.h>

#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/text.h"

#define MAX_CONFIG_BYTES MIB
#define SECTION "[Recorder]"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static int read_content(const char *path, Buffer *content, Error *error) {
        _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
        int r = fd < 0 ? negative_errno() : read_all(fd, MAX_CONFIG_BYTES, content);
        if (r < 0)
                return error_set(
                        error, r,
                        "cannot read %s: %m. Let the daemon read it, or name another file with --config.",
                        path);
        if (!buffer_text(content))
                return -ENOMEM;
        if (strlen((const char *) content->data) != content->size)
                return error_set(error, -EINVAL, "%s holds NUL bytes, as UTF-16 does. Save it as UTF-8.",
                                 path);
        return 0;
}

int config_file_read(const char *path, SettingSource source, Settings *settings, Error *error) {
        _cleanup_(buffer_deinit) Buffer content = { 0 };
        int r = read_content(path, &content, error);
        if (r < 0)
                return r;

        char *rest = (char *) content.data;
        if (startswith(rest, BYTE_ORDER_MARK))
                rest += strlen(BYTE_ORDER_MARK);

        for (unsigned number = 1; rest; number++) {
                const char *line = text_trim(strsep(&rest, "\n"));
                if (strchr(line, '\r'))
                        return error_set(error, -EINVAL,
                                         "%s:%u: a line ends in a bare CR. Save the file with LF or CRLF.",
                                         path, number);
                if (!line[0] || line[0] == '#' || line[0] == ';' || strcasecmp(line, SECTION) == 0)
                        continue;

                /* Its keys still count: ignoring a scope would record more than was asked for. */
                if (line[0] == '[') {
                        log_warning("%s:%u: the only section is " SECTION ", not %.200s.", path, number,
                                    line);
                        continue;
                }

                r = settings_assign(settings, line, source, error);
                if (r == -ENOENT) {
                        log_warning("%s:%u: %s", path, number, error->message);
                        settings->had_unknown_key = true;
                } else if (r < 0)
                        return error_set(error, r, "%s:%u: %s", path, number, error_text(error, r));
                error->message[0] = 0;
        }
        return 0;
}
