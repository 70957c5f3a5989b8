#include "daemon/runtimes/hotspot/blobs.h"

#include "daemon/runtimes/hotspot/scopes.h"
#include "daemon/runtimes/hotspot/stub-names.h"

#define FREE_SEGMENT 0xff
#define MAX_SEGMENT_READS 64
#define MAX_FRAME_WORDS (1 << 17)
/* Later states are those of code that is on no stack, and whose classes may be gone. */
#define STATE_NOT_ENTRANT 2
/* Beyond this, a blob's sites are read anew. */
#define MAX_SITES 4096
#define MAX_CHECKS_AHEAD 256

/* For each segment, the map tells how far to go back towards the first of its block. */
static uint64_t find_block(Jvm *jvm, const CodeHeap *heap, uint64_t address) {
        uint64_t segment = (address - heap->start) >> heap->segment_shift;
        uint8_t map[2 * FREE_SEGMENT];

        for (unsigned reads = 0; reads < MAX_SEGMENT_READS; reads++) {
                uint64_t first = segment - MIN(segment, sizeof map - 1);
                if (!memory_read(&jvm->memory, heap->segment_map + first, map, segment - first + 1))
                        return 0;
                while (segment >= first) {
                        uint8_t distance = map[segment - first];
                        if (distance == 0)
                                return heap->start + (segment << heap->segment_shift);
                        if (distance == FREE_SEGMENT || distance > segment)
                                return 0;
                        segment -= distance;
                }
        }
        return 0;
}

/* Java 23 moved the debug information out of the code cache, and 25 the metadata too. */
static void place_debug_information(const JvmLayout *layout, const Record *header, Blob *blob) {
        uint64_t metadata_offset = record_get(header, layout->metadata_offset);

        if (layout->immutable_data.size == 0) {
                blob->pcs = (CodeRange){ header->address + record_get(header, layout->pcs_offset),
                                         header->address + record_get(header, layout->dependencies_offset) };
                blob->scopes = record_get(header, layout->scopes_begin);
                blob->metadata = header->address + metadata_offset;
                return;
        }

        uint64_t data = record_get(header, layout->immutable_data);
        blob->scopes = data + record_get(header, layout->scopes_offset);
        blob->pcs = (CodeRange){ data + record_get(header, layout->pcs_offset), blob->scopes };
        blob->metadata = layout->mutable_data.size > 0 ? record_get(header, layout->mutable_data) +
                                                                 record_get(header, layout->relocation_size)
                                                       : blob->code.end + metadata_offset;
}

/* An earlier sample may have been in code that has made way for this. */
static bool end_evidence(Jvm *jvm, Blob *blob, uint32_t compile_id) {
        return (blob->kind == BLOB_INTERPRETER ||
                turnover_date_code(&jvm->turnover, &jvm->memory, &jvm->layout, blob->start, compile_id,
                                   &jvm->memory.draft.since_ns)) &&
               evidence_end(&jvm->memory, &blob->evidence);
}

static bool take_method(Jvm *jvm, const Record *header, Blob *blob) {
        const JvmLayout *layout = &jvm->layout;
        uint64_t complete_offset = record_get(header, layout->frame_complete);

        /* Up to Java 19, code whose class is unloaded stays a while, with no method. */
        blob->method = evidence_add_field(&jvm->memory, header, layout->method);
        uint32_t compile_id = (uint32_t) evidence_add_field(&jvm->memory, header, layout->compile_id);
        blob->read_ns = jvm->memory.now_ns;
        blob->original_pc_offset = (int32_t) record_get(header, layout->original_pc_offset);
        blob->verified_entry =
                record_get(header, layout->verified_entry)
                        ?: blob->code.start + record_get(header, layout->verified_entry_offset);
        blob->frame_complete = blob->code.start +
                               (complete_offset < blob->code.end - blob->code.start ? complete_offset : 0);
        blob->handlers = header->address + record_get(header, layout->stub_offset);
        if (blob->kind == BLOB_METHOD)
                place_debug_information(layout, header, blob);
        if ((int8_t) record_get(header, layout->state) > STATE_NOT_ENTRANT ||
            !end_evidence(jvm, blob, compile_id))
                return false;

        const JavaMethod *method = method_find_after(jvm, blob->method, blob->read_ns);
        if (!method || evidence_judge(&jvm->memory, method->evidence) != VERDICT_HOLDS)
                return false;
        blob->function = method->function;
        return true;
}

