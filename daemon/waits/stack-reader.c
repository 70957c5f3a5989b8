#include "daemon/waits/stack-reader.h"

#include <fcntl.h>

#include "daemon/process/procfs.h"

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

StackCopy stack_reader_read(StackReader *reader, const struct sample *thread) {
        const uint64_t start = thread->stacks[0].address, page_bytes = (uint64_t) getpagesize();
        const size_t size = MIN(thread->stacks[0].size, sizeof reader->bytes);
        if (size == 0 || start > INT64_MAX - sizeof reader->bytes)
                return (StackCopy){ 0 };

        uint64_t pages[SAMPLE_MAX_STACK_PAGES + 1] = { 0 }, first_page = start / page_bytes;
        size_t page_count = (start + size - 1) / page_bytes - first_page + 1;
        open_process(reader, thread);
        if (pread(reader->page_map_fd, pages, page_count * sizeof *pages,
                  (off_t) (first_page * sizeof *pages)) <= 0)
                return (StackCopy){ 0 };

        StackCopy copy = { start, reader->bytes };
        for (size_t offset = 0, piece, index = 0; offset < size; offset += piece, index++) {
                uint64_t address = start + offset;
                piece = MIN(size - offset, STACK_PAGE_BYTES - address % STACK_PAGE_BYTES);
                if (pages[address / page_bytes - first_page] & PAGE_IS_PRESENT &&
                    pread(reader->memory_fd, reader->bytes + offset, piece, (off_t) address) ==
                            (ssize_t) piece)
                        copy.size = (uint32_t) (offset + piece);
                else
                        copy.missing_pages |= UINT32_C(1) << index;
        }
        return copy;
}
