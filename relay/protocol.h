/* Between the daemon and nettraced-relay. All sockets between them are SOCK_SEQPACKET.
 *
 * The relay sends a byte on its control socket once it is ready. There it then gets, for each link, a size_t
 * with the most that it may keep for all links, and two descriptors: a connection to an app, and a socket to
 * the daemon. On that socket the daemon sends one message, the request, with a descriptor if the app is to
 * get one. It gets back what the app sends, in messages that start with a spare byte. That byte alone says
 * that the app has closed the connection; if the socket ends sooner, the stream was cut. The byte is 0,
 * unless it is RELAY_SIGPIPE_NOTICE. */
#pragma once

#include "common/base/macro.h"

#define RELAY_NAME "nettraced-relay"
#define RELAY_MESSAGE_BYTES (64 * KIB)
/* The app no longer ignores SIGPIPE, so it would not outlive the relay. The daemon is to stop the session. */
#define RELAY_SIGPIPE_NOTICE 1
