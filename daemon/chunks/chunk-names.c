#include "daemon/chunks/chunk-names.h"

#include <assert.h>
#include <inttypes.h>

#include "common/base/hash.h"
#include "common/base/interner.h"
#include "common/base/text.h"
#include "daemon/chunks/chunk-lines.h"
#include "daemon/chunks/described-frames.h"

/* Each costs 64 bytes until the chunk closes. */
#define MAX_UNNAMED_ADDRESSES 65536
/* The shortcut past frames that are described takes about as much memory as the symbols, or a few MiB. */
#define MIN_DESCRIBED_FRAMES 65536
#define DESCRIBED_FRAMES_PER_SYMBOL 3
/* That for the frames that runtimes supply takes 64 bytes for each. */
#define MAX_SUPPLIED_FRAMES 65536

/* For how long a frame needs no more describing. The describe_*_frame() functions return it. */
typedef enum Validity {
        VALID_ONCE,
        VALID_WHILE_MAPPED,
        VALID_UNTIL_CODE_CHANGES,
} Validity;

/* Code that a runtime names. Of a precompiled method it may tell only the start, and the file tells the end.
 */
typedef struct CompiledFrame {
        uint64_t address;
        uint64_t method_start, method_end; /* or 0 */
} CompiledFrame;

/* One whose name may yet come. */
typedef struct Unnamed {
        JitCode *jit;
        uint64_t jit_version; /* when it was last looked for */
        CompiledFrame frame;
        int64_t time_ns;
        uint64_t mapping_id, mapping_start, mapping_end;
} Unnamed;

struct ChunkNames {
        NettraceWriter *writer;
        StackEncoder *stacks;
        const KernelSymbols *kernel;
        ReadableNames *readable;
        ChunkLines *lines;
        DescribedFrames described;
        Interner mappings, symbols, metadata, unnamed_keys, lined_keys;
        ARRAY(Unnamed) unnamed;
        Interner supplied_keys;
        IdMap supplied_addresses; /* by the number of the key */
        Buffer scratch;
        uint64_t addresses[STACK_MAX_FRAMES + 2]; /* with a leaf and a cut */
};

int chunk_names_new(NettraceWriter *writer, StackEncoder *stacks, Namers namers, ChunkNames **ret) {
        _cleanup_free_ ChunkNames *names = malloc(sizeof *names);
        if (!names)
                return -ENOMEM;

        *names = (ChunkNames){
                .writer = writer, .stacks = stacks, .kernel = namers.kernel, .readable = namers.readable
        };
        if (chunk_lines_new(writer, stacks, namers.lines, &names->lines) < 0)
                return -ENOMEM;
        *ret = TAKE_PTR(names);
        return 0;
}

static void forget_supplied(ChunkNames *names) {
        interner_deinit(&names->supplied_keys);
        id_map_deinit(&names->supplied_addresses);
}

void chunk_names_free(ChunkNames *names) {
        if (!names)
                return;

        ARRAY_FOREACH(unnamed, &names->unnamed)
                jit_code_unref(unnamed->jit);
        ARRAY_DEINIT(&names->unnamed);
        interner_deinit(&names->mappings);
        interner_deinit(&names->symbols);
        interner_deinit(&names->metadata);
        interner_deinit(&names->unnamed_keys);
        interner_deinit(&names->lined_keys);
        forget_supplied(names);
        chunk_lines_free(names->lines);
        described_frames_deinit(&names->described);
        buffer_deinit(&names->scratch);
        free(names);
}

/* The functions named number_*() count from 1, and return 1 if the chunk does not have the thing yet. */
static int number_key(Interner *interner, const void *key, size_t size, uint64_t *ret_id) {
        uint32_t index = 0;
        int r = interner_put(interner, key, size, &index);
        *ret_id = (uint64_t) index + 1;
        return r;
}

static int number_mapping(ChunkNames *names, const Subject *subject, uint64_t serial,
                          UniversalMapping *mapping) {
        const uint64_t key[] = { subject->announcement, serial, mapping->start, mapping->end };
        return number_key(&names->mappings, key, sizeof key, &mapping->id);
}

