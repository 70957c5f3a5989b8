/* Reads the stacks of a thread that is waiting, through /proc and without stopping it. Only pages that are in
 * memory are read: any other could make the daemon wait for a disk, or for the process itself. */
#pragma once

#include "bpf/waits.h"
#include "daemon/capture/sampler/memory-walk.h"
#include "daemon/records/record.h"

/* An interpreter's frames and code objects lie close together, and each read takes two system calls. */
#define KEPT_PAGES 32

/* For the threads of one process. */
typedef struct StackReader {
        MemoryWalk walk; /* with the hints of the thread that is being read */
        int memory_fd, page_map_fd;
        Buffer interpreted;
        int64_t walk_left_ns; /* of CPU time, for an interpreter's frames */
        uint64_t kept_addresses[KEPT_PAGES];
        uint8_t kept[KEPT_PAGES][SAMPLE_PAGE_BYTES];
        uint8_t bytes[(SAMPLE_MAX_STACK_PAGES + 1) * SAMPLE_PAGE_BYTES];
} StackReader;

void stack_reader_init(StackReader *reader, const struct interpreter *interpreter, int64_t walk_left_ns);
void stack_reader_deinit(StackReader *reader);

/* Adds the stacks and the interpreter's frames to `sample`, where they hold until the next call. Returns
 * their size. */
size_t stack_reader_read(StackReader *reader, const struct open_wait *wait, CapturedSample *sample);
