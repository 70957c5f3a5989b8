#include "convert/select/focus.h"

#include "convert/write/base/no-match.h"

enum {
        MARK_JUDGED = 1 << 0,
        MARK_FOCUSED = 1 << 1,
        MARK_IGNORED = 1 << 2,
};

void focus_deinit(Focus *focus) {
        frames_deinit(&focus->frames);
        ARRAY_DEINIT(&focus->frame_marks);
        ARRAY_DEINIT(&focus->stack_marks);
}

static bool any_matches(const PatternList *globs, const Frames *frames, uint32_t frame) {
        ARRAY_FOREACH(glob, globs)
                if (frames_match(frames, frame, *glob))
                        return true;
        return false;
}

static int mark_stack(Focus *focus, uint32_t stack, uint8_t *marks) {
        const Selection *selection = focus->selection;
        Frames *frames = &focus->frames;

        if (frames_name_stack(frames, focus->catalog, stack) < 0)
                return -ENOMEM;
        for (uint32_t frame = (uint32_t) focus->frame_marks.count; frame < interner_count(&frames->names);
             frame++) {
                uint8_t own = (any_matches(&selection->focus, frames, frame) ? MARK_FOCUSED : 0) |
                              (any_matches(&selection->ignore, frames, frame) ? MARK_IGNORED : 0);
                if (ARRAY_APPEND(&focus->frame_marks, own) < 0)
                        return -ENOMEM;
        }
        *marks = MARK_JUDGED | (selection->focus.count == 0 ? MARK_FOCUSED : 0);
        ARRAY_FOREACH(call, &frames->stack)
                *marks |= focus->frame_marks.items[call->frame];
        return 0;
}

int focus_keeps(Focus *focus, uint32_t stack) {
        while (focus->stack_marks.count <= stack)
                if (ARRAY_APPEND(&focus->stack_marks, 0) < 0)
                        return -ENOMEM;

        uint8_t *marks = &focus->stack_marks.items[stack];
        if (*marks == 0 && mark_stack(focus, stack, marks) < 0)
                return -ENOMEM;

        bool is_kept = (*marks & (MARK_FOCUSED | MARK_IGNORED)) == MARK_FOCUSED;
        focus->has_focused |= (*marks & MARK_FOCUSED) != 0;
        focus->has_kept |= is_kept;
        return is_kept;
}

int focus_explain_none_kept(const Focus *focus, Error *error) {
        const PatternList *globs = &focus->selection->focus;

        if (globs->count > 0 && !focus->has_focused)
                return no_match_explain(&focus->frames, "focus", globs->items[0], error);
        return error_set(error, -ENOMSG,
                         "every stack%s has a frame that --ignore matches, so nothing is left. Ignore less.",
                         globs->count > 0 ? " that --focus keeps" : "");
}

static void warn_of_globs(const Frames *frames, const char *flag, const PatternList *globs,
                          Warnings *warnings) {
        ARRAY_FOREACH(glob, globs) {
                uint32_t frame = 0;
                Error error = { 0 };

                while (frame < interner_count(&frames->names) && !frames_match(frames, frame, *glob))
                        frame++;
                if (frame == interner_count(&frames->names))
                        warnings_add(warnings, "%s",
                                     error_text(&error, no_match_explain(frames, flag, *glob, &error)));
        }
}

void focus_warn_of_unmatched(const Focus *focus, Warnings *warnings) {
        warn_of_globs(&focus->frames, "focus", &focus->selection->focus, warnings);
        warn_of_globs(&focus->frames, "ignore", &focus->selection->ignore, warnings);
}
