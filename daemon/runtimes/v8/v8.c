/* V8 in Node.js. */
#include "daemon/runtimes/v8/v8.h"

#include "common/base/hash.h"
#include "daemon/runtimes/table.h"

#define RECENT_ANSWERS 1024
#define GLUE UINT64_MAX

typedef struct Recent {
        uint64_t key, answer;
} Recent;

typedef struct V8Process {
        InterpretedProcess interpreted;
        V8Lines lines;
        /* Samples pass the same calls again and again. A table of positions has to be read from its start,
         * and a search among a large script's lines misses the CPU's caches. */
        Recent recent_positions[RECENT_ANSWERS], recent_lines[RECENT_ANSWERS];
} V8Process;

static bool suggests(const char *file_name) {
        return startswith(file_name, "node") || startswith(file_name, "libnode");
}

static uint64_t find_position(V8Process *process, const InterpretedFunction *function, uint32_t offset) {
        uint64_t key = hash_u64(offset, function->id);
        Recent *recent = &process->recent_positions[key % RECENT_ANSWERS];

        if (recent->key != key)
                *recent = (Recent){ key, v8_find_position(&process->interpreted.entry.layout.v8,
                                                          function->description.pieces[V8_PIECE_POSITIONS],
                                                          offset) };
        return recent->answer;
}

/* Of a frame whose offset is its position. Gives GLUE for a function that is not shown. */
static uint64_t find_line(V8Process *process, const struct interpreter_frame *frame, int64_t time_ns) {
        uint64_t key = hash_u64(frame->offset, frame->identity);
        Recent *recent = &process->recent_lines[key % RECENT_ANSWERS];
        if (recent->key == key)
                return recent->answer;

        const InterpretedFunction *function = interpreted_function_of(&process->interpreted, frame, time_ns);
        if (!function)
                return 0;
        if (v8_is_glue(&function->description))
                return GLUE;

        uint32_t line = v8_lines_find(&process->lines, &process->interpreted, frame, &function->description,
                                      (int32_t) frame->offset);
        if (line != 0 && frame->identity != 0)
                *recent = (Recent){ key, line };
        return line;
}

static void condense(const InterpreterFacts *facts, const struct interpreter_frame *frame,
                     Description *description, Buffer *room) {
        if (!(frame->flags & V8_FRAME_USES_EXITS) || frame->flags & V8_FRAME_IS_INLINED)
                return;
        v8_make_landmarks(&facts->layout.v8, description, room);
        description->pieces[V8_PIECE_POSITIONS] = (Bytes){ room->data, room->failed ? 0 : room->size };
        description->pieces[V8_PIECE_CODE] = (Bytes){ 0 };
}

/* Returns how many, or 0 if a caller may be missing. The innermost frame need not be
 * at a call, and then gets only what is sure. */
static size_t find_places(V8Process *process, const struct interpreter_frame *frame, bool is_innermost,
                          int64_t time_ns, V8Place places[V8_MAX_INLINING_DEPTH]) {
        const InterpretedFunction *function = interpreted_function_of(&process->interpreted, frame, time_ns);
        if (!function || function->id == 0)
                return 0;

        const Bytes *pieces = function->description.pieces, inlinings = pieces[V8_PIECE_INLININGS];
        uint64_t position;
        if (frame->flags & V8_FRAME_IS_INTERPRETED)
                position = find_position(process, function, frame->offset + 1);
        else if (!(frame->flags & V8_FRAME_USES_EXITS))
                position = find_position(process, function, frame->offset);
        else if (!v8_find_landmark(pieces[V8_PIECE_POSITIONS], inlinings, frame->offset, &position) &&
                 !is_innermost && inlinings.size > 0)
                return 0;
        return v8_unfold_position(inlinings, position, places);
}

