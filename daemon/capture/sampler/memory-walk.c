#include "daemon/capture/sampler/memory-walk.h"

#include "bpf/walkers.h"

static int read_memory(const struct stack_hints *hints, void *to, __u32 size, __u64 address) {
        if (((const MemoryWalk *) hints)->read(hints, to, size, address))
                return true;
        memset(to, 0, size); /* as in BPF */
        return false;
}

void memory_walk_frames(MemoryWalk *memory, Buffer *out) {
        struct walk *walk = &memory->walk;
        struct interpreted head = { .registration = walk->interpreter.registration,
                                    .news = NEWS_UNDESCRIBED };
        size_t start = out->size;

        buffer_append(out, &head, sizeof head);
        for (walk_begin(walk); walk->progress.outcome == WALK_GOES_ON;)
                if (walk_step(walk))
                        buffer_append(out, &walk->frame, sizeof walk->frame);
        head.outcome = (uint16_t) walk->progress.outcome;
        if (!out->failed)
                memcpy(out->data + start, &head, sizeof head);
}

static bool append_pieces(struct walk *walk, Buffer *out) {
        FOREACH_ARRAY(piece, walk->description.pieces, DESCRIPTION_PIECES) {
                size_t size = padded_piece_bytes(piece->size);
                uint8_t *room = buffer_reserve(out, size);
                if (!room ||
                    (size > 0 && !read_memory(&walk->hints, room, (__u32) piece->size, piece->address)))
                        return false;
                out->size += size;
        }
        return true;
}

static bool is_still_there(struct walk *walk, const struct interpreter_frame *frame) {
        walk->frame = *frame;
        memset(&walk->cursor, 0, sizeof walk->cursor);

        /* Even where it can't be named now, this brings in the pages that BPF could not read. */
        uint64_t identity = walk_identify(walk);
        return frame->identity != 0 ? identity == frame->identity
                                    : frame->flags & FRAME_CODE_LASTS && identity != 0;
}

/* The process runs on, so the function must be there both before and after. */
bool memory_walk_describe(MemoryWalk *memory, const struct interpreter_frame *frame, Buffer *out) {
        struct walk *walk = &memory->walk;
        size_t start = out->size;

        if (!is_still_there(walk, frame) || !walk_describe(walk))
                return false;
        FOREACH_ARRAY(piece, walk->description.pieces, DESCRIPTION_PIECES)
                if (piece->size > MAX_PIECE_BYTES)
                        piece->size = 0;
        buffer_append(out, &walk->description, sizeof walk->description);
        if (append_pieces(walk, out) && is_still_there(walk, frame))
                return true;
        out->size = start;
        return false;
}
