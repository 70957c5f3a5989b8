/* A runtime in one file and one row: that of tests/workloads/toy_machine.c, which keeps what it is running
 * in each native frame of its evaluator. */

#include "daemon/runtimes/table.h"

#define ACTIVATION_MARK UINT64_C(0x746f795f6d61726b)
#define WORD_BYTES 8
#define MAX_FRAME_WORDS 16

/* What is known of the binary. */
typedef struct Facts {
        uint64_t evaluator_start, evaluator_size;
} Facts;

typedef struct Toy {
        RuntimeSource source;
        SourceLine lines[2];
} Toy;

static bool detect(ElfFile *file, Buffer *facts) {
        GElf_Shdr header;
        Elf_Scn *section = elf_file_find_section(file, "toy_evaluator");
        if (!section || !gelf_getshdr(section, &header))
                return false;

        buffer_append(facts, &(Facts){ header.sh_addr, header.sh_size }, sizeof(Facts));
        return true;
}

static bool find_activation(const UserContext *context, uint64_t sp, CapturedFrame *ret) {
        uint64_t mark, code, instruction;

        for (uint64_t at = sp; at < sp + (uint64_t) MAX_FRAME_WORDS * WORD_BYTES; at += WORD_BYTES)
                if (user_context_read(context, at, &mark) && mark == ACTIVATION_MARK &&
                    user_context_read(context, at + WORD_BYTES, &code) &&
                    user_context_read(context, at + WORD_BYTES + WORD_BYTES, &instruction)) {
                        *ret = (CapturedFrame){ .id = code, .offset = (uint32_t) instruction };
                        return true;
                }
        return false;
}

static void supply_frames(RuntimeSource *source, FrameSupply *supply) {
        const Facts *facts = (const void *) source->facts.data;

        for (size_t i = 0; i < supply->native_count && supply->count < MAX_SUPPLIED_DEPTH; i++)
                if (supply->natives[i].link_address - facts->evaluator_start < facts->evaluator_size &&
                    find_activation(&supply->sample->user, supply->natives[i].sp,
                                    &supply->frames[supply->count]))
                        supply->places[supply->count++] = (uint16_t) i;
}

static SourceLine line_in(const char *module, const char *function, const char *file, uint32_t line) {
        return (SourceLine){ .module = bytes_of_text(module),
                             .function = bytes_of_text(function),
                             .file = bytes_of_text(file),
                             .line = line };
}

static SourceLocation locate(RuntimeSource *source, const CapturedFrame *frame) {
        SourceLine *lines = ((Toy *) source)->lines;
        size_t count = 0;

        if (frame->id == 0)
                lines[count++] = line_in("shop", "serve", "/app/shop.toy", 10 + frame->offset);
        else if (frame->id == 1)
                lines[count++] = line_in("shop", "add", "/app/shop.toy", 20);
        else {
                lines[count++] = line_in("order", "compare", "/lib/order.toy", 7); /* inlined */
                lines[count++] = line_in("shop", "sort", "/app/shop.toy", 30);
        }
        return (SourceLocation){ .lines = lines, .line_count = count };
}

static const Runtime toy = {
        .name = "toy",
        .binary = &(const BinaryRuntime){ .detect = detect },
        .size_bytes = sizeof(Toy),
        .supply_frames = supply_frames,
        .locate = locate,
};

/* The linker takes this in place of daemon/runtimes/table.c. */
const Runtime *const runtime_table[] = { RUNTIME_ROWS, &toy };
const size_t runtime_count = ELEMENTSOF(runtime_table);
