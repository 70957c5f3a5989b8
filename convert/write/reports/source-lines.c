#include "convert/write/reports/tables.h"
#include "convert/write/reports/wait-site.h"

/* A row's `within` is its file. */
static RowKey key_of_call(const Catalog *catalog, const Call *call) {
        RowKey key = { .frame = call->frame };

        if (call->location != NO_LOCATION) {
                Line line = catalog_lines(catalog, catalog_location(catalog, call->location)->lines)
                                    .items[call->line];
                key.within = catalog_function(catalog, line.function)->file;
                key.line = line.line;
        }
        return key;
}

static int count_stack(const Profile *profile, const TallyRow *stack, const bool *matches, WaitSites *sites,
                       Rows *rows) {
        if (profile_name_stack(profile, stack) < 0)
                return -ENOMEM;

        const Call *calls = profile->frames->stack.items;
        size_t depth = profile->frames->stack.count, leaf = depth - 1;
        if (profile->writer->options.report.of_waits && wait_site_find(sites, profile, &leaf) < 0)
                return -ENOMEM;

        for (size_t i = 0; i < depth; i++) {
                if (!matches[calls[i].frame])
                        continue;
                Row *row = rows_count(rows, profile, key_of_call(profile->writer->catalog, &calls[i]), stack,
                                      i == leaf);
                if (!row)
                        return -ENOMEM;
                row->location = calls[i].location;
        }
        return 0;
}

static const char *text_or_null(const Catalog *catalog, uint32_t text) {
        return text != CATALOG_NONE ? catalog_text(catalog, text) : NULL;
}

static bool add_line(const Catalog *catalog, const Row *row, cJSON *array) {
        const Location *location =
                row->location != NO_LOCATION ? catalog_location(catalog, row->location) : NULL;
        uint32_t binary = location && location->address != 0
                                  ? catalog_mapping(catalog, location->mapping)->file_name
                                  : CATALOG_NONE;
        cJSON *object = row_to_json(row, array);

        return object && json_add_text(object, "file", text_or_null(catalog, row->key.within)) &&
               (row->key.line != 0 ? json_add_integer(object, "line", row->key.line)
                                   : json_add_text(object, "line", NULL)) &&
               json_add_text(object, "binary", text_or_null(catalog, binary));
}

int source_lines_to_json(const Profile *profile, const char *glob, cJSON *result, Error *error) {
        _cleanup_(wait_sites_deinit) WaitSites sites = { 0 };
        _cleanup_(rows_deinit) Rows rows = { 0 };
        _cleanup_free_ bool *matches = NULL;

        int found = profile_match(profile, "lines", glob, error, &matches);
        if (found < 0)
                return found;
        ARRAY_FOREACH(stack, &profile->tally->rows)
                if (count_stack(profile, stack, matches, &sites, &rows) < 0)
                        return -ENOMEM;

        /* Of one function, the line that makes a slow call is as slow as one that does the work. */
        ARRAY_SORT(&rows.list, profile->writer->options.inclusive || found == 1 ? row_compare_inclusive
                                                                                : row_compare_exclusive);
        cJSON *object = cJSON_AddObjectToObject(result, "lines"),
              *array = cJSON_AddArrayToObject(object, "rows");
        size_t count = profile_limit(profile, rows.list.count);
        FOREACH_ARRAY(row, rows.list.items, count)
                if (!add_line(profile->writer->catalog, row, array))
                        return -ENOMEM;
        return json_add_integer(object, "count", (int64_t) rows.list.count) ? 0 : -ENOMEM;
}
