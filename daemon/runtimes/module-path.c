#include "daemon/runtimes/module-path.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>

#include "common/base/text.h"

/* Of a deeper path, the outermost folders are dropped. */
#define MAX_PARTS 64
/* How far above a file its project's top is looked for, and a folder such as app/. */
#define MAX_PROJECT_DEPTH 12
#define MAX_CUSTOMARY_DEPTH 4
#define MIN_STAMP_DIGITS 6
#define GIT_GEM_DIGITS 12
#define EVALUATED_MODULE "(eval)"

#define MATCHES_ANY(name, globs) matches_any(name, globs, ELEMENTSOF(globs))

/* With no "", "." or "..". The last part is the file's name. */
typedef struct Path {
        char text[PATH_MAX];
        const char *parts[MAX_PARTS];
        size_t count;
        bool is_absolute;
} Path;

/* Where libraries are installed. The first row that matches counts, at its innermost match. */
static const struct {
        const char *parent, *folder;
        bool is_shown;
} library_folders[] = {
        { "*", "node_modules" },     { "*", "site-packages" },     { "*", "dist-packages" },
        { "lib*", "python3*" },      { "gems", "*-*", true },      { "*ruby", "[0-9].[0-9].[0-9]*" },
        { "*", "vendor_ruby" },      { "*", "site_ruby" },         { "*", "*.phar", true },
        { "*", "wp-content", true }, { "*", "wp-includes", true }, { "*", "wp-admin", true },
        { "*", "vendor", true },     { "share", "php" },           { "share", "nodejs" },
};

static const char *const manifests[] = { "pyproject.toml", "setup.py",  "requirements.txt", "manage.py",
                                         "Gemfile",        "config.ru", "composer.json",    "package.json" };
static const char *const customary_folders[] = { "app", "lib", "src", "config", "public", "includes" };
/* These hold applications, and are part of none. */
static const char *const shared_folders[] = { "",         "/home",     "/home/*",  "/root",    "/opt",
                                              "/srv",     "/tmp",      "/usr",     "/usr/lib", "/usr/local",
                                              "/usr/src", "/var",      "/var/lib", "/var/tmp", "/var/www",
                                              "/mnt",     "/usr/share" };

static bool matches_any(const char *name, const char *const *globs, size_t count) {
        FOREACH_ARRAY(glob, globs, count)
                if (fnmatch(*glob, name, FNM_PATHNAME) == 0)
                        return true;
        return false;
}

static const char *extension_of(const char *name) {
        return strrchr(name, '.') ?: "";
}

void folder_content_add(FolderContent *content, const char *name, const char *extension) {
        FOREACH_ARRAY(manifest, manifests, ELEMENTSOF(manifests))
                content->has_manifest |= streq(name, *manifest);
        content->is_package |= streq(name, "__init__.py");
        content->has_source |= extension[0] && streq(extension_of(name), extension);
}

static void split(char *text, Path *path) {
        path->is_absolute = text[0] == '/';
        for (const char *part; (part = strsep(&text, "/"));) {
                if (streq(part, ".."))
                        path->count -= path->count > 0;
                else if (part[0] && !streq(part, ".")) {
                        if (path->count == MAX_PARTS) {
                                memmove(path->parts, path->parts + 1, --path->count * sizeof *path->parts);
                                path->is_absolute = false;
                        }
                        path->parts[path->count++] = part;
                }
        }
}

static void append_parts(const Path *path, size_t first, size_t end, Buffer *text) {
        for (size_t i = first; i < end; i++) {
                buffer_append_u8(text, '/');
                buffer_append_text(text, path->parts[i]);
        }
}

/* "rack-3.1.8", "http-2-1.0.2", "nokogiri-1.18.1-x86_64-linux", or from git "rails-0a1b2c3d4e5f". Returns 0
 * for any other name. */
static size_t gem_name_length(const char *folder) {
        for (const char *dash = folder; (dash = strchr(dash, '-')); dash++) {
                size_t digits = strspn(dash + 1, "0123456789"), hex = strspn(dash + 1, "0123456789abcdef");
                if ((digits > 0 && dash[1 + digits] == '.') || (hex == GIT_GEM_DIGITS && dash[1 + hex] == 0))
                        return (size_t) (dash - folder);
        }
        return 0;
}

