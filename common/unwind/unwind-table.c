#include "common/unwind/unwind-table.h"

#include "common/base/hash.h"
#include "common/unwind/cfi.h"
#include "common/unwind/frame-sections.h"
#include "common/unwind/inference.h"
#include "common/unwind/landmarks.h"

/* Bounds the index of pages at 2 MiB. */
#define MAX_CODE_SPAN_BYTES (2 * GIB)
/* Every C library is smaller, so all of one is searched for landmarks. Of other files only the gaps between
 * the rules are read. */
#define SMALL_SEGMENT_BYTES (2 * MIB)
#define MAX_GAP_READS 256
#define MAX_GAP_BYTES (8 * MIB)
/* Inference takes up to 56 bytes for each instruction. */
#define SLICE_BYTES (256 * KIB)
#define MAX_FUNCTION_ALIGNMENT 64

typedef struct Gap {
        uint64_t start, end;
        Cursor code; /* from `start`, maybe to short of `end` or past it */
} Gap;

typedef ARRAY(Gap) Gaps;

static Architecture architecture_of(const ElfFile *file) {
        if (file->header.e_ident[EI_CLASS] != ELFCLASS64)
                return ARCHITECTURE_OTHER;
        if (file->header.e_machine == EM_X86_64)
                return ARCHITECTURE_X86_64;
        return file->header.e_machine == EM_AARCH64 ? ARCHITECTURE_AARCH64 : ARCHITECTURE_OTHER;
}

static void find_span(const ElfLayout *layout, UnwindTable *table) {
        table->start = layout->code_count > 0 ? layout->code[0].address : 0;
        FOREACH_ARRAY(segment, layout->code, layout->code_count) {
                table->start = MIN(table->start, segment->address);
                table->end = MAX(table->end, segment->address + segment->size);
        }
        table->end = table->end > table->start
                             ? table->start + MIN(table->end - table->start, MAX_CODE_SPAN_BYTES)
                             : table->start;
}

static Cursor read_if_small(ElfFile *file, const ElfSegment *segment) {
        return segment->size <= SMALL_SEGMENT_BYTES
                       ? elf_file_cursor_at(file, segment->address, segment->size)
                       : elf_data_cursor(NULL, 0);
}

/* Some linkers put constants in the segment of the code; section headers tell them apart. */
static ElfSegment trim_to_instructions(ElfFile *file, ElfSegment segment) {
        uint64_t first = segment.size, end = 0;
        GElf_Shdr header;

        for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
                if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR))
                        continue;
                uint64_t offset = header.sh_addr - segment.address;
                if (offset < segment.size) {
                        first = MIN(first, offset);
                        end = MAX(end, offset + MIN(header.sh_size, segment.size - offset));
                }
        }
        return first < end ? (ElfSegment){ .file_offset = segment.file_offset + first,
                                           .address = segment.address + first,
                                           .size = end - first }
                           : segment;
}

static void add_cfi(ElfFile *file, Cursor content, bool is_eh_frame, TableBuilder *builder) {
        cfi_add_rules(&(CfiSection){ .content = content,
                                     .is_eh_frame = is_eh_frame,
                                     .is_64_bit = file->header.e_ident[EI_CLASS] == ELFCLASS64 },
                      builder);
        table_builder_end_layer(builder, LAYER_FILLS_GAPS);
}

static void add_debug_frame(ElfFile *file, TableBuilder *builder) {
        _cleanup_free_ void *memory = NULL;

        if (file)
                add_cfi(file, frame_sections_debug_frame(file, &memory), false, builder);
}

/* Too short to hold a function, and ending where one would start. */
static bool looks_like_padding(uint64_t start, uint64_t end) {
        return end % 16 == 0 && end - start < MIN(end & -end, (uint64_t) MAX_FUNCTION_ALIGNMENT);
}

static int list_gaps(const UnwindTable *table, const ElfSegment *segment, Gaps *gaps) {
        RowIterator iterator = { .rows = &table->rows };
        uint64_t start = segment->address, segment_end = MIN(segment->address + segment->size, table->end);

        while (start < segment_end && gaps->count < MAX_GAP_BYTES / sizeof(Gap)) {
                RowRange range = rows_next(&iterator);
                bool is_last = range.rule == NO_RULE || table->start + range.start >= segment_end;
                uint64_t end = is_last ? segment_end : table->start + range.start;
                bool is_inner = start > segment->address && !is_last;

                if (start < end &&
                    !(is_inner && looks_like_padding(start, end) &&
                      (segment->size > SMALL_SEGMENT_BYTES || end - start < 16)) &&
                    ARRAY_APPEND(gaps, (Gap){ .start = start, .end = end }) < 0)
                        return -ENOMEM;
                start = is_last ? segment_end : MAX(start, table->start + range.end);
        }
        return 0;
}

static int compare_by_size(const void *left, const void *right) {
        const Gap *a = left, *b = right;
        return CMP(b->end - b->start, a->end - a->start) ?: CMP(a->start, b->start);
}

static int compare_by_start(const void *left, const void *right) {
        return CMP(((const Gap *) left)->start, ((const Gap *) right)->start);
}

/* Where there are too many gaps to read, the largest matter most. */
static void read_gaps(ElfFile *file, Cursor segment, Gaps *gaps, size_t *budget_bytes) {
        if (segment.size == 0 && gaps->count > MAX_GAP_READS) {
                ARRAY_SORT(gaps, compare_by_size);
                gaps->count = MAX_GAP_READS;
                ARRAY_SORT(gaps, compare_by_start);
        }
        ARRAY_FOREACH(gap, gaps) {
                uint64_t size = MIN(gap->end - gap->start + LANDMARK_MAX_BYTES, *budget_bytes);
                if (segment.size > 0) {
                        gap->code = segment;
                        cursor_seek(&gap->code, gap->start - segment.origin);
                } else {
                        gap->code = size > 0 ? elf_file_cursor_at(file, gap->start, size)
                                             : elf_data_cursor(NULL, 0);
                        *budget_bytes -= size;
                }
        }
}

