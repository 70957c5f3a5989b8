#include "daemon/capture/waits/stack-reader.h"

#include <fcntl.h>

#include "bpf/stack-places.h"
#include "common/base/clock.h"
#include "daemon/base/procfs.h"
#include "daemon/capture/sampler/bpf-sampler.h"

#define PAGE_IS_PRESENT (UINT64_C(1) << 63)
#define NO_PAGE UINT64_MAX

void stack_reader_init(StackReader *reader, const struct interpreter *interpreter, int64_t walk_left_ns) {
        reader->walk = (MemoryWalk){ .walk.interpreter = *interpreter, .read = read_memory };
        reader->memory_fd = reader->page_map_fd = -1;
        reader->interpreted = (Buffer){ 0 };
        reader->walk_left_ns = walk_left_ns;
}

static void close_process(StackReader *reader) {
        closep(&reader->memory_fd);
        closep(&reader->page_map_fd);
}

void stack_reader_deinit(StackReader *reader) {
        close_process(reader);
        buffer_deinit(&reader->interpreted);
}

/* By the thread's id, since a main thread that has exited shows no memory. */
static void open_process(StackReader *reader, const struct sample *thread) {
        if (reader->memory_fd >= 0 && reader->page_map_fd >= 0)
                return;

        close_process(reader);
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

static const uint8_t *read_page(StackReader *reader, uint64_t address) {
        size_t slot = address / SAMPLE_PAGE_BYTES % KEPT_PAGES;

        if (reader->kept_addresses[slot] != address) {
                bool is_read = read_pages(reader, address, SAMPLE_PAGE_BYTES, reader->kept[slot]).size != 0;
                reader->kept_addresses[slot] = is_read ? address : NO_PAGE;
        }
        return reader->kept_addresses[slot] == address ? reader->kept[slot] : NULL;
}

/* The hints are the reader's first member. */
static int read_memory(const struct stack_hints *hints, void *to, __u32 size, __u64 address) {
        for (size_t done = 0, piece; done < size; done += piece) {
                size_t offset = (address + done) % SAMPLE_PAGE_BYTES;
                const uint8_t *page = read_page((StackReader *) hints, address + done - offset);
                if (!page)
                        return false;
                piece = MIN(size - done, SAMPLE_PAGE_BYTES - offset);
                memcpy((uint8_t *) to + done, page + offset, piece);
        }
        return true;
}

static Bytes read_interpreted(StackReader *reader, const struct open_wait *wait, struct sample *thread) {
        struct walk *walk = &reader->walk.walk;
        Buffer *out = &reader->interpreted;
        int64_t start_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);

        walk->tid = (uint32_t) wait->own_tid;
        memcpy(walk->registers, thread->registers, sizeof walk->registers);
        buffer_clear(out);
        memory_walk_frames(&reader->walk, out);
        reader->walk_left_ns -= clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
        adjust_stacks(walk, thread);
        return (Bytes){ out->data, out->failed ? 0 : out->size };
}

size_t stack_reader_read(StackReader *reader, const struct open_wait *wait, CapturedSample *sample) {
        struct walk *walk = &reader->walk.walk;
        UserContext *context = &sample->user;
        struct sample thread = wait->sample;
        size_t used = 0;

        if (!thread.has_registers)
                return 0;
        open_process(reader, &thread);
        /* Only this thread's own memory is known to stand still. */
        memset(reader->kept_addresses, UINT8_MAX, sizeof reader->kept_addresses);
        walk->hints = wait->hints;
        place_stacks(&walk->hints, &thread);
        if (walk->interpreter.kind != INTERPRETER_NONE && reader->walk_left_ns > 0)
                sample->interpreted = read_interpreted(reader, wait, &thread);
        context->go = bpf_go_thread_decode(&thread.go);
        for (size_t i = 0; i < STACK_COUNT; i++) {
                size_t size = MIN(thread.stacks[i].size, sizeof reader->bytes - used);
                context->stacks[i] = read_pages(reader, thread.stacks[i].address, size, reader->bytes + used);
                used += context->stacks[i].size;
        }
        return used + sample->interpreted.size;
}