/* `serial` tells apart symbols that have had the same address. */
static int number_symbol(ChunkNames *names, const UniversalMapping *mapping, uint64_t serial,
                         UniversalSymbol *symbol) {
        const uint64_t key[] = { mapping->id, symbol->start, serial };

        symbol->mapping_id = mapping->id;
        symbol->start = MAX(symbol->start, mapping->start);
        symbol->end = MIN(symbol->end, mapping->end);
        return number_key(&names->symbols, key, sizeof key, &symbol->id);
}

static int describe_symbol(ChunkNames *names, const NettraceOrigin *origin, const UniversalMapping *mapping,
                           const JitSymbol *found) {
        UniversalSymbol symbol = { .start = found->start, .end = found->end };
        int r = number_symbol(names, mapping, found->serial, &symbol);
        if (r <= 0)
                return r;

        symbol.name = (SymbolName){ .function = bytes_of_text(found->name),
                                    .module = found->module,
                                    .return_type = found->return_type,
                                    .tier = found->tier };
        return universal_write_symbol(names->writer, origin, &symbol);
}

static uint64_t digest_of(const char *text) {
        return hash_bytes(text, strlen(text), 0);
}

static int describe_kernel_name(ChunkNames *names, const Subject *subject, const KernelName *name) {
        UniversalMapping mapping = { .start = name->range.start,
                                     .end = name->range.end,
                                     .file_name = bytes_of_text(name->range.module) };
        int r = number_mapping(names, subject, digest_of(name->range.module) + name->serial, &mapping);
        if (r > 0)
                r = universal_write_mapping(names->writer, &subject->origin, &mapping);
        if (r < 0 || !name->function)
                return r;
        return describe_symbol(names, &subject->origin, &mapping,
                               &(JitSymbol){ .start = name->start,
                                             .end = name->end,
                                             .serial = digest_of(name->function),
                                             .name = name->function });
}

static int describe_kernel_frame(ChunkNames *names, const Subject *subject, uint64_t address) {
        KernelName name;

        if (!kernel_symbols_find(names->kernel, address, &name))
                return VALID_ONCE;

        int r = describe_kernel_name(names, subject, &name);
        if (r < 0)
                return r;
        return kernel_symbols_is_lasting(names->kernel, address) ? VALID_WHILE_MAPPED : VALID_ONCE;
}

static const char *stacks_advice_for(const JitCode *jit, const Binary *binary, const ElfSegment *segment) {
        const Supplier supplier = jit_code_supplier(jit);

        if (!segment)
                return jit ? jit_code_stacks_advice(jit) : NULL;
        return binary->runtime == supplier.runtime ? supplier.advice : NULL;
}

static int describe_metadata(ChunkNames *names, const Subject *subject, const MappingSource *source,
                             const Binary *binary, const ElfSegment *segment, const char *advice,
                             uint64_t *ret_id) {
        const JitCode *jit = subject->sample->jit;
        const char *image = source->file ? mapped_file_image_identity(source->file) : NULL;
        const char *own = jit ? jit_code_own_functions(jit, source->path, binary) : NULL;
        const char *stacks_advice = stacks_advice_for(jit, binary, segment);
        Buffer *json = &names->scratch;
        if (!segment && !image && !advice)
                return 0;

        buffer_clear(json);
        buffer_append_u8(json, '{');
        if (segment)
                buffer_printf(json,
                              "\"type\":\"ELF\",\"build_id\":\"%s\",\"p_vaddr\":\"0x%" PRIx64
                              "\",\"p_offset\":\"0x%" PRIx64 "\"",
                              binary->layout.build_id, segment->address, segment->file_offset);
        else if (image)
                buffer_append_text(json, image);
        if (segment && !binary->layout.build_id[0] && mapped_file_lines_key(source->file) != 0)
                buffer_printf(json, ",\"file_id\":\"%" PRIx64 "\"", mapped_file_lines_key(source->file));
        if (advice) {
                buffer_printf(json, "%s\"" METADATA_KEY_ADVICE "\":", segment || image ? "," : "");
                text_append_json(json, bytes_of_text(advice));
        }
        if (own)
                buffer_printf(json, ",\"" METADATA_KEY_INTERPRETER "\":%s", own);
        if (stacks_advice) {
                buffer_append_text(json, ",\"" METADATA_KEY_STACKS_ADVICE "\":");
                text_append_json(json, bytes_of_text(stacks_advice));
        }
        buffer_append_u8(json, '}');

        int r = json->failed ? -ENOMEM : number_key(&names->metadata, json->data, json->size, ret_id);
        if (r <= 0)
                return r;
        return universal_write_mapping_metadata(
                names->writer, &subject->origin,
                &(UniversalMappingMetadata){ .id = *ret_id, .symbol_json = { json->data, json->size } });
}

