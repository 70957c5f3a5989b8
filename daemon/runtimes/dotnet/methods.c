#include "daemon/runtimes/dotnet/methods.h"

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/nettrace/dotnet-code.h"

/* A big app has a thousand modules and tens of thousands of types. */
#define MAX_TABLE_ENTRIES 32768
#define MAX_ASSEMBLY_NAME_BYTES 128
#define MAX_PART_BYTES (MAX_CODE_NAME_BYTES / 5)
/* Each session takes the time anew, so another one may have a method's load a little sooner. */
#define OTHER_SESSION_LEAD_NS NS_PER_MS

/* What waits for its module, before the packed code. */
typedef struct Origin {
        uint64_t module_id, type_key;
        uint64_t return_type_bytes; /* its text is the return type, then the method */
        Bytes tier;                 /* static */
} Origin;

void dotnet_methods_deinit(DotnetMethods *methods) {
        dotnet_frames_deinit(&methods->frames);
        dotnet_lines_deinit(&methods->lines);
        code_map_clear(&methods->images);
        code_map_clear(&methods->heaps);
        interner_deinit(&methods->assemblies);
        id_map_deinit(&methods->assembly_of_module);
        id_map_deinit(&methods->assembly_of_type);
        buffer_deinit(&methods->waiting);
}

Bytes dotnet_assembly_of_path(const char *path) {
        Bytes name = bytes_of_text(path_basename(path));
        if (endswith(path, ".dll") || endswith(path, ".exe"))
                name.size -= strlen(".dll");
        name.size = MIN(name.size, (size_t) MAX_ASSEMBLY_NAME_BYTES);
        return name;
}

void dotnet_methods_add_image(DotnetMethods *methods, uint64_t start, uint64_t end, const char *path) {
        code_map_add(&methods->images, &(Code){ .start = start, .size = end - start },
                     dotnet_assembly_of_path(path));
}

static void remember(IdMap *table, uint64_t key, uint64_t assembly) {
        if (table->count < MAX_TABLE_ENTRIES || id_map_get_number(table, key) != 0)
                (void) id_map_put_number(table, key, assembly);
}

static void add_module(DotnetMethods *methods, Cursor *payload) {
        _cleanup_(buffer_deinit) Buffer path = { 0 };
        uint64_t module_id = dotnet_read_module(payload, false, &path);
        if (payload->failed || !buffer_text(&path))
                return;

        dotnet_lines_add_module(&methods->lines, module_id, buffer_text(&path), *payload);
        if (path.size == 0 || interner_count(&methods->assemblies) >= MAX_TABLE_ENTRIES)
                return;

        Bytes name = dotnet_assembly_of_path(buffer_text(&path));
        uint32_t id;
        if (interner_put(&methods->assemblies, name.data, name.size, &id) >= 0)
                remember(&methods->assembly_of_module, module_id, id + 1);
}

static void append_name(Buffer *name, const DotnetMethodName *parts, Origin *origin) {
        Bytes return_type = parts->return_type.size > 0 ? parts->return_type : bytes_of_text("void");

        buffer_append(name, return_type.data, MIN(return_type.size, (size_t) MAX_PART_BYTES));
        origin->return_type_bytes = name->size;
        origin->type_key = hash_bytes(parts->type, strcspn(parts->type, "[+"), hash_seed());
        dotnet_append_method_name(name, parts, DOTNET_AS_PERF_MAP, MAX_PART_BYTES);
}

/* A ReadyToRun entry names no module. Its type tells best, since generic code may lie in any image. */
static const char *find_assembly(DotnetMethods *methods, const Origin *origin, const Code *code) {
        uint64_t number = code->sizeless ? id_map_get_number(&methods->assembly_of_type, origin->type_key)
                                         : id_map_get_number(&methods->assembly_of_module, origin->module_id);
        if (number != 0) {
                remember(&methods->assembly_of_type, origin->type_key, number);
                return interner_get_text(&methods->assemblies, (uint32_t) (number - 1));
        }

        JitSymbol image;
        return methods->rundown_ended && code_map_find(&methods->images, code->start, 0, &image) ? image.name
                                                                                                 : NULL;
}

static void add_method(DotnetMethods *methods, const Origin *origin, const Code *code, Bytes text) {
        const char *assembly = find_assembly(methods, origin, code);
        if (!assembly && !methods->rundown_ended && methods->waiting.size < MAX_CODE_MAP_BYTES) {
                buffer_append(&methods->waiting, origin, sizeof *origin);
                code_pack(&methods->waiting, code, text);
                return;
        }

        code_map_add_method(methods->names, code,
                            &(SymbolName){ .function = { text.data + origin->return_type_bytes,
                                                         text.size - origin->return_type_bytes },
                                           .module = bytes_of_text(assembly ?: DOTNET_UNKNOWN_MODULE),
                                           .return_type = { text.data, origin->return_type_bytes },
                                           .tier = origin->tier });
}

static bool note_if_in_heap(DotnetMethods *methods, const Code *precompiled) {
        JitSymbol heap;
        bool is_in_heap = !code_map_find(&methods->images, precompiled->start, 0, &heap) &&
                          code_map_find(&methods->heaps, precompiled->start, 0, &heap);

        methods->has_precompiled_in_heap |= is_in_heap;
        return is_in_heap;
}

/* After its name. The first compilation's event has no version. */
static uint64_t read_code_version(Cursor *payload) {
        (void) cursor_u16(payload); /* the runtime's instance */
        return cursor_u64(payload);
}

