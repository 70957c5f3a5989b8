/* Reads the stack of a thread that is waiting, through /proc and without stopping it. Only pages that are in
 * memory are read: any other could make the daemon wait for a disk, or for the process itself. */
#pragma once

#include "bpf/sampler.h"
#include "daemon/unwind/user-context.h"

typedef struct StackReader {
        uint32_t pid; /* whose files are open */
        int memory_fd, page_map_fd;
        uint8_t bytes[SAMPLE_MAX_STACK_PAGES * SAMPLE_PAGE_BYTES];
} StackReader;

void stack_reader_init(StackReader *reader);
void stack_reader_deinit(StackReader *reader);

/* Reads the first stack that the sample locates. The copy holds until the next call. */
StackCopy stack_reader_read(StackReader *reader, const struct sample *thread);
