#include "common/base/cgroup-path.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

#define CONTAINER_ID_DIGITS 64

typedef struct Component {
        const char *start; /* within the path */
        char text[NAME_MAX + 1];
} Component;

static bool next_component(const char **rest, Component *ret) {
        ret->start = *rest + strspn(*rest, "/");
        size_t length = strcspn(ret->start, "/");

        *rest = ret->start + length;
        (void) snprintf(ret->text, sizeof ret->text, "%.*s", (int) MIN(length, (size_t) NAME_MAX),
                        ret->start);
        return length > 0;
}

static bool has_unit_suffix(const char *name) {
        static const char *const suffixes[] = {
                ".service", ".scope", ".slice", ".socket", ".mount", ".swap"
        };

        FOREACH_ARRAY(suffix, suffixes, ELEMENTSOF(suffixes))
                if (endswith(name, *suffix))
                        return true;
        return false;
}

/* systemd puts "_" before a name that could be taken for a controller's file. */
static Bytes unit_of(const Component *component) {
        size_t skipped = component->text[0] == '_';
        if (!has_unit_suffix(component->text))
                return bytes_of_text("");
        return (Bytes){ (const uint8_t *) component->start + skipped, strlen(component->text) - skipped };
}

/* ID, RUNTIME-ID.scope or SLICE:RUNTIME:ID from Docker, containerd, CRI-O and Podman; a name from LXC and
 * nspawn. */
static Bytes container_of(const Component *component) {
        const char *text = component->text;
        const char *name = startswith(text, "lxc.payload.")
                                   ?: endswith(text, ".scope") ? startswith(text, "machine-")
                                                               : NULL;
        size_t end = strlen(text) - (endswith(text, ".scope") ? strlen(".scope") : 0);

        if (!name && end >= CONTAINER_ID_DIGITS && !strstr(text, "conmon")) { /* the monitor runs outside */
                const char *id = text + end - CONTAINER_ID_DIGITS;
                if (strspn(id, "0123456789abcdef") == CONTAINER_ID_DIGITS &&
                    (id == text || strchr("-:", id[-1])))
                        name = id;
        }
        if (!name || name >= text + end)
                return bytes_of_text("");
        return (Bytes){ (const uint8_t *) component->start + (name - text), (size_t) (text + end - name) };
}

Bytes cgroup_path_unit(const char *path) {
        for (Component component; next_component(&path, &component);)
                if (!endswith(component.text, ".slice"))
                        return unit_of(&component);
        return bytes_of_text("");
}

Bytes cgroup_path_container(const char *path) {
        Bytes innermost = bytes_of_text("");

        for (Component component; next_component(&path, &component);) {
                Bytes id = container_of(&component);
                if (id.size > 0)
                        innermost = id;
        }
        return innermost;
}

static bool is_unit(const Component *component, const char *pattern) {
        char full[PATH_MAX];

        (void) snprintf(full, sizeof full, "%s%s", pattern,
                        has_unit_suffix(pattern) || endswith(pattern, "*") ? "" : ".service");
        /* Without escapes, since unit names hold backslashes. */
        return unit_of(component).size > 0 &&
               fnmatch(full, component->text + (component->text[0] == '_'), FNM_NOESCAPE) == 0;
}

static bool is_container(const Component *component, const char *prefix) {
        Bytes id = container_of(component);
        return id.size > 0 && strlen(prefix) <= id.size && memcmp(id.data, prefix, strlen(prefix)) == 0;
}

static const char *skip_folder(const char *path, const char *folder) {
        const char *rest = startswith(path, folder);
        return rest && (!*rest || *rest == '/') ? rest : NULL;
}

static bool lies_within(const char *path, const char *group) {
        const char *in_unified = skip_folder(group, "/sys/fs/cgroup/unified");
        const char *rest = in_unified ?: skip_folder(group, "/sys/fs/cgroup") ?: group;

        for (Component wanted, found; next_component(&rest, &wanted);)
                if (!next_component(&path, &found) || !streq(wanted.text, found.text))
                        return false;
        return true;
}

bool cgroup_path_matches(const char *path, CgroupPatternKind kind, const char *pattern) {
        if (!path[0] || !pattern[0])
                return false;
        if (kind == CGROUP_BY_PATH)
                return lies_within(path, pattern);

        for (Component component; next_component(&path, &component);)
                if ((kind == CGROUP_BY_UNIT ? is_unit : is_container)(&component, pattern))
                        return true;
        return false;
}
