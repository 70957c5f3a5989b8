#include "daemon/store/chunk-encoder.h"

#include <inttypes.h>

#include "common/base/hash.h"
#include "common/base/interner.h"

/* The daemon's other memory is small beside a chunk of ever new stacks, so this shortcut has a bound. */
#define MAX_DESCRIBED_STACKS 65536

struct ChunkEncoder {
        NettraceWriter *writer;
        const KernelSymbols *kernel;
        uint64_t seed;
        IdMap serial_by_pid; /* as last announced */
        Interner mappings, symbols, metadata;
        IdMap described_stacks;
};

/* Whose frames are being described. */
typedef struct Subject {
        const Process *process;
        NettraceOrigin origin;
} Subject;

int chunk_encoder_new(NettraceWriter *writer, const KernelSymbols *kernel, ChunkEncoder **ret) {
        ChunkEncoder *encoder = malloc(sizeof *encoder);
        if (!encoder)
                return -ENOMEM;

        *encoder = (ChunkEncoder){ .writer = writer, .kernel = kernel, .seed = hash_seed() };
        *ret = encoder;
        return 0;
}

void chunk_encoder_free(ChunkEncoder *encoder) {
        if (!encoder)
                return;
        id_map_deinit(&encoder->serial_by_pid);
        id_map_deinit(&encoder->described_stacks);
        interner_deinit(&encoder->mappings);
        interner_deinit(&encoder->symbols);
        interner_deinit(&encoder->metadata);
        free(encoder);
}

/* Numbers a key from 1. Returns 1 if it is new. */
static int number(Interner *interner, const void *key, size_t size, uint64_t *ret_id) {
        uint32_t index = 0;
        int r = interner_put(interner, key, size, &index);
        *ret_id = (uint64_t) index + 1;
        return r;
}

static Subject subject_of(const Process *process, int64_t time_ns, uint32_t cpu) {
        return (Subject){ process, { time_ns, process->pid, process->pid, process->name.text, cpu } };
}

static int describe_process(ChunkEncoder *encoder, const Subject *subject) {
        const Process *process = subject->process;
        uint64_t announced = id_map_get_number(&encoder->serial_by_pid, process->pid);
        if (announced == process->serial)
                return 0;

        const UniversalProcess event = { process->seen_starting && announced == 0, process->namespace_pid,
                                         bytes_of_text(process->name.text) };
        int r = universal_write_process(encoder->writer, &subject->origin, &event);
        return r < 0 ? r : id_map_put_number(&encoder->serial_by_pid, process->pid, process->serial);
}

static int describe_binary(ChunkEncoder *encoder, const Subject *subject, const Binary *binary,
                           const ElfSegment *segment, uint64_t *ret_id) {
        char json[sizeof binary->layout.build_id + 128];
        int size = snprintf(json, sizeof json,
                            "{\"type\":\"ELF\",\"build_id\":\"%s\",\"p_vaddr\":\"0x%" PRIx64
                            "\",\"p_offset\":\"0x%" PRIx64 "\"}",
                            binary->layout.build_id, segment->address, segment->file_offset);

        int r = number(&encoder->metadata, json, (size_t) size, ret_id);
        if (r <= 0)
                return r;
        return universal_write_mapping_metadata(encoder->writer, &subject->origin,
                                                &(UniversalMappingMetadata){ *ret_id, bytes_of_text(json) });
}

/* Fills in the mapping's id. Returns 1 if the chunk does not have it yet. */
static int number_mapping(ChunkEncoder *encoder, const Subject *subject, uint64_t serial,
                          UniversalMapping *mapping) {
        const uint64_t key[] = { subject->process->serial, serial, mapping->start, mapping->end };
        return number(&encoder->mappings, key, sizeof key, &mapping->id);
}

static int describe_symbol(ChunkEncoder *encoder, const Subject *subject, const UniversalMapping *mapping,
                           UniversalSymbol symbol) {
        const uint64_t key[] = { mapping->id, symbol.start };
        int r = number(&encoder->symbols, key, sizeof key, &symbol.id);
        if (r <= 0)
                return r;

        symbol.mapping_id = mapping->id;
        symbol.start = MAX(symbol.start, mapping->start);
        symbol.end = MIN(symbol.end, mapping->end);
        return universal_write_symbol(encoder->writer, &subject->origin, &symbol);
}

/* For what belongs to no address space: the kernel, and the mark of a cut stack. */
static int describe_shared(ChunkEncoder *encoder, const Subject *subject, UniversalMapping mapping,
                           uint64_t start, uint64_t end, const char *name) {
        int r = number_mapping(encoder, subject,
                               hash_bytes(mapping.file_name.data, mapping.file_name.size, 0), &mapping);
        if (r > 0)
                r = universal_write_mapping(encoder->writer, &subject->origin, &mapping);
        if (r < 0 || !name)
                return r;
        return describe_symbol(encoder, subject, &mapping,
                               (UniversalSymbol){ .start = start, .end = end, .name = bytes_of_text(name) });
}

