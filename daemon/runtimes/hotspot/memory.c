#include "daemon/runtimes/hotspot/memory.h"

#include <assert.h>

#include "common/base/hash.h"

/* What a piece costs beside its bytes. */
#define PIECE_COST_BYTES KIB
#define PAGE_BYTES 4096
#define BATCH_PIECES 512
#define BATCH_BYTES (32 * KIB)
#define MAX_GAP_BYTES 512
#define NO_GAP SIZE_MAX
/* Where addresses are used again, what is read this long after a sample says nothing about it. */
#define MAX_LATENESS_NS (2 * NS_PER_SEC)

void memory_forget(JvmMemory *memory) {
        ARRAY_DEINIT(&memory->evidence);
        ARRAY_DEINIT(&memory->pieces);
        memory->draft.piece_count = 0;
}

size_t memory_held_bytes(const JvmMemory *memory) {
        return memory->evidence.capacity * sizeof(Evidence) + memory->pieces.capacity * sizeof(struct iovec);
}

static struct iovec piece_at(uint64_t address, size_t size) {
        return (struct iovec){ (void *) (uintptr_t) address, size }; /* NOLINT(performance-no-int-to-ptr) */
}

bool memory_spend(JvmMemory *memory, size_t bytes) {
        if (!memory->may_read || bytes > memory->allowance_bytes || memory->waited_ns >= MAX_WAITED_NS) {
                memory->missed = true;
                return false;
        }
        memory->allowance_bytes -= bytes;
        return true;
}

/* Returns how many bytes there were, or -1 if it is not known. */
static ssize_t read_pieces(JvmMemory *memory, const struct iovec *pieces, size_t count, void *to,
                           size_t size) {
        if (memory->is_gone || !memory_spend(memory, size + count * PIECE_COST_BYTES))
                return -1;

        int64_t start_ns = memory->clock_ns(CLOCK_MONOTONIC);
        ssize_t r = memory->read(memory->tid, to, size, pieces, count);

        memory->waited_ns += memory->clock_ns(CLOCK_MONOTONIC) - start_ns;
        memory->is_gone = r == -ESRCH || r == -EPERM;
        return r == -EFAULT ? 0 : MAX(r, -1);
}

bool memory_read(JvmMemory *memory, uint64_t address, void *to, size_t size) {
        const struct iovec piece = piece_at(address, size);
        return address >= PAGE_BYTES && read_pieces(memory, &piece, 1, to, size) == (ssize_t) size;
}

bool memory_read_record(JvmMemory *memory, uint64_t address, size_t size, Record *ret) {
        ret->address = address;
        ret->size = MIN(size, sizeof ret->bytes);
        return memory_read(memory, address, ret->bytes, ret->size);
}

uint64_t memory_read_field(JvmMemory *memory, uint64_t address, Field field) {
        uint64_t value = 0;
        return field.size > 0 && memory_read(memory, address + field.offset, &value, field.size) ? value : 0;
}

bool memory_read_statics(JvmMemory *memory, const Field *fields, size_t count, uint64_t *ret_values) {
        struct iovec pieces[MAX_STATICS];
        uint8_t bytes[MAX_STATICS * sizeof *ret_values];
        size_t piece_count = 0, size = 0;

        assert(count <= MAX_STATICS);
        FOREACH_ARRAY(field, fields, count)
                if (field->size > 0) {
                        pieces[piece_count++] = piece_at(field->offset, field->size);
                        size += field->size;
                }
        if (read_pieces(memory, pieces, piece_count, bytes, size) != (ssize_t) size)
                return false;

        Cursor rest = cursor_make(bytes, size, 0);
        for (size_t i = 0; i < count; i++) {
                ret_values[i] = 0;
                cursor_copy(&rest, &ret_values[i], fields[i].size);
        }
        return true;
}

uint64_t record_get(const Record *record, Field field) {
        Cursor cursor = cursor_make(record->bytes, record->size, 0);
        uint64_t value = 0;

        cursor_skip(&cursor, field.offset);
        cursor_copy(&cursor, &value, field.size);
        return value;
}

/* The next page may be missing. */
bool memory_read_text(JvmMemory *memory, uint64_t address, char *to, size_t size) {
        size_t first = MIN(size - 1, PAGE_BYTES - address % PAGE_BYTES);

        memset(to, 0, size);
        return memory_read(memory, address, to, first) &&
               (strlen(to) < first || first == size - 1 ||
                memory_read(memory, address + first, to + first, size - 1 - first));
}

void evidence_begin(JvmMemory *memory) {
        memory->pieces.count -= memory->draft.piece_count;
        memory->draft = (Evidence){ .first_piece = (uint32_t) memory->pieces.count };
        memory->draft_failed = false;
}

void evidence_add(JvmMemory *memory, uint64_t address, const void *bytes, size_t size) {
        if (ARRAY_APPEND(&memory->pieces, piece_at(address, size)) < 0) {
                memory->draft_failed = true;
                return;
        }
        memory->draft.piece_count++;
        memory->draft.digest = hash_bytes(bytes, size, memory->draft.digest);
}

static uint64_t add_value(JvmMemory *memory, uint64_t address, Field field, uint64_t value) {
        evidence_add(memory, address + field.offset, &value, field.size);
        return value;
}

uint64_t evidence_add_field(JvmMemory *memory, const Record *record, Field field) {
        return add_value(memory, record->address, field, record_get(record, field));
}

uint64_t evidence_read_field(JvmMemory *memory, uint64_t address, Field field) {
        return add_value(memory, address, field, memory_read_field(memory, address, field));
}

