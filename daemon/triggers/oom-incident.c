#include "daemon/triggers/oom-incident.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>

#include "common/base/cgroup-path.h"
#include "common/base/hash.h"
#include "common/base/io.h"
#include "common/base/shell.h"
#include "common/base/text.h"
#include "common/base/time-format.h"

#define MAX_OWNER_BYTES 120
/* As `docker ps` shows. */
#define SHORT_ID_BYTES 12

typedef struct CgroupPath {
        char text[OOM_CGROUP_BYTES];
} CgroupPath;

static CgroupPath start_of(const char *path, size_t length) {
        CgroupPath start = { "" };
        memcpy(start.text, path, length);
        return start;
}

static bool has_hit_own_limit(const char *root, const char *path) {
        _cleanup_free_ char *events = NULL;
        char file[OOM_CGROUP_BYTES + 64];

        (void) snprintf(file, sizeof file, "%s%s/memory.events.local", root, path);
        return read_text_file(AT_FDCWD, file, KIB, &events) >= 0 && strstr(events, "\noom ") &&
               !strstr(events, "\noom 0\n");
}

/* Without BPF, it errs on the wide side: the outermost that has ever hit its limit. If none has, the one that
 * did is gone, and that is most likely the container's or the unit's. */
static size_t guess_limited_length(const char *victim, const char *root) {
        size_t length = strlen(victim);

        for (size_t end = 1; root && end <= length; end++)
                if ((end == length || victim[end] == '/') &&
                    has_hit_own_limit(root, start_of(victim, end).text))
                        return end;

        Bytes unit = cgroup_path_unit(victim);
        return unit.size > 0 && cgroup_path_container(victim).size == 0
                       ? (size_t) ((const char *) unit.data - victim) + unit.size
                       : length;
}

/* Kubernetes names it podUID, or kubepods-CLASS-podUID.slice. */
static bool is_pod(const char *path) {
        const char *name = path_basename(path), *rest = startswith(strrchr(name, '-') ?: "", "-pod");

        rest = startswith(name, "pod") ?: rest;
        return rest && isxdigit((unsigned char) *rest);
}

static bool is_of_one_service(const char *limited, const char *victim) {
        return streq(limited, victim) || cgroup_path_unit(limited).size > 0 ||
               cgroup_path_container(limited).size > 0 || is_pod(limited);
}

/* In a pod, a container that starts again is a new one. */
static void append_container(Buffer *owner, const OomKill *kill, Bytes container) {
        CgroupPath parent = start_of(kill->cgroup, (size_t) (path_basename(kill->cgroup) - kill->cgroup) - 1);
        const char *pod = path_basename(parent.text);
        size_t length = strcspn(pod, ".");

        if (is_pod(pod) && length >= SHORT_ID_BYTES)
                buffer_printf(owner, "%s-%.*s", kill->name.text, SHORT_ID_BYTES,
                              pod + length - SHORT_ID_BYTES);
        else if (strspn((const char *) container.data, "0123456789abcdef") > SHORT_ID_BYTES)
                buffer_append(owner, container.data, SHORT_ID_BYTES);
        else
                buffer_append(owner, container.data, container.size);
}

/* The program's name is the last resort, since a process can change it at will. A user can name a unit or a
 * container after one of the host's, and must not start that one's cool-down. */
static void append_owner(Buffer *owner, const OomKill *kill) {
        ContainerName name;
        Bytes container = cgroup_path_container_in(kill->cgroup, &name),
              unit = cgroup_path_unit(kill->cgroup);
        const char *innermost = path_basename(kill->cgroup);
        bool is_users = unit.size > 0 && startswith((const char *) unit.data, USER_MANAGER);
        bool has_inner_unit = is_users && !bytes_equal_text(unit, innermost) &&
                              (endswith(innermost, ".service") || endswith(innermost, ".scope"));

        if (has_inner_unit || (is_users && container.size > 0))
                buffer_printf(owner, "%.*s-", (int) unit.size, (const char *) unit.data);
        if (container.size > 0)
                append_container(owner, kill, container);
        else if (has_inner_unit)
                buffer_append_text(owner, innermost);
        else if (unit.size > 0)
                buffer_append(owner, unit.data, unit.size);
        else
                buffer_append_text(owner, innermost[0] ? kill->cgroup + 1 : kill->name.text);
}

