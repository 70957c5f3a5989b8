#include "ctl/symbols/late-names.h"

#include "common/base/clock.h"
#include "common/base/id-map.h"
#include "common/base/text.h"
#include "common/base/time-parse.h"
#include "ctl/symbols/late-lines.h"

#define DEFAULT_PATIENCE_NS (300 * NS_PER_SEC)
/* More than a busy host runs. It bounds the requests that a crafted trace can cause. */
#define MAX_BUILDS 1000
#define MAX_BUILDS_WARNED_OF 10

/* A location with no name, or no lines. */
typedef struct Lacking {
        uint32_t mapping, location;
        uint64_t address;
} Lacking;

/* A file that is to be looked for. */
typedef struct Build {
        Identity identity;
        uint32_t file_name;
        uint64_t unnamed_frames, frames; /* in the distinct stacks */
        ARRAY(Lacking) lacking;
} Build;

typedef struct LateNames {
        LateNamer namer;
        Places places;
        IdMap stacks; /* the set of those that were selected */

        Catalog *catalog;
        Interner build_keys; /* numbered as `builds` is, until that is sorted */
        ARRAY(Build) builds;
        IdMap build_by_mapping; /* to an index + 1, or NO_BUILD */
        IdMap locations;        /* the set of those that are in a build */
        size_t failures;
        bool has_unnamed, has_helped;
} LateNames;

#define NO_BUILD UINT64_MAX

static int note_stack(LateNamer *namer, uint32_t stack) {
        return id_map_put_number(&((LateNames *) namer)->stacks, stack, true);
}

static bool identify(const Catalog *catalog, uint32_t mapping_id, Identity *ret) {
        const Mapping *mapping = catalog_mapping(catalog, mapping_id);
        return identity_parse(catalog_text(catalog, mapping->metadata),
                              catalog_text(catalog, mapping->file_name), ret);
}

static int add_mapping(LateNames *names, uint32_t mapping) {
        Build build = { .file_name = catalog_mapping(names->catalog, mapping)->file_name };
        if (!identify(names->catalog, mapping, &build.identity))
                return id_map_put_number(&names->build_by_mapping, mapping, NO_BUILD);

        _cleanup_(buffer_deinit) Buffer key = { 0 };
        uint32_t index;
        buffer_printf(&key, "%s %s", identity_id_noun(&build.identity), build.identity.id);
        int r = key.failed ? -ENOMEM : interner_put(&names->build_keys, key.data, key.size, &index);
        if (r < 0 || (r > 0 && ARRAY_APPEND(&names->builds, build) < 0))
                return -ENOMEM;
        names->builds.items[index].identity.has_bias &= build.identity.has_bias;
        return id_map_put_number(&names->build_by_mapping, mapping, (uint64_t) index + 1);
}

static int add_frame(LateNames *names, uint32_t location_id) {
        const Location *location = catalog_location(names->catalog, location_id);
        bool is_named = location->symbol != CATALOG_NONE;
        if (is_named && location->lines_are_given)
                return 0;
        names->has_unnamed |= !is_named;
        if (!id_map_get_number(&names->build_by_mapping, location->mapping) &&
            add_mapping(names, location->mapping) < 0)
                return -ENOMEM;

        uint64_t number = id_map_get_number(&names->build_by_mapping, location->mapping);
        if (number == NO_BUILD)
                return 0;

        Build *build = &names->builds.items[number - 1];
        if (is_named && build->identity.kind != IDENTITY_ELF)
                return 0;
        build->frames++;
        build->unnamed_frames += !is_named;
        if (id_map_get_number(&names->locations, location_id))
                return 0;
        if (ARRAY_APPEND(&build->lacking, (Lacking){ .mapping = location->mapping,
                                                     .location = location_id,
                                                     .address = location->address }) < 0)
                return -ENOMEM;
        return id_map_put_number(&names->locations, location_id, true);
}

static int compare_builds(const void *a, const void *b) {
        const Build *x = a, *y = b;
        return CMP(y->unnamed_frames, x->unnamed_frames) ?: CMP(y->frames, x->frames) ?: strcmp(x->identity.id, y->identity.id);
}

