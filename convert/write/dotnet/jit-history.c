#include "convert/write/dotnet/jit-history.h"

#include <assert.h>

#include "convert/read/nettrace/runtime-names.h"
#include "convert/write/base/dotnet-names.h"

enum {
        METHOD_LOAD_VERBOSE = 143,
        METHOD_JITTING_STARTED = 145,
        /* The runtime's events and the rundown's overlap. */
        DOMAIN_MODULE_LOAD = 151,
        MODULE_LOAD = 152,
        MODULE_UNLOAD = 153,
        RUNDOWN_MODULE_START = 153,
        RUNDOWN_MODULE_STOP = 154,
};

/* Compiling a method can run a type's initializer, which is compiled in turn. */
#define MAX_NESTED_COMPILATIONS 32

typedef struct Started {
        uint64_t method_id;
        int64_t time_ns;
        uint32_t il_bytes;
} Started;

typedef struct JitThread {
        Started started[MAX_NESTED_COMPILATIONS]; /* oldest first */
        size_t depth;
} JitThread;

static int append_module(JitHistory *history, uint32_t key_id, uint32_t *ret_module) {
        if (ARRAY_APPEND(&history->module_names, 0) < 0 ||
            id_map_put_number(&history->current_modules, key_id, history->module_names.count) < 0)
                return -ENOMEM;
        *ret_module = (uint32_t) history->module_names.count - 1;
        return 0;
}

/* `name` is as in `module_names`. An id that comes with a new name was reused after an unload. */
static int find_module(JitHistory *history, uint32_t process, uint64_t module_id, uint32_t name,
                       uint32_t *ret_module) {
        const uint64_t key[] = { process, module_id };
        uint32_t key_id;
        if (interner_put(&history->module_keys, key, sizeof key, &key_id) < 0)
                return -ENOMEM;

        uint64_t known = id_map_get_number(&history->current_modules, key_id);
        uint32_t known_name = known > 0 ? history->module_names.items[known - 1] : 0;
        if (known == 0 || (name != 0 && known_name != 0 && name != known_name))
                return append_module(history, key_id, ret_module);
        *ret_module = (uint32_t) known - 1;
        return 0;
}

int jit_history_note_module(JitHistory *history, const Catalog *catalog, const Event *event) {
        const RecordType *type = catalog_record_type(catalog, event->record.type);
        if (type->id < DOMAIN_MODULE_LOAD || type->id > RUNDOWN_MODULE_STOP)
                return 0;
        bool is_rundown = stats_is_from(catalog, type, STATS_RUNDOWN_PROVIDER);
        if (!is_rundown &&
            (type->id > MODULE_UNLOAD || !stats_is_from(catalog, type, STATS_RUNTIME_PROVIDER)))
                return 0;

        RuntimeEvent loaded = runtime_event_of(catalog, event);
        bool has_domain = type->id < (is_rundown ? RUNDOWN_MODULE_START : MODULE_LOAD);
        uint64_t module_id = dotnet_read_module(&loaded.payload, has_domain, &history->text);
        history->unreadable_events += loaded.payload.failed;

        if (!buffer_text(&history->text))
                return -ENOMEM;
        Bytes text = runtime_module_name((Bytes){ history->text.data, history->text.size });
        if (loaded.payload.failed || text.size == 0)
                return 0;

        uint32_t name, module;
        if (interner_put(&history->names, text.data, text.size, &name) < 0 ||
            find_module(history, loaded.process, module_id, name + 1, &module) < 0)
                return -ENOMEM;
        history->module_names.items[module] = name + 1;
        return 0;
}

static void on_started(JitThread *thread, RuntimeEvent *event) {
        Started started = { .method_id = cursor_u64(&event->payload), .time_ns = event->time_ns };

        cursor_skip(&event->payload, sizeof(uint64_t) + sizeof(uint32_t));
        started.il_bytes = cursor_u32(&event->payload);
        if (event->payload.failed)
                return;

        /* A compilation that fails never ends, so the oldest gives way. */
        if (thread->depth == MAX_NESTED_COMPILATIONS)
                memmove(thread->started, thread->started + 1, --thread->depth * sizeof(Started));
        thread->started[thread->depth++] = started;
}

