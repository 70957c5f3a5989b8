/* Reads the stacks of a thread that is waiting, through /proc and without stopping it. Only pages that are in
 * memory are read: any other could make the daemon wait for a disk, or for the process itself. */
#pragma once

#include "bpf/waits.h"
#include "common/unwind/user-context.h"

typedef struct StackReader {
        struct stack_hints hints; /* of the thread that is being read */
        uint32_t pid;             /* whose files are open */
        int memory_fd, page_map_fd;
        uint8_t bytes[(SAMPLE_MAX_STACK_PAGES + 1) * SAMPLE_PAGE_BYTES];
} StackReader;

void stack_reader_init(StackReader *reader);
void stack_reader_deinit(StackReader *reader);

/* Adds the stacks to `context`, where they hold until the next call. Returns their size. */
size_t stack_reader_read(StackReader *reader, const struct open_wait *wait, UserContext *context);
