#include "daemon/runtimes/hotspot/layout.h"

#include "common/elf/elf-tables.h"

#define MAX_TABLE_ENTRIES 4096
#define MAX_NAME_BYTES 64
#define PAGE_BYTES 4096
#define CACHED_PAGES 128
/* A code heap ends with its counts of compiled methods, adapters, failures and joins. The tables lack them.
 */
#define METHOD_COUNT_FROM_END 16

typedef struct Wanted {
        const char *type, *field; /* with no field, the type's size */
        size_t member;
        bool is_optional; /* some versions lack it, or have it under another name */
} Wanted;

#define NEED(member, type, field) \
        { type, field, offsetof(JvmLayout, member), false }
#define MAYBE(member, type, field) \
        { type, field, offsetof(JvmLayout, member), true }

static const Wanted WANTED[] = {
        NEED(major_version, "Abstract_VM_Version", "_vm_major_version"),
        NEED(command, "Arguments", "_java_command"),
        NEED(heaps_array, "CodeCache", "_heaps"),
        NEED(interpreter_queue, "AbstractInterpreter", "_code"),
        NEED(call_stub_return_field, "StubRoutines", "_call_stub_return_address"),
        NEED(counters, "PerfMemory", "_start"),
        NEED(collected_heap, "Universe", "_collectedHeap"),
        NEED(collection_count, "CollectedHeap", "_total_collections"),
        NEED(newest_loader, "ClassLoaderDataGraph", "_head"),
        NEED(older_loader, "ClassLoaderData", "_next"),
        NEED(loader_bytes, "ClassLoaderData", ""),
        NEED(flags, "JVMFlag", "flags"),
        NEED(flag_count, "JVMFlag", "numFlags"),
        NEED(flag_name, "JVMFlag", "_name"),
        NEED(flag_address, "JVMFlag", "_addr"),
        NEED(flag_bytes, "JVMFlag", ""),
        NEED(array_length, "GrowableArrayBase", "_len"),
        MAYBE(array_length, "GenericGrowableArray", "_len"),
        NEED(array_data, "GrowableArray<int>", "_data"),
        NEED(heap_memory, "CodeHeap", "_memory"),
        NEED(heap_segment_map, "CodeHeap", "_segmap"),
        NEED(heap_segment_shift, "CodeHeap", "_log2_segment_size"),
        NEED(heap_bytes, "CodeHeap", ""),
        NEED(space_start, "VirtualSpace", "_low_boundary"),
        NEED(space_end, "VirtualSpace", "_high_boundary"),
        NEED(block_used, "HeapBlock::Header", "_used"),
        NEED(block_bytes, "HeapBlock", ""),
        NEED(blob_name, "CodeBlob", "_name"),
        NEED(blob_size, "CodeBlob", "_size"),
        NEED(frame_words, "CodeBlob", "_frame_size"),
        NEED(frame_complete, "CodeBlob", "_frame_complete_offset"),
        NEED(data_offset, "CodeBlob", "_data_offset"),
        MAYBE(code_begin, "CodeBlob", "_code_begin"),
        MAYBE(code_offset, "CodeBlob", "_code_offset"),
        MAYBE(mutable_data, "CodeBlob", "_mutable_data"),
        MAYBE(relocation_size, "CodeBlob", "_relocation_size"),
        NEED(blob_bytes, "CodeBlob", ""),
        NEED(method, "nmethod", "_method"),
        MAYBE(method, "CompiledMethod", "_method"),
        NEED(compile_id, "nmethod", "_compile_id"),
        NEED(state, "nmethod", "_state"),
        MAYBE(verified_entry, "nmethod", "_verified_entry_point"),
        MAYBE(verified_entry_offset, "nmethod", "_verified_entry_offset"),
        NEED(stub_offset, "nmethod", "_stub_offset"),
        NEED(original_pc_offset, "nmethod", "_orig_pc_offset"),
        MAYBE(metadata_offset, "nmethod", "_metadata_offset"),
        MAYBE(immutable_data, "nmethod", "_immutable_data"),
        NEED(pcs_offset, "nmethod", "_scopes_pcs_offset"),
        MAYBE(scopes_begin, "CompiledMethod", "_scopes_data_begin"),
        MAYBE(scopes_offset, "nmethod", "_scopes_data_offset"),
        MAYBE(dependencies_offset, "nmethod", "_dependencies_offset"),
        NEED(nmethod_bytes, "nmethod", ""),
        NEED(pc_offset, "PcDesc", "_pc_offset"),
        NEED(pc_scope, "PcDesc", "_scope_decode_offset"),
        NEED(pc_bytes, "PcDesc", ""),
        NEED(const_method, "Method", "_constMethod"),
        NEED(constants, "ConstMethod", "_constants"),
        NEED(const_method_words, "ConstMethod", "_constMethod_size"),
        NEED(method_flags, "ConstMethod", "_flags._flags"),
        MAYBE(method_flags, "ConstMethod", "_flags"),
        NEED(code_size, "ConstMethod", "_code_size"),
        NEED(name_index, "ConstMethod", "_name_index"),
        NEED(const_method_bytes, "ConstMethod", ""),
        NEED(pool_holder, "ConstantPool", "_pool_holder"),
        NEED(pool_cache, "ConstantPool", "_cache"),
        MAYBE(pool_source_index, "ConstantPool", "_source_file_name_index"),
        NEED(pool_bytes, "ConstantPool", ""),
        MAYBE(class_source_index, "InstanceKlass", "_source_file_name_index"),
        NEED(class_name, "Klass", "_name"),
        NEED(class_loader, "Klass", "_class_loader_data"),
        NEED(symbol_length, "Symbol", "_length"),
        NEED(symbol_body, "Symbol", "_body"),
        NEED(queue_buffer, "StubQueue", "_stub_buffer"),
        NEED(queue_end, "StubQueue", "_queue_end"),
        NEED(codelet_size, "InterpreterCodelet", "_size"),
        NEED(codelet_description, "InterpreterCodelet", "_description"),
        NEED(codelet_bytes, "InterpreterCodelet", ""),
};

