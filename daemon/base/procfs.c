#include "daemon/base/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"

/* A status file lists up to 65536 groups, and a children file any number of pids. */
#define MAX_FILE_BYTES (4 * MIB)
#define PF_EXITING 4
#define PF_FORKNOEXEC 0x40
#define INITIAL_PID_NAMESPACE_INODE 0xeffffffcU

typedef struct MapsReading {
        Errand errand;
        uint32_t tid;
        Buffer lines;
        int result;
} MapsReading;

Comm comm_make(const char *text, size_t size) {
        Comm comm = { 0 };
        memcpy(comm.text, text, strnlen(text, MIN(size, sizeof comm.text - 1)));
        return comm;
}

ProcPath proc_path(uint32_t pid, const char *format, ...) {
        ProcPath path;
        va_list arguments;
        int length = snprintf(path.text, sizeof path.text, "/proc/%u/", pid);

        va_start(arguments, format);
        (void) vsnprintf(path.text + length, sizeof path.text - (size_t) length, format, arguments);
        va_end(arguments);
        return path;
}

static int gone_if_absent(int r) {
        return r == -ENOENT ? -ESRCH : r;
}

static int read_proc_file(ProcPath path, char **ret_text) {
        return gone_if_absent(read_text_file(AT_FDCWD, path.text, MAX_FILE_BYTES, ret_text));
}

/* The last number on the line that opens with `key`, or 0. */
static uint32_t last_number(const char *text, const char *key) {
        const char *line = strstr(text, key);
        if (!line)
                return 0;

        const char *tab = memrchr(line, '\t', strcspn(line + 1, "\n") + 1);
        return tab ? (uint32_t) strtoul(tab, NULL, 10) : 0;
}

int procfs_read_status(uint32_t id, ProcessStatus *ret) {
        _cleanup_free_ char *text = NULL;
        int r = read_proc_file(proc_path(id, "status"), &text);
        if (r < 0)
                return r;

        /* The kernel escapes line breaks in the name, so a process can't forge these. */
        *ret = (ProcessStatus){
                .pid = last_number(text, "\nTgid:"),
                .parent_pid = last_number(text, "\nPPid:"),
                .namespace_pid = last_number(text, "\nNStgid:") ?: last_number(text, "\nTgid:"),
                .zombie = strstr(text, "\nState:\tZ") || strstr(text, "\nState:\tX"),
        };
        ret->has_exited = ret->zombie && last_number(text, "\nThreads:") <= 1;
        return 0;
}

/* A thread gives up its root before it turns into a zombie. */
static bool has_left(uint32_t tid) {
        return readlink(proc_path(tid, "root").text, &(char){ 0 }, 1) < 0 && errno == ENOENT;
}

uint32_t procfs_living_thread(uint32_t pid, uint32_t tid) {
        _cleanup_(pid_list_deinit) PidList tids = { 0 };

        if (has_left(tid))
                (void) procfs_list_threads(pid, &tids);
        ARRAY_FOREACH(other, &tids)
                if (*other != tid && !has_left(*other))
                        return *other;
        return tid;
}

int procfs_read_stat(uint32_t id, ProcessStat *ret) {
        enum {
                STATE = 3, /* counted from 1 */
                PARENT = 4,
                FLAGS = 9,
                USER_TIME = 14,
                CHILDREN_SYSTEM_TIME = 17,
                START_TIME = 22,
                CODE_START = 26,
                CODE_END = 27,
                STACK_START = 28,
        };
        _cleanup_free_ char *text = NULL;
        int r = read_proc_file(proc_path(id, "stat"), &text);
        if (r < 0)
                return r;

        /* The name may hold spaces and brackets. */
        const char *name = strchr(text, '('), *name_end = strrchr(text, ')'), *rest = name_end;
        uint64_t fields[STACK_START + 1] = { 0 }, ticks = 0;
        for (size_t i = STATE; i < ELEMENTSOF(fields) && rest && (rest = strchr(rest, ' ')); i++)
                fields[i] = strtoull(++rest, NULL, 10);
        if (!name || !rest)
                return -EBADMSG;

        for (size_t i = USER_TIME; i <= CHILDREN_SYSTEM_TIME; i++)
                ticks += fields[i];
        *ret = (ProcessStat){ .name = comm_make(name + 1, (size_t) (name_end - name - 1)),
                              .is_runnable = startswith(name_end, ") R"),
                              .is_exiting = fields[FLAGS] & PF_EXITING,
                              .is_forked = fields[FLAGS] & PF_FORKNOEXEC,
                              .parent_pid = (uint32_t) fields[PARENT],
                              .cpu_ns = (int64_t) ticks * (NS_PER_SEC / sysconf(_SC_CLK_TCK)),
                              .start_ticks = fields[START_TIME],
                              .code_start = fields[CODE_START],
                              .code_end = fields[CODE_END],
                              .stack_start = fields[STACK_START] };
        return 0;
}