static int describe_native_code(ChunkNames *names, const Subject *subject, const Binary *binary,
                                const NativeAddress *at) {
        const CodeSymbol *found = symbol_table_find(&binary->symbols, at->link_address);
        if (!found)
                return 0;

        uint64_t start = at->address - MIN(at->link_address - found->start, at->address);
        UniversalSymbol symbol = { .start = start, .end = start + found->size };
        int r = number_symbol(names, at->mapping, 0, &symbol);
        if (r > 0) {
                symbol.name.function = bytes_of_text(readable_names_get(names->readable, binary, found));
                r = universal_write_symbol(names->writer, &subject->origin, &symbol);
        }
        if (r < 0 || mapped_file_lines_key(at->file) == 0)
                return r;

        r = chunk_lines_is_new(names->lines, at);
        return r <= 0 ? r
                      : chunk_lines_add(names->lines, &subject->origin, at,
                                        readable_names_get(names->readable, binary, found));
}

static int await_name(ChunkNames *names, const UnwoundSample *sample, const UniversalMapping *mapping,
                      const CompiledFrame *frame) {
        if (names->unnamed.count >= MAX_UNNAMED_ADDRESSES)
                return 0;

        const uint64_t key[] = { mapping->id, frame->method_start ?: frame->address };
        uint64_t id;
        int r = number_key(&names->unnamed_keys, key, sizeof key, &id);
        if (r <= 0)
                return r;
        r = ARRAY_RESERVE(&names->unnamed, names->unnamed.count + 1);
        if (r < 0)
                return r;
        return ARRAY_APPEND(&names->unnamed, (Unnamed){ .jit = jit_code_ref(sample->jit),
                                                        .jit_version = jit_code_version(sample->jit),
                                                        .frame = *frame,
                                                        .time_ns = sample->names_ns,
                                                        .mapping_id = mapping->id,
                                                        .mapping_start = mapping->start,
                                                        .mapping_end = mapping->end });
}

static bool find_name(const JitCode *jit, const CompiledFrame *frame, int64_t time_ns, JitSymbol *ret) {
        if (frame->method_start == 0 || !jit_code_find(jit, frame->method_start, time_ns, ret) ||
            ret->start != frame->method_start)
                return jit_code_find(jit, frame->address, time_ns, ret);
        ret->end = frame->method_end;
        return true;
}

static CompiledFrame locate_compiled_frame(const Binary *binary, uint64_t address, uint64_t file_offset) {
        const MethodExtent *method =
                binary ? precompiled_find_method(&binary->precompiled, file_offset) : NULL;
        uint64_t bias = address - file_offset;

        return method ? (CompiledFrame){ .address = address,
                                         .method_start = bias + method->start,
                                         .method_end = bias + method->end }
                      : (CompiledFrame){ .address = address };
}

static int describe_compiled_line(ChunkNames *names, const NettraceOrigin *origin, const JitCode *jit,
                                  uint64_t mapping_id, const JitSymbol *symbol, uint64_t address,
                                  int64_t time_ns) {
        SourceLine line;
        if (!jit_code_find_line(jit, symbol, address, time_ns, &line))
                return 0;

        const uint64_t key[] = { mapping_id, address, symbol->serial };
        uint64_t id;
        int r = number_key(&names->lined_keys, key, sizeof key, &id);
        if (r <= 0)
                return r;
        return stack_encoder_add_lines(names->stacks, origin, mapping_id, address,
                                       &(SourceLocation){ .lines = &line, .line_count = 1 });
}

static int describe_compiled_frame(ChunkNames *names, const Subject *subject, const UniversalMapping *mapping,
                                   CompiledFrame frame) {
        const UnwoundSample *sample = subject->sample;
        JitSymbol found;
        if (!find_name(sample->jit, &frame, sample->names_ns, &found))
                return MIN(await_name(names, sample, mapping, &frame), VALID_ONCE);

        int r = describe_symbol(names, &subject->origin, mapping, &found);
        if (r >= 0)
                r = describe_compiled_line(names, &subject->origin, sample->jit, mapping->id, &found,
                                           frame.address, sample->names_ns);
        if (r < 0)
                return r;
        return jit_code_changes_after(sample->jit, sample->names_ns) ? VALID_ONCE : VALID_UNTIL_CODE_CHANGES;
}

