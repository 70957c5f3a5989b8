#include "daemon/capture/waits/stack-reader.h"

#include <fcntl.h>

#include "bpf/stack-places.h"
#include "daemon/base/procfs.h"
#include "daemon/capture/sampler/bpf-sampler.h"

#define PAGE_IS_PRESENT (UINT64_C(1) << 63)

void stack_reader_init(StackReader *reader) {
        reader->pid = 0;
        reader->memory_fd = reader->page_map_fd = -1;
}

void stack_reader_deinit(StackReader *reader) {
        closep(&reader->memory_fd);
        closep(&reader->page_map_fd);
        stack_reader_init(reader);
}

/* By the thread's id, since a main thread that has exited shows no memory. */
static void open_process(StackReader *reader, const struct sample *thread) {
        if (reader->pid == thread->pid && reader->memory_fd >= 0 && reader->page_map_fd >= 0)
                return;

        stack_reader_deinit(reader);
        reader->pid = thread->pid;
        reader->memory_fd = open(proc_path(thread->tid, "mem").text, O_RDONLY | O_CLOEXEC);
        reader->page_map_fd = open(proc_path(thread->tid, "pagemap").text, O_RDONLY | O_CLOEXEC);
}

/* The range touches no more pages than a stack's copy does. */
static StackCopy read_pages(const StackReader *reader, uint64_t start, size_t size, uint8_t *to) {
        const uint64_t page_bytes = (uint64_t) getpagesize();
        if (size == 0 || start > INT64_MAX - sizeof reader->bytes)
                return (StackCopy){ 0 };

        uint64_t pages[SAMPLE_MAX_STACK_PAGES + 1] = { 0 }, first_page = start / page_bytes;
        size_t page_count = (start + size - 1) / page_bytes - first_page + 1;
        if (pread(reader->page_map_fd, pages, page_count * sizeof *pages,
                  (off_t) (first_page * sizeof *pages)) <= 0)
                return (StackCopy){ 0 };

        StackCopy copy = { .address = start, .data = to };
        for (size_t offset = 0, piece, index = 0; offset < size; offset += piece, index++) {
                uint64_t address = start + offset;
                piece = MIN(size - offset, STACK_PAGE_BYTES - address % STACK_PAGE_BYTES);
                if (pages[address / page_bytes - first_page] & PAGE_IS_PRESENT &&
                    pread(reader->memory_fd, to + offset, piece, (off_t) address) == (ssize_t) piece)
                        copy.size = (uint32_t) (offset + piece);
                else
                        copy.missing_pages |= UINT32_C(1) << index;
        }
        return copy;
}

/* The hints are the reader's first member. */
static int read_memory(const struct stack_hints *hints, void *to, __u32 size, __u64 address) {
        StackCopy copy = read_pages((const StackReader *) hints, address, size, to);
        return copy.size == size && copy.missing_pages == 0;
}

size_t stack_reader_read(StackReader *reader, const struct open_wait *wait, UserContext *context) {
        struct sample thread = wait->sample;
        size_t used = 0;

        if (!thread.has_registers)
                return 0;
        open_process(reader, &thread);
        reader->hints = wait->hints;
        place_stacks(&reader->hints, &thread);
        context->go = bpf_go_thread_decode(&thread.go);
        for (size_t i = 0; i < STACK_COUNT; i++) {
                size_t size = MIN(thread.stacks[i].size, sizeof reader->bytes - used);
                context->stacks[i] = read_pages(reader, thread.stacks[i].address, size, reader->bytes + used);
                used += context->stacks[i].size;
        }
        return used;
}
