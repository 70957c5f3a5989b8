#include "convert/write/reports/rows.h"

#include "convert/write/base/no-match.h"

void rows_deinit(Rows *rows) {
        interner_deinit(&rows->keys);
        ARRAY_DEINIT(&rows->list);
}

void row_count(Row *row, const TallyRow *stack, bool is_leaf) {
        if (row->counted != stack)
                weight_add(&row->inclusive, stack->weight);
        row->counted = stack;
        if (is_leaf)
                weight_add(&row->exclusive, stack->weight);
}

Row *rows_count(Rows *rows, const Profile *profile, RowKey key, const TallyRow *stack, bool is_leaf) {
        const Row fresh = { .key = key,
                            .location = NO_LOCATION,
                            .name = interner_get_text(&profile->frames->names, key.frame) };
        uint32_t id;

        int r = interner_put(&rows->keys, &key, sizeof key, &id);
        if (r < 0 || (r > 0 && ARRAY_APPEND(&rows->list, fresh) < 0))
                return NULL;
        row_count(&rows->list.items[id], stack, is_leaf);
        return &rows->list.items[id];
}

int row_compare_inclusive(const void *a, const void *b) {
        const Row *x = a, *y = b;
        if (x->inclusive.value != y->inclusive.value)
                return CMP(y->inclusive.value, x->inclusive.value);
        if (x->exclusive.value != y->exclusive.value)
                return CMP(y->exclusive.value, x->exclusive.value);

        int order = CMP(y->exclusive.samples, x->exclusive.samples) ?: strcmp(x->name, y->name);
        return order ?: CMP(x->key.line, y->key.line) ?: CMP(x->key.within, y->key.within);
}

int row_compare_exclusive(const void *a, const void *b) {
        const Row *x = a, *y = b;
        return CMP(y->exclusive.value, x->exclusive.value) ?: row_compare_inclusive(a, b);
}

void profile_warn_of_max_rows(const Profile *profile, size_t count) {
        warnings_add(profile->writer->warnings,
                     "only the biggest %d of %zu rows are listed. Select less, as with --focus.", MAX_ROWS,
                     count);
}

size_t profile_limit(const Profile *profile, size_t count) {
        size_t wanted = MIN(count, profile->writer->options.limit ?: SIZE_MAX);

        if (wanted > MAX_ROWS)
                profile_warn_of_max_rows(profile, count);
        return MIN(wanted, (size_t) MAX_ROWS);
}

cJSON *row_to_json(const Row *row, cJSON *array) {
        cJSON *object = cJSON_CreateObject();
        bool built = json_add(array, NULL, object) && json_add_text(object, "name", row->name) &&
                     json_add_integer(object, "exclusive", (int64_t) row->exclusive.value) &&
                     json_add_integer(object, "inclusive", (int64_t) row->inclusive.value) &&
                     json_add_integer(object, "exclusiveSamples", (int64_t) row->exclusive.samples) &&
                     json_add_integer(object, "inclusiveSamples", (int64_t) row->inclusive.samples);
        return built ? object : NULL;
}

int profile_match(const Profile *profile, const char *flag, const char *glob, Error *error,
                  bool **ret_matches) {
        size_t count = interner_count(&profile->frames->names);
        _cleanup_free_ bool *matches = calloc(count + 1, sizeof *matches);
        int found = 0;
        if (!matches)
                return -ENOMEM;

        for (uint32_t frame = 0; frame < count; frame++) {
                matches[frame] =
                        profile->functions[frame].counted && frames_match(profile->frames, frame, glob);
                found += matches[frame];
        }
        if (found == 0)
                return no_match_explain(profile->frames, flag, glob, error);
        *ret_matches = TAKE_PTR(matches);
        return found;
}
