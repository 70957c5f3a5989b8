#include "daemon/runtimes/source.h"

#include <assert.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "daemon/base/debug-log.h"
#include "daemon/runtimes/process-label.h"

DEFINE_CLEANUP(SourceHost *, source_host_unref)

int source_host_new(Workers *workers, const RuntimesOptions *options, SourceHost **ret) {
        _cleanup_(source_host_unrefp) SourceHost *host = malloc(sizeof *host);
        if (!host)
                return -ENOMEM;

        *host = (SourceHost){ .references = 1,
                              .epoll_fd = -1,
                              .workers = workers,
                              .options = *options,
                              .timer_fd = -1,
                              .interpreters_fd = -1,
                              .folders.roots.errands = options->errands };
        if (options->interpreters_fd &&
            (host->interpreters_fd = fcntl(*options->interpreters_fd, F_DUPFD_CLOEXEC, 0)) < 0)
                return negative_errno();
        host->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
        if (host->epoll_fd < 0)
                return negative_errno();
        host->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
        if (host->timer_fd < 0 || epoll_ctl(host->epoll_fd, EPOLL_CTL_ADD, host->timer_fd,
                                            &(struct epoll_event){ .events = EPOLLIN }) < 0)
                return negative_errno();

        *ret = TAKE_PTR(host);
        return 0;
}

void source_host_unref(SourceHost *host) {
        if (!host || --host->references > 0)
                return;
        closep(&host->epoll_fd);
        closep(&host->timer_fd);
        closep(&host->interpreters_fd);
        id_map_deinit(&host->registered);
        id_map_deinit(&host->functions);
        source_folders_deinit(&host->folders);
        free(host);
}

void source_seek_label(RuntimeSource *source) {
        if (source->lacks_label && !source->detached)
                source->lacks_label =
                        process_label_read(source->host->options.errands, &source->target,
                                           source->kind->appearance, &source->process_name) == -EAGAIN;
}

void source_module(RuntimeSource *source, Bytes file, Buffer *module) {
        source_folders_cut(&source->host->folders, source->root, source->target.file_uid, file, module);
}

static void take_appearance(RuntimeSource *source, const RuntimeSource *parent) {
        if (source->target.pid != 0)
                source->root = roots_open(&source->host->folders.roots, source->target.tid);
        else if (parent && (source->root = parent->root))
                source->root->references++;
        if (parent && parent->process_name)
                source->process_name = strdup(parent->process_name);
        source->lacks_label = !parent && source->target.pid != 0;
        source_seek_label(source);
}

RuntimeSource *source_new(const Runtime *kind, SourceHost *host, const Target *target, const Clue *clue) {
        assert(kind->size_bytes >= sizeof(RuntimeSource));

        RuntimeSource *source = calloc(1, kind->size_bytes);
        if (!source)
                return NULL;

        *source = (RuntimeSource){ .kind = kind,
                                   .references = 1,
                                   .host = host,
                                   .target = *target,
                                   .names.budget = host->options.budget };
        buffer_append(&source->facts, clue->facts.data, clue->facts.size);
        if (source->facts.failed) {
                free(source);
                return NULL;
        }
        source->file_identity = clue->file_identity;
        source->supplier = (Supplier){ .runtime = kind->binary, .bias = clue->bias };
        host->references++;
        if (kind->name)
                log_process(target->pid, "attached to its runtime: %s", kind->name);
        if (kind->appearance)
                take_appearance(source, clue->parent);
        if (kind->open)
                kind->open(source, clue);
        return source;
}

RuntimeSource *source_ref(RuntimeSource *source) {
        source->references++;
        return source;
}

void source_unref(RuntimeSource *source) {
        if (!source || --source->references > 0)
                return;
        if (source->kind->deinit)
                source->kind->deinit(source);
        code_map_clear(&source->names);
        roots_release(&source->host->folders.roots, source->root);
        source_host_unref(source->host);
        buffer_deinit(&source->facts);
        free(source->process_name);
        free(source);
}

void source_detach(RuntimeSource *source) {
        if (source->detached)
                return;
        source->detached = true;
        source->wake_ns = 0;
        if (source->kind->detach)
                source->kind->detach(source);
}

void source_wake_at(RuntimeSource *source, int64_t time_ns) {
        SourceHost *host = source->host;
        if (source->detached)
                return;

        if (source->wake_ns == 0 || time_ns < source->wake_ns)
                source->wake_ns = time_ns;
        if (host->timer_ns == 0 || time_ns < host->timer_ns) {
                struct itimerspec timer = { .it_value = clock_deadline(time_ns) };
                (void) timerfd_settime(host->timer_fd, TFD_TIMER_ABSTIME, &timer, NULL);
                host->timer_ns = time_ns;
        }
}

int source_watch(RuntimeSource *source, int fd) {
        struct epoll_event event = { .events = EPOLLIN, .data.ptr = source };
        return epoll_ctl(source->host->epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0 ? negative_errno() : 0;
}

void source_unwatch(RuntimeSource *source, int fd) {
        (void) epoll_ctl(source->host->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
}

bool is_generated_code(const char *mapping_path) {
        static const char *const prefixes[] = { "[anon",     "[heap]",         "/memfd:",
                                                "/dev/zero", "/anon_hugepage", "/SYSV" };

        FOREACH_ARRAY(prefix, prefixes, ELEMENTSOF(prefixes))
                if (startswith(mapping_path, *prefix))
                        return true;
        return false;
}