static void add_loaded_method(DotnetMethods *methods, Cursor *payload, uint64_t thread, Code code) {
        static const char *const tiers[DOTNET_TIER_COUNT] = {
                "Jitted",         "MinOptJitted",      "Optimized",        "QuickJitted",
                "OptimizedTier1", "OptimizedTier1OSR", "InstrumentedTier", "InstrumentedTierOptimized"
        };
        _cleanup_(buffer_deinit) Buffer name = { 0 }, scratch = { 0 };
        DotnetMethod method = dotnet_read_method(payload);
        DotnetMethodName parts;
        if (!dotnet_read_method_name(payload, &scratch, &parts))
                return;

        code.start = method.start;
        code.size = method.size_bytes;
        if (method.is_stub) {
                buffer_printf(&name, "stub %s%s", parts.type, parts.method);
                if (!name.failed)
                        code_map_add(methods->names, &code, (Bytes){ name.data, name.size });
                return;
        }
        if (method.is_jitted)
                dotnet_frames_add(&methods->frames, &(CompiledMethod){ .id = method.id, .code = code });
        else
                (void) note_if_in_heap(methods, &code);

        Origin origin = { .module_id = method.module_id,
                          .tier = bytes_of_text(method.is_jitted ? tiers[method.tier]
                                                                 : DOTNET_PRECOMPILED_TIER) };
        append_name(&name, &parts, &origin);
        if (name.failed)
                return;
        add_method(methods, &origin, &code, (Bytes){ name.data, name.size });
        if (!method.is_jitted || method.row == 0)
                return;

        const Bytes function = { name.data + origin.return_type_bytes, name.size - origin.return_type_bytes };
        const MappedMethod mapped = {
                .id = method.id,
                .version = read_code_version(payload),
                .thread = thread,
                .code = code,
                .head = { .module_id = method.module_id,
                          .name_digest = il_map_digest_name(function),
                          .row = method.row & INT32_MAX,
                          .is_unoptimized = method.is_unoptimized },
        };
        il_maps_add_method(&methods->lines.incoming, &mapped, code.undated);
}

static void add_entry_point(DotnetMethods *methods, Cursor *payload, int64_t time_ns) {
        _cleanup_(buffer_deinit) Buffer name = { 0 }, scratch = { 0 };
        DotnetMethodName parts;
        Origin origin = { .tier = bytes_of_text(DOTNET_PRECOMPILED_TIER) };

        (void) cursor_u64(payload); /* its id */
        if (!dotnet_read_method_name(payload, &scratch, &parts))
                return;
        append_name(&name, &parts, &origin);

        /* The address is 0 for a method that has no such code. Its size is in its file. */
        Code code = { .start = cursor_u64(payload),
                      .size = 1,
                      .since_ns = time_ns,
                      .undated = true,
                      .sizeless = true };
        methods->lacks_sizes |= note_if_in_heap(methods, &code);
        if (code.start != 0 && !name.failed)
                add_method(methods, &origin, &code, (Bytes){ name.data, name.size });
}

void dotnet_methods_add_event(DotnetMethods *methods, const NettraceV4Event *event, int64_t now_ns) {
        bool live = streq(event->metadata->provider, DOTNET_PROVIDER);
        if (!live && !streq(event->metadata->provider, DOTNET_RUNDOWN_PROVIDER))
                return;

        /* The runtime's clock is the monotonic one of its time namespace. */
        int64_t time_ns =
                (int64_t) MIN(event->row->timestamp - (uint64_t) methods->clock_offset_ns, (uint64_t) now_ns);
        uint32_t id = event->metadata->id;
        Cursor payload = event->payload;
        if (id == (live ? DOTNET_METHOD_LOAD : DOTNET_RUNDOWN_METHOD))
                add_loaded_method(methods, &payload, event->row->thread,
                                  (Code){ .since_ns = time_ns - OTHER_SESSION_LEAD_NS, .undated = !live });
        else if (id == (live ? DOTNET_MODULE_LOAD : DOTNET_RUNDOWN_MODULE))
                add_module(methods, &payload);
        else if (id == (live ? DOTNET_IL_MAP : DOTNET_RUNDOWN_IL_MAP))
                il_maps_add_payload(&methods->lines.incoming, event->row->thread, payload, !live);
        else if (live && id == DOTNET_MODULE_UNLOAD)
                dotnet_lines_remove_module(&methods->lines, cursor_u64(&payload));
        else if (live && id == DOTNET_READY_TO_RUN_ENTRY)
                add_entry_point(methods, &payload, time_ns);
        else if (live && id == DOTNET_METHOD_UNLOAD) {
                uint64_t start = dotnet_read_method(&payload).start;
                code_map_remove(methods->names, start, time_ns);
                code_map_remove(&methods->frames.rows, start, time_ns);
                code_map_remove(&methods->lines.maps, start, time_ns);
        }
}

void dotnet_methods_begin_rundown(DotnetMethods *methods) {
        methods->rundown_ended = false;
}

void dotnet_methods_end_rundown(DotnetMethods *methods) {
        _cleanup_(buffer_deinit) Buffer waiting = TAKE_STRUCT(methods->waiting);
        Cursor rest = cursor_make(waiting.data, waiting.failed ? 0 : waiting.size, 0);

        methods->rundown_ended = true;
        for (;;) {
                Origin origin;
                Code code;
                Bytes text;
                cursor_copy(&rest, &origin, sizeof origin);
                if (!code_unpack(&rest, &code, &text))
                        return;
                add_method(methods, &origin, &code, text);
        }
}