uint32_t procfs_own_pid_namespace(void) {
        struct stat status;
        return stat("/proc/self/ns/pid", &status) < 0 || status.st_ino == INITIAL_PID_NAMESPACE_INODE
                       ? 0
                       : (uint32_t) status.st_ino;
}

static int read_comm(uint32_t pid, uint32_t tid, Comm *ret) {
        _cleanup_free_ char *text = NULL;
        int r = read_proc_file(proc_path(pid, "task/%u/comm", tid), &text);
        if (r < 0)
                return r;

        *ret = comm_make(text, strlen(text) - endswith(text, "\n"));
        return 0;
}

int procfs_read_cgroup(uint32_t pid, char **ret_path) {
        _cleanup_free_ char *text = NULL;
        int r = read_proc_file(proc_path(pid, "cgroup"), &text);
        if (r < 0)
                return r;

        char *line = startswith(text, "0::") ? text : strstr(text, "\n0::");
        if (!line)
                return -ENODATA;

        char *path = strchr(line, '/') ?: line;
        path[strcspn(path, "\n")] = 0;
        procfs_strip_deleted(path);
        *ret_path = strdup(path);
        return *ret_path ? 0 : -ENOMEM;
}

void procfs_strip_deleted(char *path) {
        static const char suffix[] = " (deleted)";
        if (endswith(path, suffix))
                path[strlen(path) - strlen(suffix)] = 0;
}

void process_facts_deinit(ProcessFacts *facts) {
        free(TAKE_PTR(facts->cgroup));
        ARRAY_DEINIT(&facts->threads);
}

int procfs_read_facts(uint32_t pid, ProcessFacts *ret) {
        _cleanup_(process_facts_deinit) ProcessFacts facts = { 0 };
        _cleanup_(pid_list_deinit) PidList tids = { 0 };
        ProcessStatus status;

        int r = procfs_read_status(pid, &status);
        if (r < 0)
                return r;
        r = read_comm(pid, pid, &facts.name);
        if (r < 0)
                return r;
        r = procfs_list_threads(pid, &tids);
        if (r < 0)
                return r;

        facts.namespace_pid = status.namespace_pid;
        ARRAY_FOREACH(tid, &tids) {
                ThreadFacts thread = { .tid = *tid, .name = facts.name };
                if (*tid == pid ? status.zombie : read_comm(pid, *tid, &thread.name) < 0)
                        continue;
                if (ARRAY_APPEND(&facts.threads, thread) < 0)
                        return -ENOMEM;
        }
        if (procfs_read_cgroup(facts.threads.count > 0 ? facts.threads.items[0].tid : pid, &facts.cgroup) ==
            -ENOMEM)
                return -ENOMEM;
        *ret = TAKE_STRUCT(facts);
        return 0;
}

static int list_numbers(const char *folder, PidList *list) {
        _cleanup_(closedirp) DIR *dir = opendir(folder);
        if (!dir)
                return gone_if_absent(negative_errno());

        for (const struct dirent *entry; (entry = readdir(dir));) {
                uint64_t number;
                if (parse_unsigned(entry->d_name, 1, MAX_PID, &number) >= 0 &&
                    ARRAY_APPEND(list, (uint32_t) number) < 0)
                        return -ENOMEM;
        }
        return 0;
}

int procfs_read_pid_file(int dir_fd, const char *path, PidList *pids) {
        _cleanup_free_ char *text = NULL;
        int r = read_text_file(dir_fd, path, MAX_FILE_BYTES, &text);
        if (r < 0)
                return r;

        /* A process outside our pid namespace is listed as 0. */
        char *rest = text;
        for (const char *word; (word = strtok_r(rest, " \n", &rest));) {
                uint64_t pid;
                if (parse_unsigned(word, 1, MAX_PID, &pid) >= 0 && ARRAY_APPEND(pids, (uint32_t) pid) < 0)
                        return -ENOMEM;
        }
        return 0;
}

