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
        Facts facts;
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

static void open_toy(RuntimeSource *source, const Clue *clue) {
        memcpy(&((Toy *) source)->facts, clue->binary->runtime_facts.data, sizeof(Facts));
}

static size_t supply_frames(RuntimeSource *source, const FrameQuery *query, CapturedFrame *frames,
                            size_t capacity) {
        const Facts *facts = &((Toy *) source)->facts;
        uint64_t sp, mark, code, instruction;

        if (capacity == 0 || query->link_address - facts->evaluator_start >= facts->evaluator_size ||
            !frame_get(query->frame, abi_of(query->context->architecture).sp, &sp))
                return 0;
        for (uint64_t at = sp; at < sp + (uint64_t) MAX_FRAME_WORDS * WORD_BYTES; at += WORD_BYTES)
                if (user_context_read(query->context, at, &mark) && mark == ACTIVATION_MARK &&
                    user_context_read(query->context, at + WORD_BYTES, &code) &&
                    user_context_read(query->context, at + WORD_BYTES + WORD_BYTES, &instruction)) {
                        frames[0] = (CapturedFrame){ .id = code, .offset = (uint32_t) instruction };
                        return 1;
                }
        return 0;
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
        .open = open_toy,
        .supply_frames = supply_frames,
        .locate = locate,
};

/* The linker takes this in place of daemon/runtimes/table.c. */
const Runtime *const runtime_table[] = { RUNTIME_ROWS, &toy };
const size_t runtime_count = ELEMENTSOF(runtime_table);
