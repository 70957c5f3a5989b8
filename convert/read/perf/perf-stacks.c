#include "convert/read/perf/perf-stacks.h"

#include "common/elf/demangle.h"
#include "common/nettrace/method-names.h"
#include "common/nettrace/universal.h"
#include "convert/read/perf/perf-syntax.h"
#include "convert/read/text/text-scan.h"
#include "convert/stream/named-frames.h"

/* Lines differ by address, so there can be many more of them than of functions. Beyond this they are
 * forgotten. */
#define MAX_KNOWN_BYTES (12 * MIB)
#define MAX_KNOWN_LINES 200000
#define UNKNOWN "[unknown]"
#define DELETED " (deleted)"
#define RUST_HASH "h0123456789abcdef"

void perf_stacks_deinit(PerfStacks *stacks) {
        interner_deinit(&stacks->lines);
        id_map_deinit(&stacks->inlined);
        ARRAY_DEINIT(&stacks->known);
        ARRAY_DEINIT(&stacks->frames);
        ARRAY_DEINIT(&stacks->locations);
        buffer_deinit(&stacks->key);
        buffer_deinit(&stacks->module);
        buffer_deinit(&stacks->function);
        buffer_deinit(&stacks->demangled);
}

static Bytes copy_to(Buffer *buffer, Bytes text) {
        buffer_clear(buffer);
        buffer_append(buffer, text.data, text.size);
        return buffer_text(buffer) ? (Bytes){ buffer->data, buffer->size } : bytes_of_text("");
}

Bytes perf_stacks_spell_module(PerfStacks *stacks, Bytes dso, uint64_t address) {
        size_t slash = scan_find_last(dso, '/');
        Bytes base = slash < dso.size ? scan_from(dso, slash + 1) : dso;
        bool in_kernel = address >> 63;

        if (bytes_equal_text(dso, UNKNOWN) || bytes_equal_text(dso, "inlined"))
                return bytes_of_text("");
        if (scan_starts(dso, "[kernel.kallsyms]") || scan_starts(base, KERNEL_MAPPING_NAME))
                return bytes_of_text(KERNEL_MAPPING_NAME);
        if ((scan_starts(base, "perf-") && scan_ends(base, ".map")) ||
            (scan_starts(base, "jitted-") && scan_ends(base, ".so")) || scan_starts(dso, "[JIT] ") ||
            bytes_equal_text(dso, "//anon"))
                return bytes_of_text(ANONYMOUS_MODULE);
        if (in_kernel && scan_starts(dso, "[") && scan_ends(dso, "]") && !bytes_equal_text(dso, "[vsyscall]"))
                return scan_from(scan_before(dso, dso.size - 1), 1);
        if (!scan_ends(base, ".ko") && !scan_contains(base, ".ko."))
                return dso;

        Bytes name = copy_to(&stacks->module, scan_before(base, scan_find(base, ".ko")));
        for (size_t i = 0; i < name.size; i++)
                if (name.data[i] == '-')
                        stacks->module.data[i] = '_';
        return name;
}

/* Older runtimes leave the tier out of a name that method-names.h describes. */
static bool is_dotnet_method_without_tier(Bytes name) {
        Bytes assembly = scan_from(name, scan_find(name, " ["));
        return scan_ends(name, ")") && scan_contains(scan_from(assembly, scan_find(assembly, "] ")), "::");
}

static Bytes without_rust_hash(Bytes name) {
        Bytes path = scan_before(name, scan_find(name, ".llvm.")), hash = path;
        uint64_t value;

        path.size -= MIN(path.size, strlen("::" RUST_HASH));
        hash = scan_from(hash, path.size);
        return path.size > 0 && scan_starts(hash, "::h") && scan_hex(scan_from(hash, 3), &value) ? path
                                                                                                 : name;
}

/* Some builds of perf take Rust's older mangling for C++, which leaves its escapes: `_$LT$a..B$GT$::f`. So it
 * is mangled again, for the demangler that the daemon uses. */
static Bytes unescape_rust(PerfStacks *stacks, Bytes path) {
        Buffer *mangled = &stacks->function;

        buffer_clear(mangled);
        buffer_append_text(mangled, "_ZN");
        for (Bytes rest = path; rest.size > 0;) {
                Bytes part = scan_before(rest, scan_find(rest, "::"));
                buffer_printf(mangled, "%zu%.*s", part.size, (int) part.size, part.data);
                rest = scan_from(rest, part.size + strlen("::"));
        }
        buffer_printf(mangled, "%zu" RUST_HASH "E", strlen(RUST_HASH));

        const char *text = buffer_text(mangled) ? demangle(buffer_text(mangled), &stacks->demangled) : NULL;
        return text && !strstr(text, RUST_HASH) ? bytes_of_text(text) : path;
}

Bytes perf_stacks_spell_function(PerfStacks *stacks, Bytes symbol, bool compiled_at_run_time) {
        Bytes name = copy_to(&stacks->function, symbol), path = without_rust_hash(symbol);

        if (stacks->function.failed)
                return name;
        if (name_is_mangled((const char *) name.data))
                return bytes_of_text(demangle((const char *) name.data, &stacks->demangled));
        if (scan_contains(path, "$LT$") || scan_contains(path, "$u7b$"))
                return unescape_rust(stacks, path);
        if (path.size < symbol.size)
                return path;

        name.size = stacks->function.size =
                method_name_drop_addresses((char *) stacks->function.data, name.size);
        if (compiled_at_run_time && is_dotnet_method_without_tier(name)) {
                buffer_append_text(&stacks->function, "[]");
                return (Bytes){ stacks->function.data, stacks->function.size };
        }
        return name;
}

