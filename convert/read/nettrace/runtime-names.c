#include "convert/read/nettrace/runtime-names.h"

#include <strings.h>

#include "common/nettrace/dotnet-code.h"
#include "convert/stream/named-frames.h"

/* A key of `methods` is this, and then the method's name. */
typedef struct MethodModule {
        uint64_t id;
        uint64_t name; /* a text; none if the method came before its module */
} MethodModule;

void runtime_names_deinit(RuntimeNames *names) {
        interner_deinit(&names->methods);
        id_map_deinit(&names->method_locations);
        id_map_deinit(&names->modules);
        range_map_deinit(&names->code);
        range_map_deinit(&names->unknown);
        ARRAY_DEINIT(&names->late);
        interner_deinit(&names->address_lists);
        ARRAY_DEINIT(&names->resolved);
        ARRAY_DEINIT(&names->locations);
        buffer_deinit(&names->key);
        buffer_deinit(&names->scratch);
}

/* The trace may come from Windows. */
static Bytes base_name(Bytes path) {
        size_t start = path.size;
        while (start > 0 && path.data[start - 1] != '/' && path.data[start - 1] != '\\')
                start--;
        return (Bytes){ path.data + start, path.size - start };
}

static bool strip_suffix(Bytes *name, const char *suffix) {
        size_t size = strlen(suffix);
        if (name->size <= size ||
            strncasecmp((const char *) name->data + name->size - size, suffix, size) != 0)
                return false;
        name->size -= size;
        return true;
}

static Bytes take_word(const char **line) {
        const char *start = *line + strspn(*line, " ");
        bool quoted = *start == '"';
        size_t size = strcspn(start + quoted, quoted ? "\"" : " ");

        start += quoted;
        *line = start + size + (start[size] != 0);
        return (Bytes){ (const uint8_t *) start, size };
}

Bytes runtime_program_name(const char *command_line) {
        Bytes program = base_name(take_word(&command_line));
        if (!strip_suffix(&program, ".exe"))
                strip_suffix(&program, ".dll");
        if (!bytes_equal_text(program, "dotnet"))
                return program;

        Bytes assembly = base_name(take_word(&command_line));
        if (bytes_equal_text(assembly, "exec"))
                assembly = base_name(take_word(&command_line));
        return strip_suffix(&assembly, ".dll") || strip_suffix(&assembly, ".exe") ? assembly : program;
}

Bytes runtime_module_name(Bytes path) {
        Bytes name = base_name(path);
        const uint8_t *dot = memrchr(name.data, '.', name.size);
        if (dot && dot != name.data)
                name.size = (size_t) (dot - name.data);
        strip_suffix(&name, ".ni");
        return name;
}

int runtime_names_add_module(RuntimeNames *names, Cursor *payload) {
        Buffer *path = &names->scratch;
        uint64_t id = dotnet_read_module(payload, false, path);
        if (payload->failed || path->failed || path->size == 0)
                return buffer_status(path);

        Bytes name = runtime_module_name((Bytes){ path->data, path->size });
        uint32_t text;
        if (name.size == 0)
                return 0;
        if (catalog_put_text(names->catalog, name, &text) < 0)
                return -ENOMEM;
        uint64_t first = id_map_get_number(&names->modules, id) >> 32 ?: text;
        return id_map_put_number(&names->modules, id, first << 32 | text);
}

int runtime_names_add_method(RuntimeNames *names, Cursor *payload, bool unloaded) {
        DotnetMethod method = dotnet_read_method(payload);
        DotnetMethodName name;
        if (!dotnet_read_method_name(payload, &names->scratch, &name))
                return buffer_status(&names->scratch);

        uint64_t start = method.start, end = start + method.size_bytes;
        MethodModule module = { .id = method.module_id,
                                .name = (uint32_t) id_map_get_number(&names->modules, method.module_id) };
        Buffer *key = &names->key;
        buffer_clear(key);
        buffer_append(key, &module, sizeof module);
        dotnet_append_method_name(key, &name, DOTNET_AS_TRACE_EVENT, SIZE_MAX);

        uint32_t id;
        if (key->failed || interner_put(&names->methods, key->data, key->size, &id) < 0)
                return -ENOMEM;
        for (uint32_t index; (index = range_map_take(&names->unknown, start, end)) != 0;) {
                names->late.items[index - 1].method = id + 1;
                names->unknown_count--;
        }

        int r = range_map_put(&names->code, start, end, id + 1);
        if (r < 0)
                return r;
        if (unloaded)
                range_map_take(&names->code, start, end);
        names->code_version += r > 0 || unloaded;
        return 0;
}

int runtime_names_keep_addresses(RuntimeNames *names, const uint64_t *addresses, size_t count,
                                 uint32_t *ret_list) {
        int r = interner_put(&names->address_lists, addresses, count * sizeof *addresses, ret_list);
        return r > 0 ? ARRAY_APPEND(&names->resolved, (ResolvedStack){ 0 }) : r;
}

