/* A JVM's memory, and evidence that what was learned from it still held when a sample was taken. Reading may
 * block, so the main thread only finds out that it would have to. A zeroed one is empty. */
#pragma once

#include <sys/uio.h>
#include <time.h>

#include "common/base/array.h"
#include "common/base/clock.h"
#include "common/base/cursor.h"

/* Above each structure that is read whole. */
#define MAX_RECORD_BYTES 512
/* The event loop waits for each errand. So reads are refused once they have taken this long. */
#define MAX_WAITED_NS (500 * NS_PER_MS)
#define MAX_STATICS 16
/* Decoding an instruction takes as long as reading this much. */
#define DECODING_COST_BYTES 16

/* As process_vm_readv(), but it returns -errno. */
typedef ssize_t MemoryReader(uint32_t tid, void *to, size_t size, const struct iovec *pieces, size_t count);

/* Pieces of memory that are the same for as long as a thing lives. */
typedef struct Evidence {
        uint64_t digest;
        int64_t since_ns;   /* before it, another thing may have been there */
        int64_t checked_ns; /* when it last held */
        int64_t void_ns;    /* when it was found not to; or 0 */
        uint32_t first_piece, piece_count;
        uint32_t used_round;
        bool was_in_use; /* when it was found void */
} Evidence;

typedef struct JvmMemory {
        MemoryReader *read;
        int64_t (*clock_ns)(clockid_t clock); /* an errand may be held up, so `now_ns` is only its start */
        uint32_t tid;
        bool may_read;
        bool missed; /* a read was refused */
        bool is_gone;
        size_t allowance_bytes;
        int64_t waited_ns; /* for reads, less what has been forgiven */

        int64_t sample_ns, now_ns;
        uint32_t round;    /* counts the batches of samples */
        int64_t reused_ns; /* when evidence was last found void; or 0 */

        ARRAY(Evidence) evidence;
        ARRAY(struct iovec) pieces;
        Evidence draft;
        bool draft_failed;
} JvmMemory;

typedef struct Field {
        uint64_t offset; /* of a static one, its address */
        uint8_t size;    /* 0 if this JVM has no such field */
} Field;

typedef struct Record {
        uint64_t address;
        size_t size;
        uint8_t bytes[MAX_RECORD_BYTES];
} Record;

void memory_forget(JvmMemory *memory);
size_t memory_held_bytes(const JvmMemory *memory);

/* Charges work that takes as long as reading that much. */
bool memory_spend(JvmMemory *memory, size_t bytes);
bool memory_read(JvmMemory *memory, uint64_t address, void *to, size_t size);
bool memory_read_record(JvmMemory *memory, uint64_t address, size_t size, Record *ret);
/* These two give 0 if it can't be read. */
uint64_t memory_read_field(JvmMemory *memory, uint64_t address, Field field);
uint64_t record_get(const Record *record, Field field);
/* In their order, and in one go. One that this JVM lacks is 0. */
bool memory_read_statics(JvmMemory *memory, const Field *fields, size_t count, uint64_t *ret_values);
/* As much of a text as fits. */
bool memory_read_text(JvmMemory *memory, uint64_t address, char *to, size_t size);

void evidence_begin(JvmMemory *memory);
void evidence_add(JvmMemory *memory, uint64_t address, const void *bytes, size_t size);
/* Returns the value. */
uint64_t evidence_add_field(JvmMemory *memory, const Record *record, Field field);
uint64_t evidence_read_field(JvmMemory *memory, uint64_t address, Field field);
bool evidence_end(JvmMemory *memory, uint32_t *ret_id);
/* The thing has taken the place of another. */
void evidence_replace(JvmMemory *memory, uint32_t id, uint32_t old_id);

typedef enum Verdict {
        VERDICT_HOLDS,
        VERDICT_UNKNOWN,
        VERDICT_TOO_NEW, /* it is there now, but another may have been */
        VERDICT_VOID,    /* whatever is there now has to be read */
} Verdict;

/* For the time of the sample. */
Verdict evidence_judge(JvmMemory *memory, uint32_t id);
/* Whether it has held at some time after that one, and not been found void since. */
Verdict evidence_confirm(JvmMemory *memory, uint32_t id, int64_t after_ns);
/* It has not been checked since the sample. Many checks at once cost far less than one by one. */
bool evidence_is_due(const JvmMemory *memory, uint32_t id);
void evidence_check(JvmMemory *memory, const uint32_t *ids, size_t count);
