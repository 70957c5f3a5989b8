#include "daemon/runtimes/python/cold-part.h"

#define MAX_FUNCTION_BYTES MIB
#define MAX_INDEX_BYTES (16 * MIB)
/* Fewer may be bytes that only look like jumps. */
#define MIN_JUMPS 3
/* Version 1, with a 4-byte pointer to .eh_frame, a 4-byte count, and entries relative to the index. */
#define USUAL_INDEX_FORMAT 0x3b031b01

typedef struct Entry {
        int32_t start, rules;
} Entry;

static uint64_t start_at(Cursor index, size_t number) {
        cursor_skip(&index, number * sizeof(Entry));
        return index.origin + (uint64_t) (int32_t) cursor_u32(&index);
}

/* By .eh_frame_hdr, which lists where each function and each of its parts starts. */
static LinkRange find_part(Cursor index, uint64_t address) {
        size_t low = 0, count = cursor_remaining(&index) / sizeof(Entry), high = count;

        while (low < high) {
                size_t middle = (low + high) / 2;
                if (start_at(index, middle) <= address)
                        low = middle + 1;
                else
                        high = middle;
        }
        if (low == 0 || low == count)
                return (LinkRange){ 0 };
        return (LinkRange){ start_at(index, low - 1), start_at(index, low) - start_at(index, low - 1) };
}

/* The next part that a conditional jump with a 4-byte distance leads to, outside the function. */
static LinkRange next_target(Cursor *code, Cursor index) {
        while (cursor_remaining(code) > 0) {
                if (cursor_u8(code) != 0x0f)
                        continue;

                Cursor jump = *code;
                if ((cursor_u8(&jump) & 0xf0) != 0x80)
                        continue;
                uint64_t distance = (uint64_t) (int32_t) cursor_u32(&jump);
                uint64_t target = cursor_offset(&jump) + distance;
                LinkRange part =
                        target - code->origin < code->size ? (LinkRange){ 0 } : find_part(index, target);
                if (part.size != 0 && target != part.start)
                        return part;
        }
        return (LinkRange){ 0 };
}

LinkRange find_cold_part(ElfFile *file, LinkRange function) {
        const GElf_Phdr *segment = elf_file_find_segment(file, PT_GNU_EH_FRAME);
        if (file->header.e_machine != EM_X86_64 || !segment)
                return (LinkRange){ 0 };

        Cursor index = elf_file_cursor_at(file, segment->p_vaddr, MIN(segment->p_filesz, MAX_INDEX_BYTES));
        if (cursor_u32(&index) != USUAL_INDEX_FORMAT)
                return (LinkRange){ 0 };
        cursor_skip(&index, 2 * sizeof(uint32_t));

        /* The part that most of the jumps lead to. */
        Cursor code = elf_file_cursor_at(file, function.start, MIN(function.size, MAX_FUNCTION_BYTES));
        LinkRange leader = { 0 }, part;
        size_t lead = 0;
        while ((part = next_target(&code, index)).size != 0) {
                if (lead == 0)
                        leader = part;
                lead = part.start == leader.start ? lead + 1 : lead - 1;
        }
        return lead >= MIN_JUMPS ? leader : (LinkRange){ 0 };
}
