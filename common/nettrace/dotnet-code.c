#include "common/nettrace/dotnet-code.h"

#include "common/nettrace/method-names.h"
#include "common/nettrace/utf16.h"

#define METHOD_JITTED 0x8
#define METHOD_HELPER 0x10
#define METHOD_TIER_SHIFT 7
/* With no optimising at all, quickly, and quickly with counters. */
#define UNOPTIMIZED_TIERS (1 << 1 | 1 << 3 | 1 << 6)
#define TOKEN_TABLE_SHIFT 24
#define METHOD_TABLE 6

DotnetMethod dotnet_read_method(Cursor *payload) {
        DotnetMethod method = { .id = cursor_u64(payload) };
        method.module_id = cursor_u64(payload);
        method.start = cursor_u64(payload);
        method.size_bytes = cursor_u32(payload);

        uint32_t token = cursor_u32(payload), flags = cursor_u32(payload);
        method.row = token >> TOKEN_TABLE_SHIFT == METHOD_TABLE ? token % (1U << TOKEN_TABLE_SHIFT) : 0;
        method.tier = (flags >> METHOD_TIER_SHIFT) % DOTNET_TIER_COUNT;
        method.is_jitted = flags & METHOD_JITTED;
        method.is_unoptimized = UNOPTIMIZED_TIERS >> method.tier & 1;
        method.is_stub = flags & METHOD_HELPER;
        return method;
}

bool dotnet_read_method_name(Cursor *payload, Buffer *scratch, DotnetMethodName *ret) {
        buffer_clear(scratch);
        for (int i = 0; i < 3; i++) {
                utf16_read(payload, scratch);
                buffer_append_u8(scratch, 0);
        }
        if (payload->failed || scratch->failed)
                return false;

        scratch->size = method_name_drop_addresses((char *) scratch->data, scratch->size);
        Cursor parts = cursor_make(scratch->data, scratch->size, 0);
        const char *type = cursor_string(&parts), *method = cursor_string(&parts);
        /* It is `RETURNTYPE  (arguments)`. */
        const char *signature = cursor_string(&parts), *gap = strstr(signature, "  (");

        *ret = (DotnetMethodName){
                .type = type,
                .method = method,
                .arguments = strchrnul(gap ?: signature, '('),
                .return_type = { (const uint8_t *) signature, gap ? (size_t) (gap - signature) : 0 },
        };
        return true;
}

void dotnet_append_method_name(Buffer *text, const DotnetMethodName *name, DotnetSpelling spelling,
                               size_t max_part_bytes) {
        bool as_perf_map = spelling == DOTNET_AS_PERF_MAP;
        const char *separator = as_perf_map ? "::" : name->type[0] ? "." : "";
        const char *arguments = as_perf_map && !name->arguments[0] ? "()" : name->arguments;
        const char *const parts[] = { name->type, separator, name->method, arguments };

        FOREACH_ARRAY(part, parts, ELEMENTSOF(parts))
                buffer_append(text, *part, MIN(strlen(*part), max_part_bytes));
}

uint64_t dotnet_read_module(Cursor *payload, bool has_domain, Buffer *path) {
        uint64_t id = cursor_u64(payload);

        /* Its assembly's id, its domain's, its flags and a reserved word. */
        cursor_skip(payload, (has_domain ? 2 : 1) * sizeof(uint64_t) + 2 * sizeof(uint32_t));
        buffer_clear(path);
        utf16_read(payload, path);
        return id;
}