/* Owners that would read alike are told apart by a hash. */
static void name_pins(const OomKill *kill, OomIncident *incident) {
        _cleanup_(buffer_deinit) Buffer owner = { 0 };
        char hash[16] = "";

        append_owner(&owner, kill);
        uint32_t digest = (uint32_t) hash_bytes(buffer_text(&owner) ?: "", owner.failed ? 0 : owner.size, 0);
        bool is_changed = owner.size > MAX_OWNER_BYTES;
        FOREACH_ARRAY(letter, owner.data, owner.size)
                if (!(isascii(*letter) && isalnum(*letter)) && (*letter == 0 || !strchr("._-@", *letter))) {
                        *letter = '_';
                        is_changed = true;
                }
        if (is_changed)
                (void) snprintf(hash, sizeof hash, "-%08" PRIx32, digest);
        (void) snprintf(incident->prefix, sizeof incident->prefix, "%soom-%.*s%s",
                        kill->shortage == SHORTAGE_OF_HOST ? "host-" : "", MAX_OWNER_BYTES,
                        buffer_text(&owner) ?: "", hash);
}

OomIncident oom_incident_of(const OomKill *kill, const char *cgroup_root) {
        OomIncident incident = { 0 };
        const char *victim = kill->cgroup;

        /* With version 1 of the controller, the version 2 path tells nothing of limits, and may be the root.
         */
        if (kill->shortage == SHORTAGE_OF_CGROUP && strlen(victim) > 1)
                memcpy(incident.cgroup, victim,
                       kill->limited_length ?: guess_limited_length(victim, cgroup_root));
        if (!incident.cgroup[0] || !is_of_one_service(incident.cgroup, victim))
                incident.suspects_by = cgroup_path_container(victim).size > 0 && incident.cgroup[0]
                                               ? "container"
                                       : cgroup_path_unit(victim).size > 0 ? "unit"
                                                                           : "program";
        else if (!kill->has_growth)
                incident.suspects_by = "program";
        name_pins(kill, &incident);
        return incident;
}

/* Quoted, so that no name can pass for the rest of the message. */
static void append_name(Buffer *text, const char *before, const char *name) {
        buffer_append_text(text, before);
        shell_append_word(text, name);
}

void oom_incident_describe(const OomKill *kill, Buffer *text) {
        append_name(text, "the kernel killed", kill->name.text);
        buffer_printf(text, " (pid %" PRIu32 ")", kill->pid);
        if (strlen(kill->cgroup) > 1)
                append_name(text, " in", kill->cgroup);

        if (kill->shortage == SHORTAGE_OF_HOST)
                buffer_append_text(text, ", as the host ran out of memory");
        else if (kill->shortage == SHORTAGE_UNKNOWN)
                buffer_append_text(text, " for lack of memory");
        else if (kill->limited_length == 0)
                buffer_append_text(text, " at a cgroup's memory limit");
        else {
                buffer_printf(text, " at the memory limit of %s", format_size(kill->limit_bytes).text);
                if (kill->limited_length < strlen(kill->cgroup))
                        append_name(text, " for", start_of(kill->cgroup, kill->limited_length).text);
        }
}

/* What grew most is no answer among many services, since one that frees all it takes grows without end. */
void oom_incident_command(const OomIncident *incident, const char *pin_name, int64_t since_ns,
                          int64_t until_ns, Buffer *command) {
        if (incident->suspects_by)
                buffer_printf(command, "tracectl timeline --memory --by %s", incident->suspects_by);
        else /* the leaf is often just memcpy() */
                buffer_append_text(command, "tracectl report --tree --memory growth");

        if (pin_name) {
                append_name(command, " --pin", pin_name);
                return;
        }
        buffer_printf(command, " --since %s --until %s", format_rfc3339(since_ns).text,
                      format_rfc3339(until_ns).text);
        if (incident->cgroup[0])
                append_name(command, " --cgroup", incident->cgroup);
}