static BlobKind kind_of(const char *name) {
        return streq(name, "nmethod")          ? BLOB_METHOD
               : streq(name, "native nmethod") ? BLOB_NATIVE_METHOD
               : streq(name, "Interpreter")    ? BLOB_INTERPRETER
                                               : BLOB_STUBS;
}

static size_t blob_bytes(const Blob *blob) {
        return sizeof *blob + strlen(blob->name) + 1 + blob->sites.capacity * sizeof(Site);
}

static Blob *read_blob(Jvm *jvm, uint64_t block, uint64_t address) {
        const JvmLayout *layout = &jvm->layout;
        JvmMemory *memory = &jvm->memory;
        char name[MAX_STUB_NAME_BYTES];
        Record header;

        /* A freed block keeps its content, until another takes its place or only its end. */
        evidence_begin(memory);
        if (!memory_read_record(memory, block, layout->block_bytes.offset, &header) ||
            !record_get(&header, layout->block_used))
                return NULL;
        evidence_add(memory, block, header.bytes, MIN(layout->block_used.offset + 1, header.size));
        if (!memory_read_record(memory, block + header.size, layout->nmethod_bytes.offset, &header) ||
            !memory_read_text(memory, record_get(&header, layout->blob_name), name, sizeof name))
                return NULL;

        uint64_t frame_words = record_get(&header, layout->frame_words);
        Blob head = { .start = block,
                      .end = header.address + record_get(&header, layout->blob_size),
                      .code = { record_get(&header, layout->code_begin)
                                        ?: header.address + record_get(&header, layout->code_offset),
                                header.address + record_get(&header, layout->data_offset) },
                      .kind = kind_of(name),
                      .frame_bytes = frame_words < MAX_FRAME_WORDS ? (int32_t) frame_words * 8 : 0 };
        if (head.code.start < block || address < head.code.start || address >= head.code.end ||
            head.code.end > head.end)
                return NULL;
        if (head.kind >= BLOB_METHOD) {
                name[0] = 0;
                if (!take_method(jvm, &header, &head))
                        return NULL;
        } else {
                (void) evidence_add_field(memory, &header, layout->blob_name);
                if (!end_evidence(jvm, &head, 0))
                        return NULL;
        }

        Blob *blob = malloc(sizeof head + strlen(name) + 1);
        if (blob) {
                *blob = head;
                memcpy(blob->name, name, strlen(name) + 1);
                jvm->allocated_bytes += blob_bytes(blob);
        }
        return blob;
}

void blob_free(Jvm *jvm, Blob *blob) {
        jvm->allocated_bytes -= blob_bytes(blob);
        free(blob->sites.items);
        free(blob);
}

/* In the place of those that it overlaps. There is room for it. */
static void insert_blob(Jvm *jvm, Blob *blob) {
        BlobSlot *slots = jvm->blobs.items;
        size_t after = ARRAY_COUNT_AT_OR_BELOW(&jvm->blobs, blob->end - 1), first = after;

        for (; first > 0 && slots[first - 1].blob->end > blob->start; first--) {
                evidence_replace(&jvm->memory, blob->evidence, slots[first - 1].blob->evidence);
                blob_free(jvm, slots[first - 1].blob);
        }
        memmove(slots + first + 1, slots + after, (jvm->blobs.count - after) * sizeof *slots);
        slots[first] = (BlobSlot){ blob->start, blob };
        jvm->blobs.count += first + 1 - after;
}

static Blob *find_known(const Jvm *jvm, uint64_t address) {
        size_t below = ARRAY_COUNT_AT_OR_BELOW(&jvm->blobs, address);
        Blob *blob = below > 0 ? jvm->blobs.items[below - 1].blob : NULL;

        return blob && address < blob->end ? blob : NULL;
}

/* Most of a stack was in an earlier sample of its round. What is passed over wrongly is checked by the walk.
 */
static bool is_new_in_round(Jvm *jvm, uint64_t address) {
        uint32_t mark = (uint32_t) address ^ jvm->memory.round << 20;
        return TAKE_GENERIC(jvm->looked_at[address / 4 % LOOKED_AT_SLOTS], mark) != mark;
}