static bool find_library(const Path *path, size_t *ret_first) {
        FOREACH_ARRAY(row, library_folders, ELEMENTSOF(library_folders))
                for (size_t i = path->count - 1; i-- > 0;)
                        if (fnmatch(row->folder, path->parts[i], 0) == 0 &&
                            fnmatch(row->parent, i > 0 ? path->parts[i - 1] : "", 0) == 0) {
                                *ret_first = i + !row->is_shown;
                                return true;
                        }
        return false;
}

/* A date, a commit or a version. */
static bool is_stamped(const char *name) {
        size_t digits = 0;

        for (const char *letter = name; *letter; letter++)
                digits += isdigit((unsigned char) *letter) != 0;
        return digits >= MIN_STAMP_DIGITS || fnmatch("*[0-9].[0-9]*", name, 0) == 0;
}

static bool is_release(const Path *path, size_t index) {
        return streq(path->parts[index], "current") ||
               (index > 0 && streq(path->parts[index - 1], "releases") &&
                strpbrk(path->parts[index], "0123456789"));
}

static bool can_be_imported(const char *name) {
        return !isdigit((unsigned char) name[0]) && !strpbrk(name, "-. ");
}

/* Valid until the next call. */
static const char *spell_folder(const Path *path, size_t count, Buffer *text) {
        buffer_clear(text);
        append_parts(path, 0, count, text);
        return buffer_text(text) ?: "";
}

static bool is_shared(const Path *path, size_t count, Buffer *scratch) {
        return path->is_absolute && MATCHES_ANY(spell_folder(path, count, scratch), shared_folders);
}

/* Returns the index of the first part below the application's top folder. */
static size_t find_application(const Path *path, FolderReader *read_folder, void *userdata) {
        _cleanup_(buffer_deinit) Buffer scratch = { 0 };
        const size_t file = path->count - 1;
        size_t first = file;
        bool in_package = false, in_customary = false;

        for (size_t below = file; below > 0 && file - below < MAX_PROJECT_DEPTH; below--) {
                if (is_shared(path, below, &scratch))
                        break;

                const char *name = path->parts[below - 1];
                FolderContent content = { 0 };
                if (path->is_absolute)
                        content = read_folder(spell_folder(path, below, &scratch),
                                              extension_of(path->parts[file]), userdata);
                if (content.is_package && !content.has_manifest && can_be_imported(name) &&
                    !is_release(path, below - 1)) {
                        first = below - 1;
                        in_package = true;
                        continue;
                }
                if (in_package || content.has_manifest || is_release(path, below - 1))
                        return below;

                if (content.has_source && first == below + 1)
                        first = below;
                if (is_stamped(name))
                        break;
                if (!in_customary && file - below < MAX_CUSTOMARY_DEPTH &&
                    MATCHES_ANY(name, customary_folders) && !is_shared(path, below - 1, &scratch)) {
                        first = below - 1;
                        in_customary = true;
                }
        }
        return first;
}

/* Ruby has "<internal:PATH>" for some files of its library. */
static char *unwrap(char *text) {
        if (fnmatch("<internal:/*>", text, 0) != 0)
                return text;
        text[strlen(text) - 1] = 0;
        return strchr(text, '/');
}

void module_path_cut(Bytes file, FolderReader *read_folder, void *userdata, Buffer *module) {
        Path path = { .count = 0 };
        size_t size = MIN(file.size, sizeof path.text - 1), first;
        if (size == 0)
                return;

        memcpy(path.text, file.data + file.size - size, size);
        /* Ruby names evaluated text by the path and the line of the call. */
        if (startswith(path.text, "(eval at ")) {
                buffer_append_text(module, EVALUATED_MODULE);
                return;
        }
        if (startswith(path.text, "node:")) { /* a module that is built into Node.js */
                buffer_append_text(module, path.text);
                return;
        }
        split(unwrap(path.text), &path);
        if (path.count == 0)
                return;

        bool is_library = find_library(&path, &first);
        if (!is_library)
                first = find_application(&path, read_folder, userdata);

        const char *top = path.parts[first];
        bool is_gem = is_library && first > 0 && streq(path.parts[first - 1], "gems");
        buffer_append(module, top, (is_gem ? gem_name_length(top) : 0) ?: strlen(top));
        append_parts(&path, first + 1, path.count, module);
}