static const char *advice_for(const UnwoundSample *sample, const LiveMapping *mapping, const Binary *binary,
                              const ElfSegment *segment) {
        const MappingSource *source = mapping->source;
        const char *of_file = source->file ? mapped_file_advice(source->file) : NULL;
        bool is_unread = !binary && of_file && !is_generated_code(source->path);

        return sample->jit && !segment && !is_unread ? jit_code_advice(sample->jit) : of_file;
}

static int describe_user_frame(ChunkNames *names, const Subject *subject, uint64_t address) {
        const UnwoundSample *sample = subject->sample;
        const LiveMapping *mapping = address_space_find(&sample->process->address_space, address);
        if (!mapping)
                return VALID_ONCE;

        const Binary *binary = NULL;
        if (mapping->source->file)
                (void) mapped_file_get_binary(mapping->source->file, &binary);
        uint64_t file_offset = address - mapping->start + mapping->file_offset;
        const ElfSegment *segment = binary ? elf_layout_segment(&binary->layout, file_offset) : NULL;

        UniversalMapping event = { .start = mapping->start,
                                   .end = mapping->end,
                                   .file_offset = mapping->file_offset };
        int r = number_mapping(names, subject, mapping->serial, &event);
        if (r > 0) {
                r = describe_metadata(names, subject, mapping->source, binary, segment,
                                      advice_for(sample, mapping, binary, segment), &event.metadata_id);
                if (r < 0)
                        return r;
                event.file_name = bytes_of_text(mapping->source->path);
                r = universal_write_mapping(names->writer, &subject->origin, &event);
                if (r >= 0 && segment && mapped_file_lines_key(mapping->source->file) != 0)
                        r = chunk_lines_add_mapping(names->lines, &event);
        }
        if (r < 0)
                return r;

        /* An ELF file may have precompiled code behind its segments. */
        if (!segment)
                return sample->jit
                               ? describe_compiled_frame(names, subject, &event,
                                                         locate_compiled_frame(binary, address, file_offset))
                               : VALID_ONCE;

        r = describe_native_code(
                names, subject, binary,
                &(NativeAddress){ .mapping = &event,
                                  .path = mapping->source->path,
                                  .file = mapping->source->file,
                                  .tid = sample->tid,
                                  .address = address,
                                  .link_address = file_offset - segment->file_offset + segment->address });
        if (r < 0)
                return r;
        return binary->unwind ? VALID_WHILE_MAPPED : VALID_ONCE; /* tables that found no room may yet come */
}

static int encode_supplied_frame(ChunkNames *names, const Subject *subject, const CapturedFrame *frame,
                                 uint64_t *ret_address) {
        if (interner_count(&names->supplied_keys) >= MAX_SUPPLIED_FRAMES)
                forget_supplied(names);

        const uint64_t key[] = { subject->announcement, frame->id,
                                 (uint64_t) frame->kind << 32 | frame->offset };
        uint64_t number;
        int r = number_key(&names->supplied_keys, key, sizeof key, &number);
        if (r < 0)
                return r;
        *ret_address = id_map_get_number(&names->supplied_addresses, number);
        if (*ret_address != 0)
                return 0;

        const SourceLocation location = jit_code_locate(subject->sample->jit, frame);
        r = stack_encoder_put_location(names->stacks, &subject->origin, &location, ret_address);
        if (r < 0 || location.lines[0].function.size == 0)
                return r;
        return id_map_put_number(&names->supplied_addresses, number, *ret_address);
}

static int describe_address(ChunkNames *names, const Subject *subject, const CapturedFrame *frame,
                            IdMap *marks, uint64_t code_mark) {
        uint64_t mark = id_map_get_number(marks, frame->id);
        if (mark == VALID_WHILE_MAPPED || mark == code_mark)
                return 0;

        int r = (frame->kind == FRAME_KERNEL ? describe_kernel_frame : describe_user_frame)(names, subject,
                                                                                            frame->id);
        if (r <= VALID_ONCE)
                return r;
        return described_frames_mark(&names->described, marks, frame->id,
                                     r == VALID_WHILE_MAPPED ? VALID_WHILE_MAPPED : code_mark);
}