static void match_start(JitThread *thread, uint64_t method_id, Compilation *compilation) {
        for (size_t depth = thread->depth; depth-- > 0;) {
                const Started *started = &thread->started[depth];
                if (started->method_id != method_id)
                        continue;

                compilation->duration_ns = stats_elapsed_ns(started->time_ns, compilation->start_ns);
                compilation->start_ns = started->time_ns;
                compilation->il_bytes = started->il_bytes;
                compilation->timed = true;
                thread->depth = depth;
                return;
        }
}

/* A window of the store lacks the modules that were loaded before it. There a method's event has the method's
 * own code for its stack, and that frame has the module. Gives a name as in `module_names`. */
static int name_module_by_code(JitHistory *history, const Catalog *catalog, uint32_t stack_id,
                               uint64_t address, uint32_t *ret_name) {
        Stack stack = catalog_stack(catalog, stack_id);
        const Location *code = stack.depth == 1 && stack.end != STACK_CUT
                                       ? catalog_location(catalog, stack.locations[0])
                                       : NULL;

        *ret_name = 0;
        if (!code || code->address != address || code->symbol == CATALOG_NONE)
                return 0;

        Bytes module = catalog_bytes(catalog, catalog_function_at(catalog, stack.locations[0])->module);
        if (interner_put(&history->names, module.data, module.size, ret_name) < 0)
                return -ENOMEM;
        ++*ret_name;
        return 0;
}

static int on_loaded(JitHistory *history, const Catalog *catalog, uint32_t stack, JitThread *thread,
                     RuntimeEvent *event, Error *error) {
        DotnetMethod method = dotnet_read_method(&event->payload);
        DotnetMethodName name;
        if (!method.is_jitted)
                return 0;
        if (!dotnet_read_method_name(&event->payload, &history->scratch, &name))
                return buffer_status(&history->scratch);
        buffer_clear(&history->text);
        dotnet_append_method_name(&history->text, &name, DOTNET_AS_TRACE_EVENT, SIZE_MAX);
        if (!buffer_text(&history->text))
                return -ENOMEM;

        Buffer *shown = &history->text;
        if (!catalog->shows_raw_names) {
                shown = &history->scratch;
                buffer_clear(shown);
                dotnet_append_source_name(shown, (Bytes){ history->text.data, history->text.size });
        }

        Compilation compilation = { .start_ns = event->time_ns,
                                    .process = event->process,
                                    .native_bytes = method.size_bytes,
                                    .tier = method.tier };
        match_start(thread, method.id, &compilation);
        int r = stats_check_room(history->compilations.count, "compiled methods", error);
        if (r < 0)
                return r;
        if (!buffer_text(shown) ||
            interner_put(&history->names, shown->data, shown->size, &compilation.name) < 0 ||
            find_module(history, event->process, method.module_id, 0, &compilation.module) < 0)
                return -ENOMEM;

        uint32_t *module_name = &history->module_names.items[compilation.module];
        if (*module_name == 0 && name_module_by_code(history, catalog, stack, method.start, module_name) < 0)
                return -ENOMEM;
        return ARRAY_APPEND(&history->compilations, compilation);
}

int jit_history_add(JitHistory *history, const Catalog *catalog, const Event *event, Error *error) {
        const RecordType *type = catalog_record_type(catalog, event->record.type);
        if ((type->id != METHOD_LOAD_VERBOSE && type->id != METHOD_JITTING_STARTED) ||
            !stats_is_from(catalog, type, STATS_RUNTIME_PROVIDER))
                return 0;

        RuntimeEvent method = runtime_event_of(catalog, event);
        JitThread *thread = stats_state(&history->threads, method.thread_key, sizeof(JitThread));
        if (!thread)
                return -ENOMEM;

        int r = 0;
        if (type->id == METHOD_JITTING_STARTED)
                on_started(thread, &method);
        else
                r = on_loaded(history, catalog, event->record.stack, thread, &method, error);
        history->unreadable_events += method.payload.failed;
        return r;
}

const char *jit_history_module_name(const JitHistory *history, uint32_t module) {
        assert(module < history->module_names.count);
        uint32_t name = history->module_names.items[module];
        return name > 0 ? interner_get_text(&history->names, name - 1) : "?";
}

void jit_history_deinit(JitHistory *history) {
        ARRAY_DEINIT(&history->compilations);
        interner_deinit(&history->names);
        interner_deinit(&history->module_keys);
        id_map_deinit(&history->current_modules);
        ARRAY_DEINIT(&history->module_names);
        stats_free_states(&history->threads);
        buffer_deinit(&history->text);
        buffer_deinit(&history->scratch);
}