static int describe_kernel_frame(ChunkEncoder *encoder, const Subject *subject, uint64_t address) {
        KernelName name;
        if (!kernel_symbols_find(encoder->kernel, address, &name))
                return 0;

        const UniversalMapping mapping = { .start = name.range.start,
                                           .end = name.range.end,
                                           .file_name = bytes_of_text(name.range.module) };
        return describe_shared(encoder, subject, mapping, name.start, name.end, name.function);
}

static int describe_truncation(ChunkEncoder *encoder, const Subject *subject) {
        const UniversalMapping mapping = { .start = TRUNCATED_FRAME_ADDRESS,
                                           .end = TRUNCATED_FRAME_ADDRESS + TRUNCATION_CAUSE_COUNT,
                                           .file_name = bytes_of_text(TRUNCATED_FRAME_NAME) };
        return describe_shared(encoder, subject, mapping, mapping.start, mapping.end, TRUNCATED_FRAME_NAME);
}

static int describe_user_frame(ChunkEncoder *encoder, const Subject *subject, uint64_t address) {
        const Mapping *mapping = address_space_find(&subject->process->address_space, address);
        if (!mapping)
                return 0;

        const Binary *binary = NULL;
        if (mapping->source->file)
                (void) mapped_file_get_binary(mapping->source->file, &binary);
        uint64_t file_offset = address - mapping->start + mapping->file_offset;
        const ElfSegment *segment = binary ? elf_layout_segment(&binary->layout, file_offset) : NULL;

        UniversalMapping event = { 0, mapping->start, mapping->end, mapping->file_offset,
                                   bytes_of_text(mapping->source->path) };
        int r = number_mapping(encoder, subject, mapping->serial, &event);
        if (r > 0 &&
            (!segment || (r = describe_binary(encoder, subject, binary, segment, &event.metadata_id)) >= 0))
                r = universal_write_mapping(encoder->writer, &subject->origin, &event);
        if (r < 0 || !segment)
                return r;

        uint64_t link_address = file_offset - segment->file_offset + segment->address;
        const Symbol *symbol = symbol_table_find(&binary->symbols, link_address);
        if (!symbol)
                return 0;

        uint64_t start = address - MIN(link_address - symbol->start, address);
        const char *name = symbol_table_name(&binary->symbols, symbol);
        return describe_symbol(encoder, subject, &event,
                               (UniversalSymbol){ .start = start,
                                                  .end = start + symbol->size,
                                                  .name = bytes_of_text(name) });
}

static int describe_stack(ChunkEncoder *encoder, const Subject *subject, const Stack *stack) {
        const Process *process = subject->process;
        uint64_t seed = hash_u64(process->serial << 32 ^ process->address_space.last_serial, encoder->seed);
        uint64_t digest = hash_bytes(stack->frames, stack->count * sizeof *stack->frames, seed);
        if (id_map_get_number(&encoder->described_stacks, digest))
                return 0;

        int r = stack->truncated ? describe_truncation(encoder, subject) : 0;
        for (size_t i = 0; i < stack->count - stack->truncated && r >= 0; i++)
                r = (i < stack->kernel_count ? describe_kernel_frame : describe_user_frame)(encoder, subject,
                                                                                            stack->frames[i]);
        if (r < 0)
                return r;

        if (encoder->described_stacks.count >= MAX_DESCRIBED_STACKS)
                id_map_clear(&encoder->described_stacks);
        return id_map_put_number(&encoder->described_stacks, digest, true);
}

int chunk_encoder_add_sample(ChunkEncoder *encoder, const Process *process, const Record *sample,
                             const Stack *stack) {
        const Subject subject = subject_of(process, sample->time_ns, sample->cpu);
        int r = describe_process(encoder, &subject);
        if (r < 0 || (r = describe_stack(encoder, &subject, stack)) < 0)
                return r;

        const NettraceOrigin origin = { sample->time_ns, sample->pid,
                                        sample->tid,     process_thread_name(process, sample),
                                        sample->cpu,     stack->frames,
                                        stack->count };
        return universal_write_cpu(encoder->writer, &origin, 1);
}

int chunk_encoder_add_exit(ChunkEncoder *encoder, const Process *process, int64_t time_ns) {
        if (!id_map_remove(&encoder->serial_by_pid, process->pid))
                return 0;

        const Subject subject = subject_of(process, time_ns, 0);
        return universal_write_process_exit(encoder->writer, &subject.origin);
}
