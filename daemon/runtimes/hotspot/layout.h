/* Where a JVM keeps what, from the tables that it exports for debuggers. Plain data. */
#pragma once

#include "common/base/buffer.h"
#include "common/elf/elf-file.h"
#include "daemon/runtimes/hotspot/memory.h"

#define OLDEST_JAVA 11
#define NEWEST_JAVA 25
#define MAX_CODE_HEAPS 8

/* Each of these is a variable that libjvm.so exports, with "gHotSpotVM" before its name. */
#define JVM_EXPORTS(X)                 \
        X(Structs)                     \
        X(StructEntryArrayStride)      \
        X(StructEntryTypeNameOffset)   \
        X(StructEntryFieldNameOffset)  \
        X(StructEntryTypeStringOffset) \
        X(StructEntryIsStaticOffset)   \
        X(StructEntryOffsetOffset)     \
        X(StructEntryAddressOffset)    \
        X(Types) X(TypeEntryArrayStride) X(TypeEntryTypeNameOffset) X(TypeEntrySizeOffset)

/* Addresses in the file. */
typedef struct JvmFacts {
#define X(name) uint64_t name;
        JVM_EXPORTS(X)
#undef X
        uint64_t data_start, data_end; /* of its variables */
        uint64_t is_x86_64;
} JvmFacts;

typedef struct CodeHeap {
        uint64_t start, end, segment_map;
        unsigned segment_shift;
        Field method_count;
} CodeHeap;

typedef struct JvmLayout {
        /* Static fields. */
        Field major_version, command, heaps_array, interpreter_queue, call_stub_return_field, flags,
                flag_count;
        Field counters, collected_heap, newest_loader;
        Field collection_count, class_loader, older_loader;
        Field flag_name, flag_address;
        Field array_length, array_data, heap_memory, heap_segment_map, heap_segment_shift, space_start,
                space_end;
        Field block_used;
        Field blob_name, blob_size, frame_words, frame_complete, code_begin, code_offset, data_offset,
                mutable_data, relocation_size;
        Field method, compile_id, state, verified_entry, verified_entry_offset, stub_offset,
                original_pc_offset, metadata_offset, immutable_data, pcs_offset, scopes_begin, scopes_offset,
                dependencies_offset;
        Field pc_offset, pc_scope;
        Field const_method, constants, const_method_words, method_flags, code_size, name_index;
        Field pool_holder, pool_cache, pool_source_index, class_source_index, class_name, symbol_length,
                symbol_body;
        Field queue_buffer, queue_end, codelet_size, codelet_description;
        /* The sizes of types, as offsets. */
        Field flag_bytes, block_bytes, blob_bytes, nmethod_bytes, pc_bytes, const_method_bytes, pool_bytes,
                codelet_bytes, heap_bytes, loader_bytes;

        /* What the JVM has set up. */
        unsigned version;
        CodeHeap heaps[MAX_CODE_HEAPS];
        size_t heap_count;
        uint64_t call_stub_return;
        Field unload_counter; /* changes before a class that was running is unloaded */
        Field compile_counter;
        bool describes_all_code; /* DebugNonSafepoints */
} JvmLayout;

bool layout_detect(ElfFile *file, Buffer *facts);

/* Returns -EAGAIN while the JVM is starting or can't be read, and -ENOTSUP for one that is not known. */
int layout_read(JvmMemory *memory, const JvmFacts *facts, uint64_t bias, JvmLayout *layout);

/* NULL for an address outside the code cache. */
const CodeHeap *layout_find_heap(const JvmLayout *layout, uint64_t address);
