/* The opener's loop. Whoever can write to the socket may ask. */
#pragma once

/* Returns 0 when the other end of a connected socket has gone. */
int opener_serve(int socket_fd);