/* The tables point at thousands of texts, which lie on a few pages. */
typedef struct Pages {
        JvmMemory *memory;
        bool failed;
        uint64_t numbers[CACHED_PAGES];
        uint8_t bytes[CACHED_PAGES][PAGE_BYTES];
} Pages;

bool layout_detect(ElfFile *file, Buffer *facts) {
        JvmFacts found = { .is_x86_64 = file->header.e_machine == EM_X86_64 };
        GElf_Sym symbol;

#define X(name)                                                  \
        if (!elf_find_export(file, "gHotSpotVM" #name, &symbol)) \
                return false;                                    \
        found.name = symbol.st_value;
        JVM_EXPORTS(X)
#undef X
        ARRAY_FOREACH(segment, &file->segments)
                if (segment->p_type == PT_LOAD && segment->p_flags & PF_W) {
                        found.data_start = segment->p_vaddr + segment->p_filesz;
                        found.data_end = segment->p_vaddr + segment->p_memsz;
                }
        buffer_append(facts, &found, sizeof found);
        return true;
}

static uint8_t read_byte(Pages *pages, uint64_t address) {
        uint64_t number = address / PAGE_BYTES, slot = number % CACHED_PAGES;

        if (number == 0) /* what a null pointer leads to is empty */
                return 0;
        if (pages->numbers[slot] != number && !pages->failed) {
                pages->failed =
                        !memory_read(pages->memory, number * PAGE_BYTES, pages->bytes[slot], PAGE_BYTES);
                pages->numbers[slot] = number;
        }
        return pages->failed ? 0 : pages->bytes[slot][address % PAGE_BYTES];
}

static uint64_t read_number(Pages *pages, uint64_t address, size_t size) {
        uint64_t value = 0;

        for (size_t i = 0; i < size; i++)
                value |= (uint64_t) read_byte(pages, address + i) << 8 * i;
        return value;
}

static uint64_t read_word(Pages *pages, uint64_t address) {
        return read_number(pages, address, sizeof(uint64_t));
}

typedef struct Name {
        char text[MAX_NAME_BYTES];
} Name;

static Name read_text(Pages *pages, uint64_t address) {
        Name name = { "" };

        for (size_t i = 0; i < sizeof name.text - 1 && (name.text[i] = (char) read_byte(pages, address + i));)
                i++;
        return name;
}

static Name read_name(Pages *pages, uint64_t pointer) {
        return read_text(pages, read_word(pages, pointer));
}

static uint8_t size_of_type(const char *type) {
        static const struct {
                const char *name;
                uint8_t size;
        } narrow[] = { { "bool", 1 },     { "signed char", 1 },    { "u2", 2 },          { "int16_t", 2 },
                       { "uint16_t", 2 }, { "unsigned short", 2 }, { "int", 4 },         { "u4", 4 },
                       { "uint", 4 },     { "uint32_t", 4 },       { "unsigned int", 4 } };

        type = startswith(type, "volatile ") ?: type;
        FOREACH_ARRAY(each, narrow, ELEMENTSOF(narrow))
                if (streq(type, each->name))
                        return each->size;
        return sizeof(uint64_t);
}

static Field *member_of(JvmLayout *layout, const Wanted *wanted) {
        return (Field *) ((char *) layout + wanted->member);
}

static const Wanted *find_wanted(const char *type, const char *field) {
        FOREACH_ARRAY(wanted, WANTED, ELEMENTSOF(WANTED))
                if (streq(wanted->type, type) && (!field || streq(wanted->field, field)))
                        return wanted;
        return NULL;
}

/* `table` has the exported variables' values. */
static void read_tables(Pages *pages, const JvmFacts *table, JvmLayout *layout) {
        for (uint64_t i = 0; i < MAX_TABLE_ENTRIES; i++) {
                uint64_t entry = table->Structs + i * table->StructEntryArrayStride;
                const Name type = read_name(pages, entry + table->StructEntryTypeNameOffset);
                if (!type.text[0])
                        break;
                if (!find_wanted(type.text, NULL))
                        continue;

                const Name field = read_name(pages, entry + table->StructEntryFieldNameOffset);
                /* One with no name would pass for the type's size, which has a bound. */
                const Wanted *wanted = field.text[0] ? find_wanted(type.text, field.text) : NULL;
                if (!wanted)
                        continue;
                const Name field_type = read_name(pages, entry + table->StructEntryTypeStringOffset);
                bool is_static = read_byte(pages, entry + table->StructEntryIsStaticOffset);
                *member_of(layout, wanted) =
                        (Field){ read_word(pages, entry + (is_static ? table->StructEntryAddressOffset
                                                                     : table->StructEntryOffsetOffset)),
                                 size_of_type(field_type.text) };
        }
        for (uint64_t i = 0; i < MAX_TABLE_ENTRIES; i++) {
                uint64_t entry = table->Types + i * table->TypeEntryArrayStride;
                const Name type = read_name(pages, entry + table->TypeEntryTypeNameOffset);
                if (!type.text[0])
                        break;

                const Wanted *wanted = find_wanted(type.text, "");
                uint64_t size = wanted ? read_word(pages, entry + table->TypeEntrySizeOffset) : 0;
                if (size > 0 && size <= MAX_RECORD_BYTES)
                        *member_of(layout, wanted) = (Field){ size, 1 };
        }
}

static uint64_t read_field(Pages *pages, uint64_t address, Field field) {
        return read_number(pages, address + field.offset, field.size);
}

static bool is_flag_set(Pages *pages, const JvmLayout *layout, const char *name) {
        uint64_t first = read_field(pages, 0, layout->flags),
                 count = read_field(pages, 0, layout->flag_count);

        for (uint64_t i = 0; i < count && i < MAX_TABLE_ENTRIES; i++) {
                uint64_t flag = first + i * layout->flag_bytes.offset;
                const Name found = read_name(pages, flag + layout->flag_name.offset);
                if (streq(found.text, name))
                        return read_byte(pages, read_field(pages, flag, layout->flag_address));
        }
        return false;
}

/* They are laid out as in the hsperfdata file, which jstat of any version reads. */
static Field find_counter(Pages *pages, const JvmLayout *layout, const char *name) {
        static const Field first = { 24, 4 }, count = { 28, 4 };
        static const Field entry_bytes = { 0, 4 }, name_offset = { 4, 4 }, value_offset = { 16, 4 };
        uint64_t start = read_field(pages, 0, layout->counters),
                 entry = start + read_field(pages, start, first);

        for (uint64_t i = 0; i < read_field(pages, start, count) && i < MAX_TABLE_ENTRIES; i++) {
                const Name found = read_text(pages, entry + read_field(pages, entry, name_offset));
                if (streq(found.text, name))
                        return (Field){ entry + read_field(pages, entry, value_offset), sizeof(uint64_t) };
                entry += read_field(pages, entry, entry_bytes);
        }
        return (Field){ 0 };
}

/* False while the JVM has yet to make them. */
static bool find_counters(Pages *pages, JvmLayout *layout) {
        uint64_t heap = read_field(pages, 0, layout->collected_heap);

        layout->unload_counter = find_counter(pages, layout, "java.cls.unloadedClasses");
        if (layout->unload_counter.size > 0) {
                /* Counters that find no room are kept elsewhere. */
                static const Field overflow_bytes = { 12, 4 };
                layout->compile_counter = find_counter(pages, layout, "sun.ci.totalCompiles");
                return layout->compile_counter.size > 0 || !is_flag_set(pages, layout, "UseCompiler") ||
                       read_field(pages, read_field(pages, 0, layout->counters), overflow_bytes) > 0;
        }

        /* A class that is running outlives each collection that has begun. Shenandoah may not count them. */
        if (!is_flag_set(pages, layout, "UseShenandoahGC"))
                layout->unload_counter =
                        (Field){ heap + layout->collection_count.offset, layout->collection_count.size };
        return heap != 0;
}

static void read_heaps(Pages *pages, JvmLayout *layout) {
        uint64_t array = read_field(pages, 0, layout->heaps_array),
                 count = read_field(pages, array, layout->array_length),
                 items = read_field(pages, array, layout->array_data);

        layout->heap_count = MIN(count, (uint64_t) MAX_CODE_HEAPS);
        for (size_t i = 0; i < layout->heap_count; i++) {
                uint64_t heap = read_word(pages, items + i * sizeof heap),
                         space = heap + layout->heap_memory.offset;
                layout->heaps[i] = (CodeHeap){
                        .start = read_field(pages, space, layout->space_start),
                        .end = read_field(pages, space, layout->space_end),
                        .segment_map = read_field(pages, heap + layout->heap_segment_map.offset,
                                                  layout->space_start),
                        .segment_shift = read_field(pages, heap, layout->heap_segment_shift) % 16,
                        .method_count = { heap + layout->heap_bytes.offset - METHOD_COUNT_FROM_END, 4 },
                };
        }
}

static bool has_all_fields(JvmLayout *layout) {
        FOREACH_ARRAY(wanted, WANTED, ELEMENTSOF(WANTED))
                if (!wanted->is_optional && member_of(layout, wanted)->size == 0)
                        return false;
        return true;
}

int layout_read(JvmMemory *memory, const JvmFacts *facts, uint64_t bias, JvmLayout *layout) {
        _cleanup_free_ Pages *pages = calloc(1, sizeof *pages);
        if (!pages)
                return -EAGAIN;
        pages->memory = memory;

        /* The library fills the tables as it is loaded, long before it makes the call stub. */
        JvmFacts table = { 0 };
#define X(name) table.name = read_word(pages, bias + facts->name);
        JVM_EXPORTS(X)
#undef X
        if (layout->call_stub_return_field.size == 0 || layout->call_stub_return_field.offset == 0)
                read_tables(pages, &table, layout);
        layout->call_stub_return = read_field(pages, 0, layout->call_stub_return_field);
        if (pages->failed || layout->call_stub_return == 0)
                return -EAGAIN;
        if (!has_all_fields(layout))
                read_tables(pages, &table, layout);
        layout->version = (unsigned) read_field(pages, 0, layout->major_version);
        if (layout->version < OLDEST_JAVA || layout->version > NEWEST_JAVA || !has_all_fields(layout))
                return pages->failed ? -EAGAIN : -ENOTSUP;

        layout->describes_all_code = is_flag_set(pages, layout, "DebugNonSafepoints");
        read_heaps(pages, layout);
        return !find_counters(pages, layout) || pages->failed ? -EAGAIN : 0;
}

const CodeHeap *layout_find_heap(const JvmLayout *layout, uint64_t address) {
        FOREACH_ARRAY(heap, layout->heaps, layout->heap_count)
                if (address >= heap->start && address < heap->end)
                        return heap;
        return NULL;
}