int procfs_list_processes(PidList *pids) {
        return list_numbers("/proc", pids);
}

int procfs_list_threads(uint32_t pid, PidList *tids) {
        return list_numbers(proc_path(pid, "task").text, tids);
}

/* Without CONFIG_PROC_CHILDREN, only each process can tell its parent. */
static int list_children_by_parent(uint32_t pid, PidList *pids) {
        _cleanup_(pid_list_deinit) PidList all = { 0 };
        int r = procfs_list_processes(&all);
        if (r < 0)
                return r;

        ARRAY_FOREACH(other, &all) {
                ProcessStatus status;
                if (procfs_read_status(*other, &status) >= 0 && status.parent_pid == pid &&
                    ARRAY_APPEND(pids, *other) < 0)
                        return -ENOMEM;
        }
        return 0;
}

int procfs_list_children(uint32_t pid, PidList *pids) {
        if (access("/proc/thread-self/children", F_OK) < 0)
                return list_children_by_parent(pid, pids);

        _cleanup_(pid_list_deinit) PidList tids = { 0 };
        int r = procfs_list_threads(pid, &tids);
        if (r < 0)
                return r;

        ARRAY_FOREACH(tid, &tids)
                if (procfs_read_pid_file(AT_FDCWD, proc_path(pid, "task/%u/children", *tid).text, pids) ==
                    -ENOMEM)
                        return -ENOMEM;
        return 0;
}

/* Reads a number and steps over the one character that ends it. */
static uint64_t take_number(char **rest, int base) {
        uint64_t number = strtoull(*rest, rest, base);
        *rest += **rest != 0;
        return number;
}

/* START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH */
bool procfs_parse_mapping(char *line, MappingReport *ret) {
        ret->start = take_number(&line, 16);
        ret->end = take_number(&line, 16);
        if (strnlen(line, 5) < 5)
                return false;

        bool is_executable = line[2] == 'x';
        line += 5;
        ret->file_offset = take_number(&line, 16);
        unsigned device_major = (unsigned) take_number(&line, 16);
        unsigned device_minor = (unsigned) take_number(&line, 16);
        ret->device = makedev(device_major, device_minor);
        ret->inode = take_number(&line, 10);
        line[strcspn(line, "\n")] = 0;
        ret->path = line + strspn(line, " ");
        return is_executable;
}

/* Keeps the lines of executable mappings, each with its NUL. */
static void read_maps(Errand *errand) {
        MapsReading *reading = (MapsReading *) errand;
        _cleanup_(fclosep) FILE *maps = fopen(proc_path(reading->tid, "maps").text, "re");
        if (!maps) {
                reading->result = gone_if_absent(negative_errno());
                return;
        }

        _cleanup_free_ char *line = NULL;
        size_t capacity = 0;
        while (reading->lines.size < MAX_FILE_BYTES && getline(&line, &capacity, maps) > 0)
                if (procfs_parse_mapping(line, &(MappingReport){ 0 }))
                        buffer_append(&reading->lines, line, strlen(line) + 1);
        reading->result = buffer_status(&reading->lines);
}

static void discard_maps(Errand *errand) {
        buffer_deinit(&((MapsReading *) errand)->lines);
        free(errand);
}

int procfs_read_mappings(Errands *errands, uint32_t tid,
                         int (*found)(const MappingReport *report, void *userdata), void *userdata) {
        MapsReading *reading = malloc(sizeof *reading);
        if (!reading)
                return -ENOMEM;

        *reading = (MapsReading){ .errand = { .run = read_maps, .discard = discard_maps }, .tid = tid };
        int r = errands_run(errands, OBSTACLE_THREAD, tid, &reading->errand);
        if (r < 0)
                return r;

        r = reading->result;
        for (size_t offset = 0; offset < reading->lines.size && r >= 0;) {
                char *line = (char *) reading->lines.data + offset;
                MappingReport report = { .from_proc = true };
                offset += strlen(line) + 1;
                r = procfs_parse_mapping(line, &report) ? found(&report, userdata) : 0;
        }
        discard_maps(&reading->errand);
        return r;
}