/* Code that was not read is taken to be like that before it. */
static void infer_gap(Gap gap, TableBuilder *builder) {
        bool keeps_frame_pointers = false;
        FrameRule rule;

        while (gap.start < gap.end && cursor_remaining(&gap.code) > 0) {
                uint64_t size = MIN(MIN(gap.end - gap.start, cursor_remaining(&gap.code)), SLICE_BYTES);
                keeps_frame_pointers = inference_add_rules(cursor_split(&gap.code, size), builder);
                gap.start += size;
        }
        frame_rule_init(&rule, RULE_FRAME_POINTER, &builder->abi, 0);
        if (keeps_frame_pointers)
                table_builder_add(builder, gap.start, gap.end, &rule);
}

static void add_rules_from_code(ElfFile *file, const ElfSegment *segment, TableBuilder *builder,
                                size_t *budget_bytes) {
        Cursor whole = read_if_small(file, segment);
        Gaps gaps = { 0 };

        /* Before the gaps are listed, so that inference never runs into a landmark. */
        landmarks_add_system_calls(whole, builder);
        table_builder_end_layer(builder, LAYER_OVERRIDES);
        if (list_gaps(builder->table, segment, &gaps) < 0)
                builder->failed = true;
        read_gaps(file, whole, &gaps, budget_bytes);

        ARRAY_FOREACH(gap, &gaps)
                infer_gap(*gap, builder);
        table_builder_end_layer(builder, LAYER_FILLS_GAPS);
        if (whole.size == 0)
                ARRAY_FOREACH(gap, &gaps)
                        landmarks_add_system_calls(gap->code, builder);
        table_builder_end_layer(builder, LAYER_OVERRIDES);
        ARRAY_DEINIT(&gaps);
}

static void add_rules(ElfFile *file, ElfFile *debug_file, TableBuilder *builder) {
        bool is_native = builder->table->architecture != ARCHITECTURE_OTHER;
        size_t budget_bytes = MAX_GAP_BYTES;
        const BinaryRuntime *runtime = builder->table->runtime;

        if (is_native && runtime && runtime->add_rules)
                runtime->add_rules(file, builder);
        table_builder_end_layer(builder, LAYER_OVERRIDES);
        add_cfi(file, frame_sections_eh_frame(file), true, builder);
        add_debug_frame(file, builder);
        add_debug_frame(debug_file, builder);
        if (!is_native)
                return;

        landmarks_add_entry(elf_file_cursor_at(file, file->header.e_entry, LANDMARK_MAX_BYTES), builder);
        table_builder_end_layer(builder, LAYER_OVERRIDES);
        FOREACH_ARRAY(segment, file->layout.code, file->layout.code_count) {
                ElfSegment code = trim_to_instructions(file, *segment);
                add_rules_from_code(file, &code, builder, &budget_bytes);
        }
}

int unwind_table_build(ElfFile *file, ElfFile *debug_file, const BinaryRuntime *runtime, UnwindTable **ret) {
        _cleanup_(table_builder_deinit) TableBuilder builder = { 0 };
        int r = table_builder_init(&builder, architecture_of(file), 0, 0);
        if (r < 0)
                return r;

        builder.table->runtime = runtime;
        find_span(&file->layout, builder.table);
        if (file->header.e_ident[EI_DATA] == ELFDATA2LSB)
                add_rules(file, debug_file, &builder);
        return table_builder_finish(&builder, ret);
}

void unwind_table_free(UnwindTable *table) {
        if (!table)
                return;
        unwind_rows_deinit(&table->rows);
        interner_deinit(&table->rules);
        interner_deinit(&table->expressions);
        free(table->recent);
        free(table);
}

static uint64_t mix(Cursor content, uint64_t digest) {
        return hash_bytes(content.data, content.size, hash_u64(content.origin, digest));
}

uint64_t unwind_table_digest(ElfFile *file, ElfFile *debug_file, uint64_t seed) {
        uint64_t digest = hash_bytes(&file->header, sizeof file->header, seed);

        digest = mix(frame_sections_eh_frame(file), digest);
        digest = mix(frame_sections_stored_debug_frame(file), digest);
        digest = mix(frame_sections_stored_debug_frame(debug_file), digest);
        digest = mix(elf_file_cursor_at(file, file->header.e_entry, LANDMARK_MAX_BYTES), digest);
        FOREACH_ARRAY(segment, file->layout.code, file->layout.code_count) {
                ElfSegment code = trim_to_instructions(file, *segment);
                digest = mix(read_if_small(file, &code), hash_bytes(&code, sizeof code, digest));
        }
        return digest;
}

static size_t interner_memory_bytes(const Interner *interner) {
        return interner->bytes.capacity + interner->keys.capacity * sizeof(InternerKey) +
               interner->slot_count * sizeof *interner->slots;
}

size_t unwind_table_memory_bytes(const UnwindTable *table) {
        if (!table)
                return 0;
        return sizeof *table + (sizeof *table->recent << table->recent_bits) +
               (table->rows.rows.capacity + table->rows.first_of_page.capacity) * sizeof(uint32_t) +
               interner_memory_bytes(&table->rules) + interner_memory_bytes(&table->expressions);
}
