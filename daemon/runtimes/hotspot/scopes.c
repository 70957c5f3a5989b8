#include "daemon/runtimes/hotspot/scopes.h"

/* Those around an address that are read at once. */
#define NEAR_PCS 256
#define MAX_PC_BYTES 32
/* Its caller's scope, its method and its bytecode. */
#define SCOPE_HEAD_BYTES 15
#define WORD_BYTES 8

/* Each ends the code that it describes. For a call that is the return address. */
typedef struct NearPcs {
        uint64_t pcs[NEAR_PCS];
        uint32_t scopes[NEAR_PCS];
        size_t count;
} NearPcs;

static void read_near_pcs(Jvm *jvm, const Blob *blob, uint64_t pc, NearPcs *near) {
        const JvmLayout *layout = &jvm->layout;
        uint64_t stride = layout->pc_bytes.offset,
                 count = (uint32_t) (blob->pcs.end - blob->pcs.start) / stride;
        uint64_t low = 0, high = count;
        uint8_t bytes[NEAR_PCS * MAX_PC_BYTES];

        while (count > NEAR_PCS && high - low > NEAR_PCS / 2) {
                uint64_t middle = low + (high - low) / 2;
                int32_t offset = (int32_t) memory_read_field(&jvm->memory, blob->pcs.start + middle * stride,
                                                             layout->pc_offset);
                *(blob->code.start + (uint64_t) offset < pc ? &low : &high) = middle;
        }
        low -= MIN(low, (uint64_t) NEAR_PCS / 4);
        count = MIN(count - low, (uint64_t) NEAR_PCS);
        near->count = 0;
        if (count == 0 || stride > MAX_PC_BYTES ||
            !memory_read(&jvm->memory, blob->pcs.start + low * stride, bytes, count * stride))
                return;

        for (Cursor table = cursor_make(bytes, count * stride, 0); near->count < count; near->count++) {
                Cursor offset = cursor_split(&table, stride), scope = offset;
                cursor_skip(&offset, layout->pc_offset.offset);
                cursor_skip(&scope, layout->pc_scope.offset);
                near->pcs[near->count] = blob->code.start + (uint64_t) (int32_t) cursor_u32(&offset);
                near->scopes[near->count] = cursor_u32(&scope);
        }
}

/* Returns 0 unless the scopes lead out to the blob's own method. */
static uint32_t read_scopes(Jvm *jvm, const Blob *blob, uint32_t scope, bool knows_line) {
        JavaLine lines[MAX_LOCATION_LINES];
        uint8_t bytes[SCOPE_HEAD_BYTES];
        uint64_t address = 0;
        size_t count = 0;

        for (; scope != 0; count++) {
                Cursor head = cursor_make(bytes, sizeof bytes, 0);
                if (count == ELEMENTSOF(lines) ||
                    !memory_read(&jvm->memory, blob->scopes + scope, bytes, sizeof bytes))
                        return 0;

                scope = read_packed_number(jvm, &head);
                uint64_t number = read_packed_number(jvm, &head);
                int64_t bytecode_index = (int64_t) read_packed_number(jvm, &head) - 1;
                address = memory_read_field(&jvm->memory, blob->metadata,
                                            (Field){ (number - 1) * WORD_BYTES, WORD_BYTES });
                const JavaMethod *method = number > 0 ? method_find_after(jvm, address, blob->read_ns) : NULL;
                if (!method)
                        return 0;
                lines[count] =
                        method_line(method, count > 0 || knows_line ? MAX(bytecode_index, 0) : NO_BYTECODE);
        }
        return count > 0 && address == blob->method ? location_intern(jvm, lines, count) : 0;
}

/* Between safepoints the compiler has told nothing, and the nearest one may be of any method. But all the
 * code of a loop runs within the method whose loop it is. */
static uint32_t locate_by_loop(Jvm *jvm, const Blob *blob, uint64_t pc, const NearPcs *near) {
        size_t first = array_count_at_or_below(near->pcs, near->count, sizeof pc, pc - MAX_LOOP_REACH_BYTES),
               end = array_count_at_or_below(near->pcs, near->count, sizeof pc, pc + MAX_LOOP_REACH_BYTES);
        if (first >= end)
                return 0;

        size_t poll =
                first + code_find_loop_poll(&jvm->memory, blob->code, pc, near->pcs + first, end - first);
        return poll < end ? read_scopes(jvm, blob, near->scopes[poll], false) : 0;
}

uint32_t scopes_locate(Jvm *jvm, const Blob *blob, uint64_t pc, bool interrupted, bool *ret_is_safepoint) {
        NearPcs near;
        uint32_t location = 0;

        read_near_pcs(jvm, blob, pc, &near);
        size_t next = array_count_at_or_below(near.pcs, near.count, sizeof pc, pc);
        bool is_exact = next > 0 && near.pcs[next - 1] == pc && near.scopes[next - 1] != 0;

        /* A caller that lacked its inlined methods would make a stack look whole that is not. */
        *ret_is_safepoint = is_exact;
        if (is_exact && !(interrupted && jvm->layout.describes_all_code))
                return read_scopes(jvm, blob, near.scopes[next - 1], true);

        if (pc >= blob->frame_complete && pc < blob->handlers) {
                if (!jvm->layout.describes_all_code)
                        location = locate_by_loop(jvm, blob, pc, &near);
                else if (next < near.count)
                        location = read_scopes(jvm, blob, near.scopes[next], true);
        }
        return location ?: location_intern(jvm, &(JavaLine){ .function = blob->function }, 1);
}
