#include "common/lines/targets.h"

/* Beside this much, each address may bring in a few real names. */
#define MAX_TEXT_BYTES (16 * MIB)
#define MAX_TEXT_BYTES_PER_TARGET (2 * KIB)

static int compare_targets(const void *a, const void *b) {
        const Target *x = a, *y = b;
        return CMP(x->address, y->address);
}

int targets_init(Targets *targets, const SourceQuery *queries, size_t count) {
        uint32_t empty;

        targets->queries = queries;
        for (size_t i = 0; i < count; i++)
                if (ARRAY_APPEND(&targets->all, (Target){ .address = queries[i].address, .query = i }) < 0)
                        return -ENOMEM;
        ARRAY_SORT(&targets->all, compare_targets);
        return targets_put_text(targets, bytes_of_text(""), &empty);
}

void targets_deinit(Targets *targets) {
        ARRAY_DEINIT(&targets->all);
        ARRAY_DEINIT(&targets->frames);
        interner_deinit(&targets->texts);
}

int targets_put_text(Targets *targets, Bytes text, uint32_t *ret_id) {
        if (targets->texts.bytes.size > MAX_TEXT_BYTES + MAX_TEXT_BYTES_PER_TARGET * targets->all.count)
                return -EFBIG;
        if (text.size == 0)
                text = bytes_of_text("");
        return interner_put(&targets->texts, text.data, text.size, ret_id) < 0 ? -ENOMEM : 0;
}

int targets_set_chain(Targets *targets, Target *target, const ChainFrame *frames, size_t count) {
        size_t kept = 1;
        while (kept < MIN(count, (size_t) SOURCE_MAX_FRAMES) && frames[count - 1 - kept].function != 0)
                kept++;
        if (kept == 1 && frames[count - 1].line == 0)
                return 0;

        if (ARRAY_RESERVE(&targets->frames, targets->frames.count + kept) < 0)
                return -ENOMEM;
        memcpy(targets->frames.items + targets->frames.count, frames + count - kept, kept * sizeof *frames);
        target->first_frame = targets->frames.count;
        target->frame_count = kept;
        targets->frames.count += kept;
        return 0;
}

int targets_deliver(const Targets *targets, SourceChainHandler handler, void *userdata) {
        SourceFrame chain[SOURCE_MAX_FRAMES];

        ARRAY_FOREACH(target, &targets->all) {
                if (target->frame_count == 0)
                        continue;

                for (size_t i = 0; i < target->frame_count; i++) {
                        const ChainFrame *frame = &targets->frames.items[target->first_frame + i];
                        chain[i] = (SourceFrame){ .function =
                                                          interner_get_text(&targets->texts, frame->function),
                                                  .file = interner_get_text(&targets->texts, frame->file),
                                                  .line = frame->line };
                }
                chain[target->frame_count - 1].function = NULL;
                int r = handler(userdata, target->query, chain, target->frame_count);
                if (r < 0)
                        return r;
        }
        return 0;
}
