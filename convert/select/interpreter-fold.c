#include "convert/select/interpreter-fold.h"

#include "common/base/json.h"

#define MAX_PREFIXES 16
#define UNNAMED "?"

typedef enum Owner {
        OWNER_OTHER,
        OWNER_INTERPRETER,
        OWNER_CALLER, /* generated code with no name: a library's JIT may have made it as well */
} Owner;

void interpreter_fold_deinit(InterpreterFold *fold) {
        ID_MAP_FOREACH(entry, &fold->marks)
                cJSON_Delete(entry->pointer);
        id_map_deinit(&fold->marks);
        ARRAY_DEINIT(&fold->folded);
        ARRAY_DEINIT(&fold->locations);
}

static bool is_interpreted(const Catalog *catalog, uint32_t location) {
        return catalog_location(catalog, location)->address == 0 &&
               !catalog_function_at(catalog, location)->is_bare;
}

static bool has_interpreted(const Catalog *catalog, Stack stack) {
        FOREACH_ARRAY(location, stack.locations, stack.depth)
                if (is_interpreted(catalog, *location))
                        return true;
        return false;
}

static int get_prefixes(InterpreterFold *fold, const Catalog *catalog, uint32_t metadata, const cJSON **ret) {
        cJSON *marks = id_map_get(&fold->marks, metadata);
        if (!marks) {
                marks = cJSON_Parse(catalog_text(catalog, metadata)) ?: cJSON_CreateNull();
                if (!marks || id_map_put(&fold->marks, metadata, marks) < 0) {
                        cJSON_Delete(marks);
                        return -ENOMEM;
                }
        }
        *ret = json_member(marks, METADATA_KEY_INTERPRETER);
        return 0;
}

/* Returns an Owner. */
static int find_owner(InterpreterFold *fold, const Catalog *catalog, uint32_t location) {
        const Mapping *mapping = catalog_mapping(catalog, catalog_location(catalog, location)->mapping);
        const cJSON *prefixes, *item;
        if (get_prefixes(fold, catalog, mapping->metadata, &prefixes) < 0)
                return -ENOMEM;

        uint32_t name = catalog_function_at(catalog, location)->name;
        size_t count = 0;
        cJSON_ArrayForEach(item, prefixes) {
                const char *prefix = cJSON_GetStringValue(item);
                if (!prefix || count++ == MAX_PREFIXES)
                        break;
                if (startswith(catalog_text(catalog, name), prefix))
                        return OWNER_INTERPRETER;
                if (name == CATALOG_NONE && streq(prefix, UNNAMED))
                        return OWNER_CALLER;
        }
        return OWNER_OTHER;
}

static int fold_anew(InterpreterFold *fold, Catalog *catalog, uint32_t *stack_id) {
        Stack stack = catalog_stack(catalog, *stack_id);
        if (!has_interpreted(catalog, stack))
                return 0;
        if (ARRAY_RESERVE(&fold->locations, stack.depth) < 0)
                return -ENOMEM;

        uint32_t *end = fold->locations.items + stack.depth, *leaf = end;
        bool in_interpreter = true;
        for (size_t i = stack.depth; i-- > 0;) {
                int owner = find_owner(fold, catalog, stack.locations[i]);
                if (owner < 0)
                        return owner;

                bool is_own = owner == OWNER_INTERPRETER || (owner == OWNER_CALLER && in_interpreter);
                /* Quality blames the code where the walk had to stop. */
                bool is_culprit =
                        i == stack.depth - 1 && stack.end == STACK_CUT && stack.cause != TRUNCATED_TOO_DEEP;
                if (!is_own || is_culprit)
                        *--leaf = stack.locations[i];
                in_interpreter = is_own || is_interpreted(catalog, stack.locations[i]);
        }
        stack.locations = leaf;
        stack.depth = (size_t) (end - leaf);
        return catalog_put_stack(catalog, stack, stack_id) < 0 ? -ENOMEM : 0;
}

int interpreter_fold_stack(InterpreterFold *fold, Catalog *catalog, uint32_t *stack) {
        while (fold->folded.count <= *stack)
                if (ARRAY_APPEND(&fold->folded, 0) < 0)
                        return -ENOMEM;

        uint32_t *known = &fold->folded.items[*stack];
        if (*known == 0) {
                if (fold_anew(fold, catalog, stack) < 0)
                        return -ENOMEM;
                *known = *stack + 1;
        }
        *stack = *known - 1;
        return 0;
}