static int compare_lacking(const void *a, const void *b) {
        const Lacking *x = a, *y = b;
        return CMP(x->mapping, y->mapping) ?: CMP(x->address, y->address);
}

/* Returns 1 if it got a name. */
static int name_location(Catalog *catalog, Search *search, uint32_t location_id, uint64_t link_address) {
        const Location *location = catalog_location(catalog, location_id);
        const Mapping mapping = *catalog_mapping(catalog, location->mapping);
        uint64_t address = location->address;
        FoundName found;
        uint32_t symbol_id;

        if (!search_find(search, link_address, &found))
                return 0;

        const SymbolName name = symbol_name_parse(bytes_of_text(found.text));
        Symbol symbol = { .start = address - MIN(found.bytes_before, address - mapping.start),
                          .end = address + MIN(found.bytes_from, mapping.end - address) };
        if (catalog_put_symbol_name(catalog, &name, &symbol) < 0 ||
            catalog_put_symbol(catalog, &symbol, &symbol_id) < 0)
                return -ENOMEM;
        return catalog_name_location(catalog, location_id, symbol_id, CATALOG_NONE) ?: 1;
}

/* Gives the addresses that then have a name. Returns how many got one. */
static int name_locations(Catalog *catalog, Build *build, Search *search, NamedAddresses *addresses) {
        Identity mapped = { 0 };
        uint32_t mapping_id = CATALOG_NONE;
        int named = 0;

        ARRAY_SORT(&build->lacking, compare_lacking);
        ARRAY_FOREACH(lacking, &build->lacking) {
                if (TAKE_GENERIC(mapping_id, lacking->mapping) != lacking->mapping &&
                    !identify(catalog, mapping_id, &mapped))
                        return -ENOMEM;

                const Mapping *mapping = catalog_mapping(catalog, mapping_id);
                NamedAddress entry = { .location = lacking->location };
                if (!search_address_of(search, &mapped,
                                       lacking->address - mapping->start + mapping->file_offset,
                                       &entry.address))
                        continue;
                if (catalog_location(catalog, entry.location)->symbol == CATALOG_NONE) {
                        int r = name_location(catalog, search, entry.location, entry.address);
                        if (r < 0)
                                return r;
                        if (r == 0)
                                continue;
                        named++;
                }
                if (ARRAY_APPEND(addresses, entry) < 0)
                        return -ENOMEM;
        }
        return named;
}

static bool lacks_names(const Catalog *catalog, const Build *build) {
        ARRAY_FOREACH(lacking, &build->lacking)
                if (catalog_location(catalog, lacking->location)->symbol == CATALOG_NONE)
                        return true;
        return false;
}

static void warn(LateNames *names, const Build *build, const char *what, const char *why,
                 Warnings *warnings) {
        if (++names->failures <= MAX_BUILDS_WARNED_OF)
                warnings_add(warnings, "--symbols: %s for %.200s (%s %s): %s.", what,
                             path_basename(catalog_text(names->catalog, build->file_name)),
                             identity_id_noun(&build->identity), build->identity.id, why);
}

static int name_build(LateNames *names, Build *build, Warnings *warnings) {
        _cleanup_(search_freep) Search *search = NULL;
        LateLines lines = { .catalog = names->catalog, .places = &names->places, .warnings = warnings };
        NamedAddresses addresses = { 0 };

        if (build->frames == 0)
                return 0;
        if (search_new(&build->identity, SEARCH_NAMES, &search) < 0 ||
            places_look(&names->places, search, warnings) < 0)
                return -ENOMEM;
        const char *shortfall = search_finish(search);

        int named = name_locations(names->catalog, build, search, &addresses);
        int r = named < 0 ? named : late_lines_add(&lines, search, &addresses);
        ARRAY_DEINIT(&addresses);
        if (r < 0)
                return r;

        names->has_helped |= named > 0 || lines.count > 0;
        if (shortfall && lacks_names(names->catalog, build))
                warn(names, build, named > 0 ? "not all names" : "no names", shortfall, warnings);
        else if (*lines.shortfall)
                warn(names, build, lines.count > 0 ? "not all lines" : "no lines", lines.shortfall, warnings);
        return 0;
}