/* Returns whether they had room. Each one's offset is then its position. */
static bool append_inlined(V8Process *process, struct interpreter_frame frame, bool is_innermost,
                           int64_t time_ns, FrameList *frames) {
        V8Place places[V8_MAX_INLINING_DEPTH];
        size_t count = 0;

        if (frame.flags & (V8_FRAME_IS_OPTIMIZED | V8_FRAME_IS_INTERPRETED))
                count = find_places(process, &frame, is_innermost, time_ns, places);
        if (frame.flags & V8_FRAME_IS_OPTIMIZED && count == 0)
                frame.flags |= V8_FRAME_LACKS_CODE;
        if (count == 0)
                places[count++] = (V8Place){ -1, -1 };

        FOREACH_ARRAY(place, places, count) {
                if (frames->count == ELEMENTSOF(frames->items))
                        return false;

                struct interpreter_frame *added = &frames->items[frames->count++];
                *added = frame;
                added->offset = (uint32_t) place->position;
                if (place->function >= 0) {
                        added->flags |= V8_FRAME_IS_INLINED | (uint32_t) place->function
                                                                      << V8_FRAME_INDEX_SHIFT;
                        added->identity = v8_inlined_identity(frame.identity, (uint64_t) place->function);
                }
        }
        return true;
}

/* Each frame's offset is then its line. */
static bool expand(InterpretedProcess *interpreted, FrameList *frames, int64_t time_ns) {
        V8Process *process = (V8Process *) interpreted;
        FrameList captured;
        bool has_room = true, is_innermost = true;

        captured.count = 0;
        FOREACH_ARRAY(frame, frames->items, frames->count)
                if (!(frame->flags & V8_FRAME_IS_INLINED))
                        captured.items[captured.count++] = *frame;
        interpreted_frames_learn_missing(interpreted, &captured, time_ns);

        frames->count = 0;
        FOREACH_ARRAY(frame, captured.items, captured.count) {
                has_room = has_room && append_inlined(process, *frame, is_innermost, time_ns, frames);
                is_innermost = is_innermost && frame->flags & FRAME_IS_HIDDEN;
        }
        interpreted_frames_learn_missing(interpreted, frames, time_ns);

        FOREACH_ARRAY(frame, frames->items, frames->count) {
                uint64_t line = frame->flags & FRAME_IS_HIDDEN ? GLUE : find_line(process, frame, time_ns);
                frame->flags |= line == GLUE ? FRAME_IS_HIDDEN : 0;
                frame->offset = (uint32_t) line;
        }
        return has_room;
}

static uint32_t line(const Description *description, uint32_t offset) {
        return offset;
}

static bool find_rule(const InterpreterFacts *facts, const RuleQuery *query, FrameRule *ret) {
        v8_frame_rule(ret);
        return query->fp >= query->sp;
}

static const Interpreter v8 = {
        .kind = INTERPRETER_V8,
        .binary = { .detect = v8_binary_detect, .add_rules = v8_binary_add_rules, .maps_code_again = true },
        .name = v8_name,
        .line = line,
        .weave = v8_weave,
        .find_rule = find_rule,
        .condense = condense,
        .expand = expand,
};

/* Node.js holds back what it writes to a jitdump, so that may name code which is gone. */
static void open_process(RuntimeSource *source, const Clue *clue) {
        interpreted_process_open(source, clue);
        source->distrusted = &jitdump_runtime;
        source->names_all_code = ((InterpretedProcess *) source)->advice.size == 0;
        if (source->names_all_code)
                source->advice = "V8's frames could not be read at that moment";
}

static void deinit_process(RuntimeSource *source) {
        v8_lines_deinit(&((V8Process *) source)->lines, source->host);
        interpreted_process_deinit(source);
}

const Runtime v8_runtime = {
        .name = "V8",
        .suggests = suggests,
        .binary = &v8.binary,
        .interpreter = &v8,
        .appearance = &node_appearance,
        .size_bytes = sizeof(V8Process),
        .open = open_process,
        .detach = interpreted_process_detach,
        .deinit = deinit_process,
        .sampled = interpreted_process_sampled,
        .observe = interpreted_process_observe,
        .find_rule = interpreted_process_find_rule,
        .supply_frames = interpreted_process_supply_frames,
        .locate = interpreted_process_locate,
};
