#include "daemon/runtimes/dotnet/ipc.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/base/paths.h"
#include "common/nettrace/utf16.h"
#include "daemon/opener/client.h"
#include "daemon/runtimes/dotnet/methods.h"
#include "relay/client.h"

#define MAGIC "DOTNET_IPC_V1"
#define HEADER_BYTES 20
#define UNKNOWN_COMMAND 0x80131385
#define MAX_ASSEMBLY_NAME_BYTES 255

/* The command set in the low byte. */
enum {
        COMMAND_STOP = 0x0102,
        COMMAND_START_VERSION_1 = 0x0202,
        COMMAND_PROCESS_INFO = 0x0404,
        REPLY_SUCCESS = 0x00ff,
};

#define FORMAT_NETTRACE 1
#define KEYWORD_LOADER UINT64_C(0x8)
#define KEYWORD_JIT UINT64_C(0x10)
#define KEYWORD_PRECOMPILED UINT64_C(0x20)
#define KEYWORD_END_RUNDOWN UINT64_C(0x100)
#define KEYWORD_IL_MAPS UINT64_C(0x20000)
#define KEYWORD_READY_TO_RUN_ENTRIES UINT64_C(0x2000000000)

/* The runtime takes this memory only as it needs it. The first is all that a frozen daemon costs it. The
 * second must hold a whole rundown, which is sent only when it is complete. */
#define LOADS_BUFFER_MB 4
#define RUNDOWN_BUFFER_MB 64
/* A tenth of a second of any flood that can be read. */
#define EVENTS_BUFFER_MB 8

enum {
        SESSION_STREAM,
        SESSION_USER_EVENTS,
};

/* The runtime cuts the path to fit a socket address. */
static int make_address(const Target *target, uint64_t start_ticks, struct sockaddr_un *address) {
        _cleanup_free_ char *variable = NULL;
        const char *folder =
                target_getenv(target, "TMPDIR", &variable) >= 0 && variable[0] ? variable : "/tmp";

        return snprintf(address->sun_path, sizeof address->sun_path,
                        "%s%s" DOTNET_SOCKET_PREFIX "%u-%" PRIu64 "-socket", folder,
                        endswith(folder, "/") ? "" : "/", target->namespace_pid, start_ticks) < 0
                       ? -EINVAL
                       : 0;
}

