#include "common/base/cgroup-path.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>

#define CONTAINER_ID_DIGITS 64
#define ESCAPED_DASH "\\x2d"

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

/* The text between a prefix and a suffix; empty unless it has both. */
static Bytes between(Bytes text, const char *prefix, const char *suffix) {
        size_t before = strlen(prefix), after = strlen(suffix);

        if (text.size < before + after || memcmp(text.data, prefix, before) != 0 ||
            memcmp(text.data + text.size - after, suffix, after) != 0)
                return bytes_of_text("");
        return (Bytes){ text.data + before, text.size - before - after };
}

/* ID, RUNTIME-ID.scope or SLICE:RUNTIME:ID, from Docker, containerd, CRI-O and Podman. */
static Bytes id_of(const Component *component) {
        const char *text = component->text;
        size_t end = strlen(text) - (endswith(text, ".scope") ? strlen(".scope") : 0);
        if (end < CONTAINER_ID_DIGITS || strstr(text, "conmon")) /* the monitor runs outside */
                return bytes_of_text("");

        const char *id = text + end - CONTAINER_ID_DIGITS;
        if (strspn(id, "0123456789abcdef") != CONTAINER_ID_DIGITS || (id > text && !strchr("-:", id[-1])))
                return bytes_of_text("");
        return (Bytes){ (const uint8_t *) id, CONTAINER_ID_DIGITS };
}

/* libvirt puts a number and a dash before a domain's name. */
static Bytes without_number(Bytes machine, const char *dash) {
        size_t digits = 0;

        while (digits < machine.size && isdigit(machine.data[digits]))
                digits++;
        return between((Bytes){ machine.data + digits, machine.size - digits }, dash, "");
}

/* Virtual machines have scopes like those of nspawn and libvirt-lxc. Only nspawn's hold a group "payload". */
static Bytes name_of(const Component *component, const char *rest) {
        Bytes text = bytes_of_text(component->text), unit = unit_of(component), none = bytes_of_text("");
        Component below;
        bool has_payload = next_component(&rest, &below) && streq(below.text, "payload");
        const Bytes names[] = {
                between(text, "lxc.payload.", ""),
                between(unit, "systemd-nspawn@", ".service"),
                has_payload ? between(unit, "machine-", ".scope") : none,
                has_payload ? between(unit, "", ".scope") : none,
                without_number(between(unit, "machine-lxc" ESCAPED_DASH, ".scope"), ESCAPED_DASH),
                without_number(between(text, "lxc-", ".libvirt-lxc"), "-"),
        };

        FOREACH_ARRAY(name, names, ELEMENTSOF(names))
                if (name->size > 0)
                        return *name;
        return none;
}

/* A machine's name is a host name, in which systemd has nothing else to escape. */
static void copy_with_dashes(Bytes name, char *ret) {
        for (size_t i = 0; i < name.size; ret++) {
                bool is_dash = name.size - i >= strlen(ESCAPED_DASH) &&
                               memcmp(name.data + i, ESCAPED_DASH, strlen(ESCAPED_DASH)) == 0;
                *ret = (char) (is_dash ? '-' : name.data[i]);
                i += is_dash ? strlen(ESCAPED_DASH) : 1;
        }
        *ret = '\0';
}

/* Leaves `ret` as it is unless the component is a container. */
static bool read_container(const Component *component, const char *rest, ContainerName *ret) {
        Bytes id = id_of(component), name = id.size > 0 ? id : name_of(component, rest);
        if (name.size == 0)
                return false;

        copy_with_dashes(name, ret->text);
        return true;
}

Bytes cgroup_path_unit(const char *path) {
        for (Component component; next_component(&path, &component);)
                if (!endswith(component.text, ".slice"))
                        return unit_of(&component);
        return bytes_of_text("");
}

Bytes cgroup_path_container_in(const char *path, ContainerName *innermost) {
        innermost->text[0] = '\0';
        for (Component component; next_component(&path, &component);)
                read_container(&component, path, innermost);
        return bytes_of_text(innermost->text);
}

static bool is_unit(const Component *component, const char *pattern) {
        char full[PATH_MAX];

        (void) snprintf(full, sizeof full, "%s%s", pattern,
                        has_unit_suffix(pattern) || endswith(pattern, "*") ? "" : ".service");
        /* Without escapes, since unit names hold backslashes. */
        return unit_of(component).size > 0 &&
               fnmatch(full, component->text + (component->text[0] == '_'), FNM_NOESCAPE) == 0;
}

static bool is_container(const Component *component, const char *rest, const char *pattern) {
        ContainerName name;

        if (!read_container(component, rest, &name))
                return false;
        return id_of(component).size > 0 ? !!startswith(name.text, pattern) : streq(name.text, pattern);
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
                if (kind == CGROUP_BY_UNIT ? is_unit(&component, pattern)
                                           : is_container(&component, path, pattern))
                        return true;
        return false;
}
