#include "ctl/jobs/push-protocols.h"

#include <ctype.h>
#include <inttypes.h>

#include "common/base/clock.h"

#define DEFAULT_APP "nettraced"

/* What is harmless in a URL, a label and a folder's name. */
static void append_plain(Buffer *out, const char *name) {
        for (const char *letter = name; *letter; letter++)
                buffer_append_u8(out,
                                 isalnum((unsigned char) *letter) || (letter != name && strchr(".-", *letter))
                                         ? (uint8_t) *letter
                                         : '_');
        if (!*name)
                buffer_append_u8(out, '_');
}

static void complete_raw_url(const cJSON *flags, const FollowedChunk *chunk, Buffer *url) {
        buffer_append_u8(url, '/');
        append_plain(url, chunk->host);
        buffer_printf(url, "/%s", chunk->name);
}

static void complete_pyroscope_url(const cJSON *flags, const FollowedChunk *chunk, Buffer *url) {
        buffer_printf(url, "%s?name=", endswith(buffer_text(url) ?: "", "/ingest") ? "" : "/ingest");
        append_plain(url, json_member_text(flags, "app") ?: DEFAULT_APP);
        buffer_append_text(url, "%7Bhost%3D");
        append_plain(url, chunk->host);
        buffer_printf(url, "%%7D&from=%" PRId64 "&until=%" PRId64 "&format=pprof",
                      chunk->start_ns / NS_PER_SEC, (chunk->end_ns + NS_PER_SEC - 1) / NS_PER_SEC);
}

/* The default comes first. */
static const PushProtocol protocols[] = {
        {
                .follower = "push",
                .cursor_seed = 0,
                .method = "POST",
                .complete_url = complete_pyroscope_url,
                .parts_writer = &pprof_parts_writer,
        },
        {
                .flag = "raw",
                .follower = "push-raw",
                .cursor_seed = 1,
                .method = "PUT",
                .complete_url = complete_raw_url,
        },
};

const PushProtocol *push_protocol_of(const cJSON *flags) {
        FOREACH_ARRAY(protocol, protocols, ELEMENTSOF(protocols))
                if (protocol->flag && json_member(flags, protocol->flag))
                        return protocol;
        return &protocols[0];
}