static int encode_leaf(ChunkNames *names, const Subject *subject, Bytes name, uint64_t *ret_address) {
        const SourceLine line = { .function = name, .is_bare = true };

        return stack_encoder_put_location(names->stacks, &subject->origin,
                                          &(SourceLocation){ .lines = &line, .line_count = 1 }, ret_address);
}

int chunk_names_encode_stack(ChunkNames *names, const Subject *subject, NettraceOrigin *origin) {
        const UnwoundSample *sample = subject->sample;
        const CapturedStack *stack = sample->stack;
        assert(stack->count <= STACK_MAX_FRAMES);

        if (names->described.count >=
            MAX(MIN_DESCRIBED_FRAMES, DESCRIBED_FRAMES_PER_SYMBOL * interner_count(&names->symbols)))
                described_frames_deinit(&names->described);
        IdMap *marks = described_frames_of(&names->described, sample->process, subject->announcement);
        if (!marks)
                return -ENOMEM;

        const uint64_t code_mark =
                VALID_UNTIL_CODE_CHANGES + (sample->jit ? jit_code_version(sample->jit) : 0);
        uint64_t *address = names->addresses;
        /* A value's payload names what it is of, such as an object's type. */
        if (sample->subject->kind == SUBJECT_VALUE && sample->subject->payload.size > 0) {
                int r = encode_leaf(names, subject, sample->subject->payload, address++);
                if (r < 0)
                        return r;
        }
        FOREACH_ARRAY(frame, stack->frames, stack->count) {
                int r = 0;
                if (frame->kind == FRAME_NATIVE || frame->kind == FRAME_KERNEL) {
                        *address = frame->id;
                        if (address == names->addresses || address[-1] != frame->id)
                                r = describe_address(names, subject, frame, marks, code_mark);
                } else if (frame->kind == FRAME_RUNNABLE)
                        r = stack_encoder_put_runnable(names->stacks, &subject->origin, address);
                else
                        r = encode_supplied_frame(names, subject, frame, address);
                if (r < 0)
                        return r;
                address++;
        }

        origin->frames = names->addresses;
        origin->frame_count = (size_t) (address - names->addresses) + !stack->whole;
        return stack->whole ? 0
                            : stack_encoder_put_cut(names->stacks, &subject->origin, stack->cause, address);
}

void chunk_names_forget_process(ChunkNames *names, uint32_t pid) {
        described_frames_forget(&names->described, pid);
}

/* Returns 1 once it is named. */
static int look_again(ChunkNames *names, Unnamed *unnamed) {
        uint64_t version = jit_code_version(unnamed->jit);
        JitSymbol found;
        if (TAKE_GENERIC(unnamed->jit_version, version) == version ||
            !find_name(unnamed->jit, &unnamed->frame, unnamed->time_ns, &found))
                return 0;

        /* It bears no process, as that may have exited; a symbol finds its own by the mapping. */
        const UniversalMapping mapping = { .id = unnamed->mapping_id,
                                           .start = unnamed->mapping_start,
                                           .end = unnamed->mapping_end };
        int r = describe_symbol(names, &(NettraceOrigin){ 0 }, &mapping, &found);
        if (r >= 0)
                r = describe_compiled_line(names, &(NettraceOrigin){ 0 }, unnamed->jit, mapping.id, &found,
                                           unnamed->frame.address, unnamed->time_ns);
        return r < 0 ? r : 1;
}

int chunk_names_add_late(ChunkNames *names, size_t max_bytes) {
        size_t kept = 0;
        int result = 0;

        ARRAY_FOREACH(unnamed, &names->unnamed) {
                int r = look_again(names, unnamed);
                if (r > 0)
                        jit_code_unref(unnamed->jit);
                else
                        names->unnamed.items[kept++] = *unnamed;
                result = MIN(result, r);
        }
        names->unnamed.count = kept;
        return result < 0 ? result : chunk_lines_add_late(names->lines, max_bytes);
}

bool chunk_names_await_lines(const ChunkNames *names) {
        return chunk_lines_count_awaited(names->lines) > 0;
}

int64_t chunk_names_lack_lines_since(const ChunkNames *names, int64_t due_ns) {
        return chunk_lines_lacking_since(names->lines, due_ns);
}
