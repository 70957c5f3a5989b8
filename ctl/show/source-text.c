#include "ctl/show/source-text.h"

#include <ctype.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/paths.h"
#include "common/base/text.h"

/* SQLite in one file has 9 MiB. */
#define MAX_FILE_BYTES (16 * MIB)
#define MAX_BYTES_IN_ALL (512 * MIB)
#define MAX_SHOWN_BYTES 200
#define MAX_WORDS_SOUGHT 16

typedef enum Problem {
        PROBLEM_NONE,
        PROBLEM_UNREADABLE,
        PROBLEM_NOT_SOURCE,
        PROBLEM_PRIVATE,
        PROBLEM_NEWER,
        PROBLEM_DIFFERENT,
        PROBLEM_TOO_BIG,
} Problem;

static const struct {
        const char *name, *meaning;
} problems[] = {
        [PROBLEM_UNREADABLE] = { "unreadable", "not on this machine, or not readable by you" },
        [PROBLEM_NOT_SOURCE] = { "notSource", "not a file of source code" },
        [PROBLEM_PRIVATE] = { "private",
                              "not open to all users; a private folder is read only from within it" },
        [PROBLEM_NEWER] = { "newer", "changed after the program was built or recorded" },
        [PROBLEM_DIFFERENT] = { "different",
                                "lacks that function or line, so it may not be the one that was built" },
        [PROBLEM_TOO_BIG] = { "tooBig", "too much to read" },
};

const char *source_text_explain(const char *problem) {
        FOREACH_ARRAY(known, problems, ELEMENTSOF(problems))
                if (known->name && streq(known->name, problem))
                        return known->meaning;
        return "";
}

static bool is_named_as_source(const char *path) {
        static const char *const suffixes[] = {
                "c",  "h",    "cc",  "cpp", "cxx", "c++",   "hh",    "hpp",    "hxx", "inl", "ipp", "tcc",
                "cu", "s",    "asm", "rs",  "go",  "zig",   "d",     "swift",  "f",   "f90", "cs",  "fs",
                "vb", "java", "kt",  "py",  "pyx", "scala", "rb",    "rake",   "erb", "php", "js",  "mjs",
                "ts", "cjs",  "jsx", "tsx", "y",   "phtml", "razor", "cshtml", "ml",  "hs",
        };
        const char *name = path_basename(path), *dot = strrchr(name, '.');

        FOREACH_ARRAY(suffix, suffixes, dot ? ELEMENTSOF(suffixes) : 0)
                if (strcasecmp(dot + 1, *suffix) == 0)
                        return true;
        /* The headers of C++'s library have no suffix. */
        return !dot && startswith(path, "/usr/include/");
}

static bool can_all_reach(char *path) {
        struct stat status;
        bool is_open = true;

        for (char *slash = path; is_open && (slash = strchr(slash + 1, '/'));) {
                *slash = 0;
                is_open = stat(path, &status) == 0 && (status.st_mode & S_IXOTH);
                *slash = '/';
        }
        return is_open;
}

/* The caller chose to be there. Hidden folders, as in a home, hold settings and keys. */
static bool is_in_working_folder(const char *path) {
        _cleanup_free_ char *folder = getcwd(NULL, 0);
        const char *rest = folder ? startswith(path, folder) : NULL;
        return rest && rest[0] == '/' && !strstr(rest, "/.");
}

/* Code holds passwords too, as wp-config.php does. Root owns such files without having written them. */
static bool is_no_secret(char *path, const struct stat *status) {
        if (status->st_mode & S_IROTH)
                return can_all_reach(path) || is_in_working_folder(path);
        return geteuid() != 0 && status->st_uid == geteuid() && is_in_working_folder(path);
}

static int64_t modified_ns(const struct stat *status) {
        int64_t seconds = MIN(MAX(status->st_mtim.tv_sec, 0), INT64_MAX / NS_PER_SEC - 1);
        return seconds * NS_PER_SEC + status->st_mtim.tv_nsec;
}

static bool is_newer(const struct stat *status, const char *binary, int64_t recorded_ns) {
        struct stat built;
        return modified_ns(status) > recorded_ns ||
               (binary && binary[0] == '/' && stat(binary, &built) == 0 && S_ISREG(built.st_mode) &&
                modified_ns(status) > modified_ns(&built));
}

/* So that a link which appears after realpath() leads nowhere. */
static int open_without_links(const char *real_path) {
        struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS };
        return (int) syscall(SYS_openat2, AT_FDCWD, real_path, &how, sizeof how);
}