bool evidence_end(JvmMemory *memory, uint32_t *ret_id) {
        memory->draft.checked_ns = memory->now_ns;
        if (memory->reused_ns != 0)
                memory->draft.since_ns = MAX(memory->draft.since_ns, memory->now_ns - MAX_LATENESS_NS);
        if (memory->draft_failed || ARRAY_APPEND(&memory->evidence, memory->draft) < 0)
                return false;
        memory->draft.piece_count = 0;
        *ret_id = (uint32_t) memory->evidence.count - 1;
        return true;
}

static void make_void(JvmMemory *memory, Evidence *evidence) {
        if (evidence->void_ns != 0)
                return;
        evidence->void_ns = memory->reused_ns = memory->clock_ns(CLOCK_MONOTONIC);
        evidence->was_in_use = evidence->used_round + 1 >= memory->round;
}

/* If the old one was running a moment ago, a sample from before the change may be of either. */
void evidence_replace(JvmMemory *memory, uint32_t id, uint32_t old_id) {
        Evidence *evidence = &memory->evidence.items[id], *old = &memory->evidence.items[old_id];

        make_void(memory, old);
        int64_t since_ns = old->was_in_use ? old->void_ns : old->checked_ns;
        evidence->since_ns = MAX(evidence->since_ns, since_ns);
}

/* Each piece costs a look-up of its page, so one that closely follows the last is read with it. */
static size_t gap_before(const Evidence *evidence, const struct iovec *pieces, size_t index) {
        if (index == 0)
                return NO_GAP;

        const struct iovec *piece = &pieces[evidence->first_piece + index], *last = piece - 1;
        size_t gap = (uintptr_t) piece->iov_base - (uintptr_t) last->iov_base - last->iov_len;
        return gap < MAX_GAP_BYTES ? gap : NO_GAP;
}

typedef struct Batch {
        struct iovec pieces[BATCH_PIECES];
        size_t count, size;
} Batch;

static bool add_to_batch(const JvmMemory *memory, const Evidence *evidence, Batch *batch) {
        size_t count = batch->count, size = batch->size;

        for (size_t i = 0; i < evidence->piece_count; i++) {
                const struct iovec piece = memory->pieces.items[evidence->first_piece + i];
                size_t gap = gap_before(evidence, memory->pieces.items, i);
                size += piece.iov_len + (gap == NO_GAP ? 0 : gap);
                if (count == BATCH_PIECES || size > BATCH_BYTES)
                        return false;
                if (gap == NO_GAP)
                        batch->pieces[count++] = piece;
                else
                        batch->pieces[count - 1].iov_len += gap + piece.iov_len;
        }
        batch->count = count;
        batch->size = size;
        return true;
}

/* Returns how many it got through. */
static size_t check_some(JvmMemory *memory, const uint32_t *ids, size_t count) {
        uint8_t bytes[BATCH_BYTES];
        size_t taken = 0;
        Batch batch;

        batch.count = batch.size = 0;
        while (taken < count && add_to_batch(memory, &memory->evidence.items[ids[taken]], &batch))
                taken++;
        ssize_t got = taken > 0 ? read_pieces(memory, batch.pieces, batch.count, bytes, batch.size) : -1;
        if (got < 0)
                return count;

        Cursor rest = cursor_make(bytes, (size_t) got, 0);
        for (size_t i = 0; i < taken; i++) {
                Evidence *evidence = &memory->evidence.items[ids[i]];
                uint64_t digest = 0;
                for (size_t piece = 0; piece < evidence->piece_count; piece++) {
                        size_t gap = gap_before(evidence, memory->pieces.items, piece);
                        cursor_skip(&rest, gap == NO_GAP ? 0 : gap);
                        Bytes content = cursor_bytes(
                                &rest, memory->pieces.items[evidence->first_piece + piece].iov_len);
                        digest = hash_bytes(content.data, content.size, digest);
                }
                if (rest.failed || digest != evidence->digest)
                        make_void(memory, evidence);
                else if (evidence->void_ns == 0)
                        evidence->checked_ns = memory->now_ns;
                if (rest.failed)
                        return i + 1;
        }
        return taken;
}

bool evidence_is_due(const JvmMemory *memory, uint32_t id) {
        const Evidence *evidence = &memory->evidence.items[id];
        return evidence->checked_ns < memory->sample_ns && evidence->void_ns == 0;
}

void evidence_check(JvmMemory *memory, const uint32_t *ids, size_t count) {
        for (size_t done = 0; done < count;)
                done += check_some(memory, ids + done, count - done);
}

Verdict evidence_confirm(JvmMemory *memory, uint32_t id, int64_t after_ns) {
        const Evidence *evidence = &memory->evidence.items[id];

        if (evidence->void_ns == 0 && evidence->checked_ns <= after_ns) {
                evidence_check(memory, &id, 1);
                if (memory->missed || memory->is_gone)
                        return VERDICT_UNKNOWN;
        }
        return evidence->void_ns == 0 ? VERDICT_HOLDS : VERDICT_VOID;
}

/* The last samples of a JVM can't be checked any more. */
static bool outlasts_process(const JvmMemory *memory, const Evidence *evidence) {
        return memory->is_gone &&
               (memory->reused_ns == 0 || memory->reused_ns + MAX_LATENESS_NS < evidence->checked_ns);
}

Verdict evidence_judge(JvmMemory *memory, uint32_t id) {
        Evidence *evidence = &memory->evidence.items[id];

        if (evidence_is_due(memory, id))
                evidence_check(memory, &id, 1);
        if (evidence->checked_ns < memory->sample_ns) {
                if (evidence->void_ns != 0)
                        return VERDICT_VOID;
                if (!outlasts_process(memory, evidence))
                        return VERDICT_UNKNOWN;
        }
        evidence->used_round = memory->round;
        return memory->sample_ns >= evidence->since_ns ? VERDICT_HOLDS : VERDICT_TOO_NEW;
}
