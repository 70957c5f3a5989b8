/* Starts helper threads. */
#pragma once

#include <pthread.h>

/* The process's signals stay with the thread that expects them. The new one gets only those of its own
 * faults. */
int thread_start(void *(*run)(void *userdata), void *userdata, pthread_t *ret);