/* Returns the text of its module's name, or none. */
static uint32_t describe_method(const RuntimeNames *names, uint32_t method, Bytes *ret_name) {
        Bytes key = interner_get(&names->methods, method - 1);
        const MethodModule *module = (const void *) key.data;

        *ret_name = (Bytes){ key.data + sizeof *module, key.size - sizeof *module };
        return (uint32_t) (module->name ?: id_map_get_number(&names->modules, module->id) >> 32);
}

/* It has no address: that may have meant several methods, which an export could not tell apart once it has
 * written the samples. */
static int add_late_location(RuntimeNames *names, uint32_t method, uint32_t *ret_location) {
        const Location location = { .scope = catalog_new_scope(names->catalog) };

        if (catalog_put_location(names->catalog, &location, ret_location) < 0)
                return -ENOMEM;
        return ARRAY_APPEND(&names->late, (LateLocation){ .location = *ret_location, .method = method });
}

static int locate_method(RuntimeNames *names, uint32_t method, uint32_t *ret_location) {
        uint64_t known = id_map_get_number(&names->method_locations, method);
        if (known != 0) {
                *ret_location = (uint32_t) (known - 1);
                return 0;
        }

        Bytes name;
        uint32_t module = describe_method(names, method, &name);
        /* A copy, since the catalog's own bytes move when it grows. */
        _cleanup_free_ char *module_name = strdup(catalog_text(names->catalog, module));
        if (!module_name)
                return -ENOMEM;

        int r = module == CATALOG_NONE
                        ? add_late_location(names, method, ret_location)
                        : catalog_put_named_location(names->catalog, bytes_of_text(module_name), name,
                                                     ret_location);
        return r < 0 ? r : id_map_put_number(&names->method_locations, method, (uint64_t) *ret_location + 1);
}

static int locate(RuntimeNames *names, uint64_t address, uint32_t *ret_location) {
        /* No range holds the very last address, and no method the one before it. */
        address = MIN(address, UINT64_MAX - 1);
        uint32_t method = range_map_get(&names->code, address);
        if (method != 0)
                return locate_method(names, method, ret_location);

        uint32_t index = range_map_get(&names->unknown, address);
        if (index != 0) {
                *ret_location = names->late.items[index - 1].location;
                return 0;
        }
        if (add_late_location(names, 0, ret_location) < 0)
                return -ENOMEM;
        names->unknown_count++;
        return range_map_put(&names->unknown, address, address + 1, (uint32_t) names->late.count);
}

static int make_stack(RuntimeNames *names, uint32_t list, const char *leaf, uint32_t *ret_stack) {
        Bytes bytes = interner_get(&names->address_lists, list);
        const uint64_t *addresses = (const void *) bytes.data;
        size_t count = bytes.size / sizeof *addresses, first = leaf ? 1 : 0;

        if (ARRAY_RESERVE(&names->locations, count + 1) < 0 ||
            (leaf &&
             catalog_put_bare_location(names->catalog, bytes_of_text(leaf), &names->locations.items[0]) < 0))
                return -ENOMEM;
        for (size_t i = 0; i < count; i++)
                if (locate(names, addresses[i], &names->locations.items[first + i]) < 0)
                        return -ENOMEM;
        return catalog_put_stack(names->catalog,
                                 (Stack){ .locations = names->locations.items, .depth = first + count },
                                 ret_stack);
}

int runtime_names_resolve(RuntimeNames *names, uint32_t list, RuntimeLeaf leaf, uint32_t *ret_stack) {
        static const char *const leaves[RUNTIME_LEAF_COUNT] = {
                [RUNTIME_LEAF_UNMANAGED] = LEAF_UNMANAGED_CODE_TIME, [RUNTIME_LEAF_MANAGED] = LEAF_CPU_TIME
        };
        ResolvedStack *resolved = &names->resolved.items[list];
        uint32_t *stack = &resolved->by_leaf[leaf];

        if (resolved->code_version != names->code_version)
                *resolved = (ResolvedStack){ .code_version = names->code_version };
        if (*stack == CATALOG_NONE && make_stack(names, list, leaves[leaf], stack) < 0)
                return -ENOMEM;
        *ret_stack = *stack;
        return 0;
}

static int name_late_location(RuntimeNames *names, const LateLocation *late) {
        Catalog *catalog = names->catalog;
        Bytes name;
        uint32_t function, mapping, symbol, module = describe_method(names, late->method, &name);

        if ((module == CATALOG_NONE &&
             catalog_put_text(catalog, bytes_of_text(DOTNET_UNKNOWN_MODULE), &module) < 0) ||
            catalog_put_text(catalog, name, &function) < 0 ||
            catalog_put_mapping(catalog, &(Mapping){ .file_name = module }, &mapping) < 0 ||
            catalog_put_symbol(catalog, &(Symbol){ .name = function }, &symbol) < 0)
                return -ENOMEM;
        return catalog_map_location(catalog, late->location, mapping)
                       ?: catalog_name_location(catalog, late->location, symbol, CATALOG_NONE);
}

int runtime_names_finish(RuntimeNames *names) {
        ARRAY_FOREACH(late, &names->late)
                if (late->method != 0 && name_late_location(names, late) < 0)
                        return -ENOMEM;
        return 0;
}