void blobs_check_ahead(Jvm *jvm, Bytes stack) {
        uint32_t ids[MAX_CHECKS_AHEAD];
        size_t count = 0;

        if (jvm->blobs.count == 0)
                return;

        uint64_t start = jvm->blobs.items[0].start, end = jvm->blobs.items[jvm->blobs.count - 1].blob->end;
        for (Cursor words = cursor_make(stack.data, stack.size, 0);
             !words.failed && count < ELEMENTSOF(ids);) {
                uint64_t word = cursor_u64(&words);
                const Blob *blob = word >= start && word < end && is_new_in_round(jvm, word)
                                           ? find_known(jvm, word)
                                           : NULL;
                if (!blob || !evidence_is_due(&jvm->memory, blob->evidence))
                        continue;

                size_t same = 0;
                while (same < count && ids[same] != blob->evidence)
                        same++;
                ids[same] = blob->evidence;
                count += same == count;
        }
        evidence_check(&jvm->memory, ids, count);
}

Blob *blob_find(Jvm *jvm, uint64_t address) {
        const CodeHeap *heap = layout_find_heap(&jvm->layout, address);
        if (!heap)
                return NULL;

        Blob *blob = find_known(jvm, address);
        Verdict verdict = blob ? evidence_judge(&jvm->memory, blob->evidence) : VERDICT_VOID;
        if (verdict == VERDICT_VOID) {
                uint64_t block = find_block(jvm, heap, address);
                if (block == 0 || ARRAY_RESERVE(&jvm->blobs, jvm->blobs.count + 1) < 0 ||
                    !(blob = read_blob(jvm, block, address)))
                        return NULL;
                insert_blob(jvm, blob);
                verdict = evidence_judge(&jvm->memory, blob->evidence);
        }
        return verdict == VERDICT_HOLDS && address >= blob->code.start && address < blob->code.end ? blob
                                                                                                   : NULL;
}

static Site read_stub_site(Jvm *jvm, const Blob *blob, uint64_t pc, bool interrupted) {
        Site site = { .is_real = interrupted || code_follows_call(&jvm->memory, pc) };

        if (!site.is_real)
                return site;
        site.location = stub_locate(jvm, blob, pc - !interrupted);
        site.exit = !interrupted && blob->frame_bytes > 0 ? exit_of_frame(blob->frame_bytes)
                                                          : code_find_stub_exit(&jvm->memory, blob->code, pc);
        return site;
}

static Site read_method_site(Jvm *jvm, const Blob *blob, uint64_t pc, bool interrupted) {
        bool is_safepoint = false;
        Site site = { .location = scopes_locate(jvm, blob, pc, interrupted, &is_safepoint),
                      .exit = exit_of_frame(blob->frame_bytes) };

        site.is_real = interrupted || is_safepoint || code_follows_call(&jvm->memory, pc);
        if (blob->frame_bytes == 0 || pc <= blob->verified_entry)
                site.exit = exit_of_frame(8);
        else if (site.is_real && (interrupted || !is_safepoint))
                site.exit = code_find_method_exit(&jvm->memory, blob->code, pc, blob->frame_complete,
                                                  blob->frame_bytes);
        return site;
}

static void insert_site(Jvm *jvm, Blob *blob, size_t index, const Site *site) {
        if (blob->sites.count == MAX_SITES)
                blob->sites.count = index = 0;

        /* Most methods are met at one or two places. */
        if (blob->sites.count == blob->sites.capacity) {
                size_t capacity = blob->sites.capacity * 2 + 1;
                Site *items = reallocarray(blob->sites.items, capacity, sizeof *items);
                if (!items)
                        return;
                jvm->allocated_bytes += (capacity - blob->sites.capacity) * sizeof *items;
                blob->sites.items = items;
                blob->sites.capacity = capacity;
        }
        memmove(blob->sites.items + index + 1, blob->sites.items + index,
                (blob->sites.count++ - index) * sizeof *site);
        blob->sites.items[index] = *site;
}

Site blob_find_site(Jvm *jvm, Blob *blob, uint64_t pc, bool interrupted) {
        uint64_t key = (pc - blob->start) << 1 | interrupted;
        size_t below = ARRAY_COUNT_AT_OR_BELOW(&blob->sites, key);
        if (below > 0 && blob->sites.items[below - 1].key == key)
                return blob->sites.items[below - 1];

        Site site =
                (blob->kind == BLOB_STUBS ? read_stub_site : read_method_site)(jvm, blob, pc, interrupted);
        site.key = key;

        /* What was read is the blob's only if that is still there. */
        Verdict verdict = evidence_confirm(&jvm->memory, blob->evidence, INT64_MAX);
        if (verdict == VERDICT_HOLDS)
                insert_site(jvm, blob, below, &site);
        return verdict == VERDICT_VOID ? (Site){ 0 } : site;
}
