#include "tests/tools/replay/script.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "tests/tools/replay/injected-clock.h"

Script script = { .ring_ticks = SIZE_MAX };

static int socket_fd = -1;
static struct sockaddr_un director;
static socklen_t director_size;

static void answer(void) {
        char text[24];

        scripted_samplers_catch_up();
        int size = snprintf(text, sizeof text, "%" PRId64, clock_now_ns(CLOCK_REALTIME));
        if (sendto(socket_fd, text, (size_t) size, 0, (struct sockaddr *) &director, director_size) < 0)
                abort();
}

static Actor *actor_of(int64_t pid) {
        FOREACH_ARRAY(actor, script.actors, script.actor_count)
                if (actor->pid == pid)
                        return actor;
        if (script.actor_count == MAX_ACTORS)
                abort();

        script.actors[script.actor_count] = (Actor){ .pid = (uint32_t) pid };
        return &script.actors[script.actor_count++];
}

static void compute(Actor *actor) {
        if (actor->since_ns != 0)
                scripted_waits_end(actor);
        *actor = (Actor){ .pid = actor->pid, .is_running = true };
}

static void obey(const char *verb, int64_t number) {
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

        if (streq(verb, "compute"))
                compute(actor_of(number));
        else if (streq(verb, "block"))
                *actor_of(number) = (Actor){ .pid = (uint32_t) number, .since_ns = now_ns };
        else if (streq(verb, "wake"))
                actor_of(number)->woken_ns = now_ns;
        else if (streq(verb, "cost"))
                script.tick_cost_ns = number;
        else if (streq(verb, "ring"))
                script.ring_ticks = (size_t) number;
        else if (streq(verb, "skip"))
                injected_clock_skip(number);
        else if (streq(verb, "step"))
                injected_clock_step(number);
        else
                abort();
}

static int on_command(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        char command[64] = "";

        director_size = sizeof director;
        if (recvfrom(fd, command, sizeof command - 1, 0, (struct sockaddr *) &director, &director_size) < 0)
                abort();

        char *rest = command;
        const char *verb = strsep(&rest, " ");
        int64_t number = strtoll(rest, NULL, 10);
        scripted_samplers_catch_up();
        if (streq(verb, "run")) {
                injected_clock_run(number, answer);
                return 0;
        }
        obey(verb, number);
        answer();
        return 0;
}

void script_listen(sd_event *event) {
        struct sockaddr_un address = { AF_UNIX };
        if (socket_fd >= 0)
                return;

        (void) snprintf(address.sun_path, sizeof address.sun_path, "%s", getenv("SCRIPT_SOCKET") ?: "");
        socket_fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
        if (socket_fd < 0 || bind(socket_fd, (struct sockaddr *) &address, sizeof address) < 0 ||
            sd_event_add_io(event, NULL, socket_fd, EPOLLIN, on_command, NULL) < 0)
                abort();
}
