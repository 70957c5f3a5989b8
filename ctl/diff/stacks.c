#include "ctl/diff/stacks.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "common/base/io.h"
#include "common/base/text.h"
#include "convert/write/formats/pprof-encoder.h"
#include "convert/write/formats/stack-table.h"
#include "ctl/diff/changes.h"

typedef ARRAY(uint32_t) NameIds;

typedef struct TableReader {
        Buffer content, key;
        Cursor rest;
        NameIds by_index, stack;
} TableReader;

static void table_reader_deinit(TableReader *table) {
        buffer_deinit(&table->content);
        buffer_deinit(&table->key);
        ARRAY_DEINIT(&table->by_index);
        ARRAY_DEINIT(&table->stack);
}

void stack_diff_deinit(StackDiff *diff) {
        interner_deinit(&diff->names);
        interner_deinit(&diff->keys);
        interner_deinit(&diff->stacks);
        ARRAY_DEINIT(&diff->values);
}

int stack_table_ask_for(const Invocation *invocation) {
        cJSON *parameters = invocation->job_parameters;
        const char *by = json_member_text(invocation->own_parameters, "by") ?: grouping_names[BY_PROGRAM];

        if (!json_add_bool(parameters, STACK_TABLE_PARAMETER, true) ||
            !json_add_integer(parameters, "output", 0) || !json_add_text(parameters, "by", by))
                return -ENOMEM;
        int fd = memfd_create("stacks", MFD_CLOEXEC);
        return fd < 0 ? negative_errno() : fd;
}

static int read_names(StackDiff *diff, TableReader *table) {
        for (uint64_t left = cursor_uleb(&table->rest); left > 0 && !table->rest.failed; left--) {
                Bytes name = cursor_bytes(&table->rest, cursor_uleb(&table->rest));
                uint32_t id;
                if (table->rest.failed)
                        break;

                if (diff->is_one_profile) {
                        buffer_clear(&table->key);
                        buffer_append(&table->key, name.data, name.size);
                } else
                        diff_make_key(name, &table->key);
                int r = buffer_text(&table->key)
                                ? interner_put(&diff->keys, table->key.data, table->key.size, &id)
                                : -ENOMEM;
                if (r < 0 || (r > 0 && interner_put(&diff->names, name.data, name.size, &id) < 0) ||
                    ARRAY_APPEND(&table->by_index, id) < 0)
                        return -ENOMEM;
        }
        return table->rest.failed ? -EBADMSG : 0;
}

static int read_stack(StackDiff *diff, TableReader *table, bool is_base) {
        uint64_t value = cursor_uleb(&table->rest), samples = cursor_uleb(&table->rest),
                 grain = cursor_uleb(&table->rest), has_group = cursor_uleb(&table->rest),
                 depth = cursor_uleb(&table->rest);
        if (depth == 0)
                return -EBADMSG;

        for (table->stack.count = 0; depth > 0; depth--) {
                uint64_t index = cursor_uleb(&table->rest);
                if (table->rest.failed || index >= table->by_index.count)
                        return -EBADMSG;
                if (ARRAY_APPEND(&table->stack, table->by_index.items[index]) < 0)
                        return -ENOMEM;
        }

        uint32_t id;
        int r = interner_put(&diff->stacks, table->stack.items, table->stack.count * sizeof(uint32_t), &id);
        if (r < 0 || (r > 0 && ARRAY_APPEND(&diff->values, (StackPair){ .has_group = has_group }) < 0))
                return -ENOMEM;
        weight_add(
                is_base ? &diff->values.items[id].base : &diff->values.items[id].current,
                (Weight){ .samples = samples, .value = value, .squares = (double) value * (double) grain });
        return 0;
}

int stack_diff_read(StackDiff *diff, int fd, bool is_base) {
        _cleanup_(table_reader_deinit) TableReader table = { 0 };
        int r = lseek(fd, 0, SEEK_SET) < 0 ? negative_errno() : read_all(fd, SIZE_MAX / 2, &table.content);
        if (r < 0)
                return r;

        table.rest = cursor_make(table.content.data, table.content.size, 0);
        r = read_names(diff, &table);
        while (r == 0 && cursor_remaining(&table.rest) > 0)
                r = read_stack(diff, &table, is_base);
        return r;
}

void stack_diff_scale_base(StackDiff *diff, double scale) {
        /* What is rounded off goes to the next, or a base of many light stacks would shrink to nothing. */
        double carried = 0.5;

        ARRAY_FOREACH(pair, &diff->values) {
                double scaled = MIN((double) pair->base.value * scale + carried, (double) (INT64_MAX / 2));
                pair->base.value = (uint64_t) scaled;
                carried = scaled - (double) pair->base.value;
        }
}

static NamedStack stack_of(const StackDiff *diff, uint32_t id) {
        Bytes key = interner_get(&diff->stacks, id);
        return (NamedStack){ .names = &diff->names,
                             .ids = (const void *) key.data,
                             .depth = key.size / sizeof(uint32_t) };
}

int stack_diff_draw(const StackDiff *diff, Picture *picture) {
        NamedStack last = { 0 };
        uint32_t box = ROOT_BOX;

        for (uint32_t id = 0; id < diff->values.count; id++) {
                const StackPair *pair = &diff->values.items[id];
                NamedStack stack = stack_of(diff, id);
                size_t shared = 0;

                /* A table has like stacks together, so most of the way is known. */
                while (shared < MIN(stack.depth, last.depth) && stack.ids[shared] == last.ids[shared])
                        shared++;
                for (size_t depth = last.depth; depth > shared; depth--)
                        box = picture->boxes.items[box].parent;
                for (size_t i = shared; i < stack.depth; i++) {
                        if (picture_descend(picture, interner_get(&diff->names, stack.ids[i]), &box) < 0)
                                return -ENOMEM;
                        picture->boxes.items[box].is_group |= i == 0 && pair->has_group;
                }
                picture_weigh(picture, box, pair->current, pair->base);
                last = stack;
        }
        return picture_sum_up(picture);
}

int stack_diff_write_folded(const StackDiff *diff, Output *output, Error *error) {
        for (uint32_t id = 0; id < diff->values.count; id++) {
                const StackPair *pair = &diff->values.items[id];
                NamedStack stack = stack_of(diff, id);

                for (size_t i = 0; i < stack.depth; i++) {
                        text_append_folded(&output->pending, interner_get(stack.names, stack.ids[i]));
                        buffer_append_u8(&output->pending, i + 1 < stack.depth ? ';' : ' ');
                }
                buffer_printf(&output->pending, "%" PRIu64 " %" PRIu64 "\n", pair->base.value,
                              pair->current.value);
                int r = output_drain(output, error);
                if (r < 0)
                        return r;
        }
        return 0;
}

int stack_diff_write_pprof(const StackDiff *diff, ValueType type, Output *output, Error *error) {
        _cleanup_(pprof_encoder_deinit) PprofEncoder encoder;

        int r = pprof_encoder_init_diff(&encoder, type, output);
        for (uint32_t id = 0; id < diff->values.count && r >= 0; id++) {
                const StackPair *pair = &diff->values.items[id];
                r = pprof_encoder_add_diff(&encoder, stack_of(diff, id), pair->base.value,
                                           pair->current.value, error);
        }
        return r < 0 ? r : gzip_output_finish(&encoder.gzip, error);
}