/* With a pid, the namer is asked. */
static int learn(PerfStacks *stacks, Bytes line, const uint32_t *pid, KnownFrame *ret) {
        PerfFrame frame;
        if (!perf_parse_frame(line, &frame))
                return 0;
        if (scan_ends(frame.dso, DELETED))
                frame.dso.size -= strlen(DELETED);
        if (bytes_equal_text(frame.symbol, UNKNOWN))
                frame.symbol.size = 0;
        stacks->has_dsos |= frame.dso.size > 0;
        *ret = (KnownFrame){ .address = frame.address,
                             .inlined = bytes_equal_text(frame.dso, "inlined"),
                             .unnamed = frame.symbol.size == 0 };

        Bytes dso, symbol;
        bool named = pid && stacks->namer.name(stacks->namer.userdata, *pid, frame.address, frame.dso, &dso,
                                               &symbol);
        Bytes module = perf_stacks_spell_module(stacks, named ? dso : frame.dso, frame.address),
              function = perf_stacks_spell_function(stacks, named ? symbol : frame.symbol,
                                                    named || bytes_equal_text(module, ANONYMOUS_MODULE));
        if (stacks->module.failed || stacks->function.failed ||
            catalog_put_named_location(stacks->catalog, module, function, &ret->location) < 0)
                return -ENOMEM;
        return 1;
}

static int look_up(PerfStacks *stacks, Bytes key, Bytes line, const uint32_t *pid, KnownFrame *ret) {
        uint32_t id;
        if (interner_find(&stacks->lines, key.data, key.size, &id)) {
                *ret = stacks->known.items[id];
                return 1;
        }

        int r = learn(stacks, line, pid, ret);
        if (r <= 0)
                return r;
        if (stacks->lines.bytes.size > MAX_KNOWN_BYTES || stacks->known.count == MAX_KNOWN_LINES) {
                interner_clear(&stacks->lines);
                stacks->known.count = 0;
        }
        if (interner_put(&stacks->lines, key.data, key.size, &id) < 0 ||
            ARRAY_APPEND(&stacks->known, *ret) < 0)
                return -ENOMEM;
        return 1;
}

int perf_stacks_add(PerfStacks *stacks, Bytes line, uint32_t pid) {
        KnownFrame frame;
        int r = look_up(stacks, line, line, NULL, &frame);

        if (r > 0 && frame.unnamed && stacks->namer.name) {
                /* The answer depends on the process. No line starts with a line break, so no key is both. */
                Buffer *key = &stacks->key;
                buffer_clear(key);
                buffer_append_u8(key, '\n');
                buffer_append_u32(key, pid);
                buffer_append(key, line.data, line.size);
                r = key->failed ? -ENOMEM
                                : look_up(stacks, (Bytes){ key->data, key->size }, line, &pid, &frame);
        }
        return r > 0 && ARRAY_APPEND(&stacks->frames, frame) < 0 ? -ENOMEM : r;
}

int perf_stacks_add_known(PerfStacks *stacks, Bytes line) {
        uint32_t id;
        if (!interner_find(&stacks->lines, line.data, line.size, &id) ||
            (stacks->known.items[id].unnamed && stacks->namer.name))
                return 0;
        return ARRAY_APPEND(&stacks->frames, stacks->known.items[id]) < 0 ? -ENOMEM : 1;
}

/* perf gives an inlined function no module, but repeats its address in the frame that it is part of. */
static int move_into_module(PerfStacks *stacks, KnownFrame *frame, uint32_t host_location) {
        Catalog *catalog = stacks->catalog;
        uint32_t module =
                catalog_mapping(catalog, catalog_location(catalog, host_location)->mapping)->file_name;
        uint64_t key = (uint64_t) module << 32 | frame->location,
                 known = id_map_get_number(&stacks->inlined, key);
        if (known > 0) {
                frame->location = (uint32_t) (known - 1);
                return 0;
        }

        Symbol symbol = *catalog_symbol(catalog, catalog_location(catalog, frame->location)->symbol);
        Location location = { 0 };
        symbol.start = symbol.end = 0;
        if (catalog_put_mapping(catalog, &(Mapping){ .file_name = module }, &location.mapping) < 0 ||
            catalog_put_symbol(catalog, &symbol, &location.symbol) < 0 ||
            catalog_put_location(catalog, &location, &frame->location) < 0)
                return -ENOMEM;
        return id_map_put_number(&stacks->inlined, key, (uint64_t) frame->location + 1);
}

int perf_stacks_end(PerfStacks *stacks, uint32_t *ret_stack) {
        size_t depth = stacks->frames.count;
        if (ARRAY_RESERVE(&stacks->locations, depth + 1) < 0)
                return -ENOMEM;

        for (size_t i = depth; i-- > 0;) {
                KnownFrame *frame = &stacks->frames.items[i];
                if (frame->inlined && i + 1 < depth && frame->address == frame[1].address &&
                    move_into_module(stacks, frame, frame[1].location) < 0)
                        return -ENOMEM;
                stacks->locations.items[i] = frame->location;
        }
        return catalog_put_stack(stacks->catalog,
                                 (Stack){ .locations = stacks->locations.items, .depth = depth }, ret_stack);
}