/* Inside the process's root. Returns an O_PATH descriptor. */
static int find_socket(const Target *target, const char *path) {
        _cleanup_close_ int base_fd =
                path[0] == '/' ? target_open_root(target)
                               : open(proc_path(target->tid, "cwd").text, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (base_fd < 0)
                return -ESRCH;

        struct stat status;
        _cleanup_close_ int fd = open_in_root(base_fd, path, O_PATH | O_NOFOLLOW);
        if (fd < 0)
                return fd;
        if (fstat(fd, &status) < 0)
                return negative_errno();
        return S_ISSOCK(status.st_mode) && target_trusts(target, status.st_uid) ? TAKE_FD(fd) : -ENOTSOCK;
}

/* The socket is found anew for each command: a descriptor of it would make umount fail. */
static int connect_by_start(const Target *target, uint64_t start_ticks) {
        OpenerRequest request = { .kind = OPEN_DOTNET_SOCKET,
                                  .pid = (int32_t) target->pid,
                                  .tid = (int32_t) target->tid };
        int r = make_address(target, start_ticks, &request.address);
        _cleanup_close_ int path_fd = r < 0 ? r : find_socket(target, request.address.sun_path);
        if (path_fd < 0)
                return path_fd;
        r = connect_to_process(path_fd, target->pid);
        if (r != -EACCES)
                return r;

        /* The opener does not take our word for what a descriptor is. */
        r = opener_open(&request, -1);
        return r == -EPROTO ? -ENAMETOOLONG : r;
}

int dotnet_socket_send(const Target *target, const Buffer *request, int passed_fd) {
        int r = request->failed ? -ENOMEM : relay_start();
        if (r < 0)
                return r;

        /* The socket's name holds the start time that the runtime saw. */
        TickRange start = target_own_start_ticks(target);
        int fd = connect_by_start(target, start.earliest);
        if (fd == -ENOENT && start.latest != start.earliest)
                fd = connect_by_start(target, start.latest);
        return fd < 0 ? fd : relay_send(fd, request, passed_fd);
}

static void frame(Buffer *request, unsigned command, const Buffer *body) {
        buffer_append(request, MAGIC, sizeof MAGIC);
        buffer_append_u16(request, (uint16_t) (HEADER_BYTES + body->size));
        buffer_append_u16(request, (uint16_t) command);
        buffer_append_u16(request, 0);
        buffer_append(request, body->data, body->size);
        request->failed |= body->failed;
}

/* The text is ASCII. */
static void append_string(Buffer *body, const char *text) {
        buffer_append_u32(body, (uint32_t) strlen(text) + 1);
        FOREACH_ARRAY(character, text, strlen(text) + 1)
                buffer_append_u16(body, (uint8_t) *character);
}

static void append_provider(Buffer *body, const char *name, uint64_t keywords, uint32_t level,
                            const char *arguments) {
        buffer_append_u64(body, keywords);
        buffer_append_u32(body, level);
        append_string(body, name);
        if (arguments)
                append_string(body, arguments);
        else
                buffer_append_u32(body, 0);
}

static void append_filter(Buffer *body, DotnetSession session) {
        static const uint32_t wanted[] = { DOTNET_METHOD_LOAD, DOTNET_METHOD_UNLOAD,
                                           DOTNET_MODULE_LOAD, DOTNET_MODULE_UNLOAD,
                                           DOTNET_IL_MAP,      DOTNET_READY_TO_RUN_ENTRY };
        bool only_listed = session == DOTNET_SESSION_LOADS;

        buffer_append_u8(body, only_listed);
        buffer_append_u32(body, only_listed ? ELEMENTSOF(wanted) : 0);
        buffer_append(body, wanted, only_listed ? sizeof wanted : 0);
}

static void append_stream_options(Buffer *body, unsigned version, uint32_t buffer_mb, bool rundown,
                                  bool stacks) {
        if (version >= 5)
                buffer_append_u32(body, SESSION_STREAM);
        buffer_append_u32(body, buffer_mb);
        buffer_append_u32(body, FORMAT_NETTRACE);
        if (version >= 4)
                buffer_append_u64(body, rundown ? KEYWORD_LOADER | KEYWORD_JIT | KEYWORD_PRECOMPILED |
                                                          KEYWORD_IL_MAPS | KEYWORD_END_RUNDOWN
                                                : 0);
        else if (version >= 2)
                buffer_append_u8(body, rundown);
        if (version >= 3)
                buffer_append_u8(body, stacks);
}

static unsigned start_command(unsigned version) {
        return COMMAND_START_VERSION_1 + ((version - 1) << 8);
}

void dotnet_request_start(Buffer *request, DotnetSession session, unsigned version) {
        _cleanup_(buffer_deinit) Buffer body = { 0 };
        bool rundown = session == DOTNET_SESSION_RUNDOWN;

        append_stream_options(&body, version, rundown ? RUNDOWN_BUFFER_MB : LOADS_BUFFER_MB, rundown, false);
        buffer_append_u32(&body, 1);
        /* A session needs a provider, and the rundown's says nothing until the stop. At a lower level,
         * methods come without names. */
        if (rundown)
                append_provider(&body, DOTNET_RUNDOWN_PROVIDER, KEYWORD_LOADER, DOTNET_LEVEL_VERBOSE, NULL);
        else
                append_provider(&body, DOTNET_PROVIDER,
                                KEYWORD_LOADER | KEYWORD_JIT | KEYWORD_IL_MAPS | KEYWORD_READY_TO_RUN_ENTRIES,
                                DOTNET_LEVEL_VERBOSE, NULL);
        if (version >= 5)
                append_filter(&body, session);
        frame(request, start_command(version), &body);
}

static void append_event_filter(Buffer *body, const DotnetProvider *provider) {
        uint32_t wanted[DOTNET_SET_ID_LIMIT], count = 0;

        for (uint32_t id = 0; !provider->takes_all && id < DOTNET_SET_ID_LIMIT; id++)
                if (dotnet_provider_use(provider, id) != DOTNET_USE_NONE)
                        wanted[count++] = id;
        buffer_append_u8(body, !provider->takes_all);
        buffer_append_u32(body, count);
        buffer_append(body, wanted, count * sizeof *wanted);
}

void dotnet_request_events(Buffer *request, const DotnetProviders *providers, unsigned version,
                           bool with_stacks) {
        _cleanup_(buffer_deinit) Buffer body = { 0 };

        append_stream_options(&body, version, EVENTS_BUFFER_MB, false, with_stacks);
        buffer_append_u32(&body, (uint32_t) providers->count);
        FOREACH_ARRAY(provider, providers->items, providers->count) {
                append_provider(&body, provider->name, provider->keywords, provider->level,
                                provider->arguments);
                if (version >= 5)
                        append_event_filter(&body, provider);
        }
        frame(request, start_command(version), &body);
}

void dotnet_request_tracepoints(Buffer *request, const DotnetProviders *providers, const char *const *names) {
        _cleanup_(buffer_deinit) Buffer body = { 0 };

        buffer_append_u32(&body, SESSION_USER_EVENTS);
        buffer_append_u64(&body, 0); /* no rundown */
        buffer_append_u32(&body, (uint32_t) providers->count);
        FOREACH_ARRAY(provider, providers->items, providers->count) {
                append_provider(&body, provider->name, provider->keywords, provider->level,
                                provider->arguments);
                append_event_filter(&body, provider);
                append_string(&body, names[provider - providers->items]);
                buffer_append_u32(&body, 0); /* no event goes to another one */
        }
        frame(request, start_command(5), &body);
}

void dotnet_request_stop(Buffer *request, uint64_t session_id) {
        _cleanup_(buffer_deinit) Buffer body = { 0 };

        buffer_append_u64(&body, session_id);
        frame(request, COMMAND_STOP, &body);
}

void dotnet_request_process_info(Buffer *request) {
        frame(request, COMMAND_PROCESS_INFO, &(Buffer){ 0 });
}

int dotnet_read_reply(Cursor *input, Cursor *ret_result) {
        Bytes magic = cursor_bytes(input, sizeof MAGIC);
        uint16_t size = cursor_u16(input), kind = cursor_u16(input);
        (void) cursor_u16(input);
        if (input->failed)
                return -EAGAIN;
        if (memcmp(magic.data, MAGIC, magic.size) != 0 || size < HEADER_BYTES)
                return -EBADMSG;

        Cursor result = cursor_split(input, size - HEADER_BYTES);
        if (result.failed)
                return -EAGAIN;
        if (kind != REPLY_SUCCESS)
                return cursor_u32(&result) == UNKNOWN_COMMAND ? -EOPNOTSUPP : -EREMOTEIO;
        *ret_result = result;
        return 0;
}

static Cursor split_string(Cursor *result) {
        return cursor_split(result, sizeof(uint16_t) * cursor_u32(result));
}

char *dotnet_read_entry_assembly(Cursor *result) {
        _cleanup_(buffer_deinit) Buffer name = { 0 };

        cursor_skip(result, 3 * sizeof(uint64_t)); /* pid, guid */
        for (int i = 0; i < 3; i++)                /* command line, system, architecture */
                (void) split_string(result);
        Cursor string = split_string(result);
        utf16_read(&string, &name);
        return name.size > 0 && buffer_text(&name) ? strndup(buffer_text(&name), MAX_ASSEMBLY_NAME_BYTES)
                                                   : NULL;
}