/* It judges the file that the path leads to, so a link gains nothing. Returns a Problem. */
static int read_source(const char *path, const char *binary, int64_t recorded_ns, size_t *bytes_left,
                       Buffer *content) {
        struct stat status;
        if (!is_named_as_source(path))
                return PROBLEM_NOT_SOURCE;

        _cleanup_free_ char *real_path = realpath(path, NULL);
        _cleanup_close_ int path_fd = real_path ? open_without_links(real_path) : -1;
        if (path_fd < 0 || fstat(path_fd, &status) < 0)
                return PROBLEM_UNREADABLE;
        if (!S_ISREG(status.st_mode) || !is_named_as_source(real_path))
                return PROBLEM_NOT_SOURCE;
        if (!is_no_secret(real_path, &status))
                return PROBLEM_PRIVATE;
        if (is_newer(&status, binary, recorded_ns))
                return PROBLEM_NEWER;

        size_t max_bytes = MIN(*bytes_left, MAX_FILE_BYTES);
        if ((uint64_t) status.st_size > max_bytes)
                return PROBLEM_TOO_BIG;
        *bytes_left -= (size_t) status.st_size;

        _cleanup_close_ int fd = reopen_regular_file(path_fd);
        int r = fd < 0 ? fd : read_all(fd, (size_t) status.st_size, content);
        if (r == -ENOMEM || !buffer_text(content))
                return -ENOMEM;
        if (r < 0)
                return PROBLEM_UNREADABLE;
        return memchr(content->data, 0, content->size) ? PROBLEM_NOT_SOURCE : PROBLEM_NONE;
}

/* A function is written before its lines. Compilers add to its name, so one word of it will do; and what has
 * no name in the source, as <module> and {main}, can't be checked. */
static bool mentions(const char *text, const char *frame) {
        const char *function = strchr(frame, '!') ? strchr(frame, '!') + 1 : frame;
        size_t text_bytes = strlen(text), words = 0;

        if ((strchr("<{(", function[0]) && !strstr(function, "::")) || startswith(function, "operator()") ||
            startswith(function, "Program::Main("))
                return true;
        for (size_t length; *function && words < MAX_WORDS_SOUGHT; function += MAX(length, 1)) {
                for (length = 0; isalnum((unsigned char) function[length]);)
                        length++;
                if (length > 0 && !isdigit((unsigned char) function[0])) {
                        if (memmem(text, text_bytes, function, length))
                                return true;
                        words++;
                }
        }
        return words == 0;
}

/* Ends the text after that line. NULL if it has fewer. */
static char *cut_at_line(char *text, int64_t number) {
        for (; number > 1 && text; number--)
                text = strchr(text, '\n') ? strchr(text, '\n') + 1 : NULL;
        if (!text || !*text)
                return NULL;
        *strchrnul(text, '\n') = 0;
        return text;
}

/* Without its indent, and with no tabs, which would be shown as escapes. */
static const char *tidy(char *line) {
        line = text_trim(line);

        size_t length = strnlen(line, MAX_SHOWN_BYTES);
        while (length > 0 && (line[length] & 0xc0) == 0x80)
                length--;
        line[length] = 0;
        for (char *tab = line; (tab = strchr(tab, '\t'));)
                *tab = ' ';
        return line;
}

static int add_to_row(cJSON *row, int64_t recorded_ns, size_t *bytes_left) {
        _cleanup_(buffer_deinit) Buffer content = { 0 };
        const char *path = json_member_text(row, "file");
        int64_t number = json_member_integer(row, "line");
        char *line = NULL;
        int problem = PROBLEM_NONE;

        if (path && number > 0) {
                problem =
                        read_source(path, json_member_text(row, "binary"), recorded_ns, bytes_left, &content);
                if (problem < 0)
                        return problem;
        }
        if (problem == PROBLEM_NONE && content.data) {
                line = cut_at_line((char *) content.data, number);
                if (!line || !mentions((char *) content.data, json_member_text(row, "name") ?: ""))
                        problem = PROBLEM_DIFFERENT;
        }
        return json_add_text(row, "source", line && problem == PROBLEM_NONE ? tidy(line) : NULL) &&
                               json_add_text(row, "sourceProblem", problems[problem].name)
                       ? 0
                       : -ENOMEM;
}

int source_text_add(cJSON *lines, int64_t recorded_ns) {
        const cJSON *rows = json_member(lines, "rows");
        size_t bytes_left = MAX_BYTES_IN_ALL;
        cJSON *row;

        cJSON_ArrayForEach(row, rows)
                if (add_to_row(row, recorded_ns, &bytes_left) < 0)
                        return -ENOMEM;
        return 0;
}