static int name_all(LateNamer *namer, Catalog *catalog, Warnings *warnings) {
        LateNames *names = (LateNames *) namer;

        names->catalog = catalog;
        ID_MAP_FOREACH(entry, &names->stacks) {
                Stack stack = catalog_stack(catalog, (uint32_t) entry->key);
                FOREACH_ARRAY(location, stack.locations, stack.depth)
                        if (add_frame(names, *location) < 0)
                                return -ENOMEM;
        }

        ARRAY_SORT(&names->builds, compare_builds);
        FOREACH_ARRAY(build, names->builds.items, MIN(names->builds.count, (size_t) MAX_BUILDS))
                if (name_build(names, build, warnings) < 0)
                        return -ENOMEM;

        if (names->builds.count == 0 && names->has_unnamed)
                warnings_add(warnings,
                             "--symbols: nothing was looked for, as the input gives no build id for "
                             "the frames that lack a name.");
        else if (names->builds.count > 0 && !names->has_unnamed && !names->has_helped && names->failures == 0)
                warnings_add(warnings,
                             "--symbols: nothing was added: all frames have names, and no file with "
                             "further lines was found. Give the files of a build with -g.");
        if (names->failures > MAX_BUILDS_WARNED_OF)
                warnings_add(warnings, "--symbols: names are missing for %zu more files.",
                             names->failures - MAX_BUILDS_WARNED_OF);
        if (names->builds.count > MAX_BUILDS)
                warnings_add(warnings,
                             "--symbols: only %d of %zu files were looked for. Select fewer processes.",
                             MAX_BUILDS, names->builds.count);
        return 0;
}

static int open_build(const BuildFinder *finder, const char *build_id, const char *path) {
        const LateNames *names = finder->userdata;
        Identity identity = { .kind = IDENTITY_ELF };

        identity_set_name(&identity, path);
        return identity_set_id(&identity, build_id)
                       ? places_open(&names->places, &identity, SEARCH_CODE, finder->warnings)
                       : -ENOENT;
}

void late_names_free(LateNamer *namer) {
        LateNames *names = (LateNames *) namer;
        if (!names)
                return;

        ARRAY_FOREACH(place, &names->places)
                (*place)->free(*place);
        ARRAY_DEINIT(&names->places);
        ARRAY_FOREACH(build, &names->builds)
                ARRAY_DEINIT(&build->lacking);
        ARRAY_DEINIT(&names->builds);
        interner_deinit(&names->build_keys);
        id_map_deinit(&names->stacks);
        id_map_deinit(&names->build_by_mapping);
        id_map_deinit(&names->locations);
        free(names);
}

static int add_place(LateNames *names, const char *text, int64_t patience_ns, Error *error) {
        Place *place;
        if (ARRAY_RESERVE(&names->places, names->places.count + 1) < 0)
                return -ENOMEM;

        int r = strstr(text, "://") ? server_open(text, patience_ns, error, &place)
                                    : folder_open(text, error, &place);
        if (r < 0)
                return r == -EINVAL ? ERROR_USAGE : r;
        names->places.items[names->places.count++] = place;
        return 0;
}

int late_names_new(const Invocation *invocation, Error *error, LateNamer **ret) {
        const cJSON *places = json_member(invocation->symbol_parameters, "places"), *place;
        const char *timeout = json_member_text(invocation->symbol_parameters, "timeout");
        int64_t patience_ns = DEFAULT_PATIENCE_NS;

        if (timeout && (parse_span(timeout, &patience_ns) < 0 || patience_ns == 0))
                return error_set(
                        error, ERROR_USAGE,
                        "--symbols-timeout: \"%s\" is not a length of time. Write one like 30s or 10min.",
                        timeout);
        if (!places) {
                *ret = NULL;
                return 0;
        }

        LateNames *names = malloc(sizeof *names);
        if (!names)
                return -ENOMEM;
        *names = (LateNames){
                .namer = { .note_stack = note_stack, .name = name_all, .open_build = open_build }
        };
        _cleanup_(late_names_freep) LateNamer *namer = &names->namer;

        cJSON_ArrayForEach(place, places) {
                int r = add_place(names, place->valuestring, patience_ns, error);
                if (r < 0)
                        return r;
        }
        *ret = TAKE_PTR(namer);
        return 0;
}
