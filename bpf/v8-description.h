/* Identifies and describes the functions of V8. */
#pragma once

#include "v8-objects.h"

#define V8_MAX_NAME_LENGTH 2048
#define V8_MAX_NAME_PARTS 16
#define V8_MAX_OUTER_SCOPES 8
#define V8_MAX_MENTIONS 256
/* In bytes. A larger table would keep its function from being named at the tick. */
#define V8_MAX_BYTECODE_POSITIONS 16384
/* With more, a scope has one table in place of their names. */
#define V8_MAX_LISTED_LOCALS 74

enum {
        V8_SCOPE_KIND_MASK = 15,
        V8_SCOPE_SAVES_CLASS = 1 << 10,
        V8_SCOPE_HAS_NAME = 3 << 12,
        V8_SCOPE_HAS_INFERRED_NAME = 1 << 14,
        V8_SCOPE_HAS_OUTER = 1 << 22,
};

/* Into blocks[0]. Returns whether it could. */
INLINED int v8_read_shared(struct walk *walk, __u64 shared) {
        return read_block(walk, 0, shared, v8_layout(walk)->shared_literal_id + sizeof(__u32));
}

/* The same wherever the script is moved; 0 for one with no name. Leaves its text in the cursor. */
INLINED __u64 v8_script_key(struct walk *walk, __u64 script) {
        const struct v8_cursor *cursor = &walk->cursor.v8;
        if (!v8_find_text(walk, peek_word(walk, script + V8_SCRIPT_NAME)) || cursor->text_length == 0)
                return 0;

        __u64 key = mix_memory(walk, v8_peek_u32(walk, script + V8_SCRIPT_ID), cursor->text,
                               cursor->text_length << cursor->text_is_wide);
        return v8_find_text(walk, peek_word(walk, script + V8_SCRIPT_SOURCE))
                       ? mix(key, cursor->text_length) | 1
                       : 0;
}

/* Returns the function that the frame stands for, or 0. */
INLINED __u64 v8_find_function(struct walk *walk) {
        const struct v8_code *code = &walk->cursor.v8.code;
        __u64 index = (__u8) (walk->frame.flags >> V8_FRAME_INDEX_SHIFT);

        if (!(walk->frame.flags & V8_FRAME_IS_OPTIMIZED))
                return walk->frame.code;
        if (!v8_read_code(walk, walk->frame.owner))
                return 0;
        if (!(walk->frame.flags & V8_FRAME_IS_INLINED))
                return v8_shared_of_code(walk);
        if (index >= code->inlined_count)
                return 0;
        return v8_object(walk, peek_word(walk, code->literals + V8_ARRAY_DATA + index * sizeof(__u64)),
                         v8_layout(walk)->shared_type);
}

/* An isolate gives no number to two scripts, nor to two compilations. The addresses tell isolates apart; when
 * the collector changes them, the function is only described again. */
VERIFIED_ONCE __u64 v8_identify(struct walk *walk) {
        if (!walk)
                return 0;

        const struct v8_layout *at = v8_layout(walk);
        const struct interpreter_frame *frame = &walk->frame;
        if (frame->flags & V8_FRAME_IS_WASM)
                return V8_FRAME_IS_WASM;
        if ((frame->flags & (V8_FRAME_IS_OPTIMIZED | V8_FRAME_IS_SOURCE)) == V8_FRAME_IS_OPTIMIZED) {
                if (!v8_read_code(walk, frame->owner) || walk->cursor.v8.code.function != frame->code)
                        return 0;

                __u64 identity = mix(mix(mix(0, frame->code), frame->owner), walk->cursor.v8.code.id);
                identity = mix(identity, frame->flags & V8_FRAME_USES_EXITS) | 1;
                return frame->flags & V8_FRAME_IS_INLINED
                               ? v8_inlined_identity(identity, (__u8) (frame->flags >> V8_FRAME_INDEX_SHIFT))
                               : identity;
        }
        if (!v8_read_shared(walk, v8_find_function(walk)))
                return 0;

        __u64 script = v8_find_script(walk, block_u64(walk, 0, at->shared_script));
        if (frame->flags & V8_FRAME_IS_SOURCE)
                return script != 0 ? v8_script_key(walk, script) : 0;

        __u64 name = v8_untag(block_u64(walk, 0, at->shared_name));
        __u64 identity = mix(mix(mix(0, frame->code), script != 0 ? 0 : name),
                             block_u32(walk, 0, at->shared_literal_id));
        if (frame->flags & V8_FRAME_IS_INTERPRETED)
                identity = mix(identity, peek_word(walk, frame->owner + at->bytecode_positions));
        if (script != 0 || name != 0)
                identity = mix(identity, v8_peek_u32(walk, script != 0 ? script + V8_SCRIPT_ID
                                                                       : name + V8_STRING_HASH));
        return identity | 1;
}

/* With the text in the cursor. */
INLINED void v8_describe_text(struct walk *walk, int piece, __u64 max_length) {
        const struct v8_cursor *cursor = &walk->cursor.v8;
        __u64 length = cursor->text_length < max_length ? cursor->text_length : max_length;

        describe_piece(walk, piece, cursor->text, length << cursor->text_is_wide);
        walk->description.numbers[V8_NUMBER_WIDE_PIECES] |= cursor->text_is_wide << piece;
}

/* An inferred name may still be a list of its words and dots. Takes the first, and returns the rest or 0. */
VERIFIED_ONCE __u64 v8_take_name_part(struct walk *walk, __u64 pointer) {
        __u64 string = walk ? v8_look_at(walk, pointer) : 0, rest = 0;
        if (string == 0)
                return 0;

        const struct v8_cursor *cursor = &walk->cursor.v8;
        if (cursor->type < V8_FIRST_NON_STRING_TYPE &&
            (cursor->type & V8_STRING_SHAPE_MASK) == V8_STRING_JOINED) {
                pointer = peek_word(walk, string + V8_STRING_DATA);
                rest = peek_word(walk, string + V8_STRING_MORE);
        }
        if (!v8_find_text(walk, pointer) || cursor->text_length == 0 ||
            (cursor->text_length == 1 && peek(walk, cursor->text, 1 << cursor->text_is_wide) == '.'))
                return rest;

        for (int piece = V8_PIECE_NAME; piece < V8_PIECE_LAST_NAME; piece++)
                walk->description.pieces[piece] = walk->description.pieces[piece + 1];
        walk->description.numbers[V8_NUMBER_WIDE_PIECES] >>= 1;
        v8_describe_text(walk, V8_PIECE_LAST_NAME, V8_MAX_NAME_LENGTH);
        return rest;
}

INLINED int v8_has_name(const struct walk *walk) {
        return walk->description.pieces[V8_PIECE_LAST_NAME].size != 0;
}

/* Leaves a function's name or inferred name in the cursor's `name`, and its start in `start`. Returns the
 * scope around it, or 0. Only scopes whose variables are captured are linked. */
VERIFIED_ONCE __u64 v8_read_scope(struct walk *walk, __u64 scope) {
        if (!walk)
                return 0;

        const struct v8_layout *at = v8_layout(walk);
        struct v8_cursor *cursor = &walk->cursor.v8;
        __u64 flags = v8_peek_u32(walk, scope + at->scope_flags);
        __u64 locals = v8_peek_u32(walk, scope + V8_SCOPE_LOCAL_COUNT);
        __u64 words =
                locals + (locals > V8_MAX_LISTED_LOCALS ? 1 : locals) + !!(flags & V8_SCOPE_SAVES_CLASS);
        __u64 field = scope + at->scope_variables + words * sizeof(__u64);

        cursor->name = 0;
        if (flags & V8_SCOPE_HAS_NAME) {
                __u64 name = peek_word(walk, field);
                if (v8_find_text(walk, name) && cursor->text_length > 0)
                        cursor->name = name;
                field += 2 * sizeof(__u64);
        }
        if (flags & V8_SCOPE_HAS_INFERRED_NAME) {
                cursor->name = cursor->name ?: peek_word(walk, field);
                field += sizeof(__u64);
        }

        /* Up to two small integers lie before the outer scope. */
        __u64 next = peek_word(walk, at->scope_has_fixed_positions ? scope + V8_SCOPE_POSITIONS : field);
        cursor->start = next & 1 ? 0 : next >> 32;
        if ((flags & V8_SCOPE_KIND_MASK) != at->function_scope && !(flags & V8_SCOPE_HAS_NAME))
                cursor->start = cursor->name = 0;
        if (!at->scope_has_fixed_positions && !(next & 1))
                field += 2 * sizeof(__u64);
        return flags & V8_SCOPE_HAS_OUTER ? v8_object(walk, peek_word(walk, field), at->scope_type) : 0;
}

/* Of the function in blocks[0]. Returns its kind. */
INLINED __u64 v8_describe_name(struct walk *walk) {
        struct v8_cursor *cursor = &walk->cursor.v8;
        __u64 kind = V8_FUNCTION_NAMED;

        cursor->name = block_u64(walk, 0, v8_layout(walk)->shared_name);
        cursor->scope = v8_object(walk, cursor->name, v8_layout(walk)->scope_type);
        cursor->start = 0;
        if (cursor->scope != 0)
                cursor->scope = v8_read_scope(walk, cursor->scope);
        walk->description.numbers[V8_NUMBER_START] = cursor->start;

        for (int i = 0; i < V8_MAX_NAME_PARTS + V8_MAX_OUTER_SCOPES; i++)
                if (cursor->name != 0)
                        cursor->name = v8_take_name_part(walk, cursor->name);
                else if (v8_has_name(walk) || cursor->scope == 0)
                        break;
                else {
                        kind = V8_FUNCTION_ANONYMOUS;
                        cursor->scope = v8_read_scope(walk, cursor->scope);
                }
        if (v8_has_name(walk))
                return kind;
        return walk->description.numbers[V8_NUMBER_START] == 0 ? V8_FUNCTION_TOP_LEVEL
                                                               : V8_FUNCTION_ANONYMOUS;
}

INLINED void v8_describe_bytes(struct walk *walk, int piece, __u64 array) {
        describe_piece(walk, piece, array + V8_ARRAY_DATA, v8_peek_u32(walk, array + V8_ARRAY_LENGTH));
}

INLINED int v8_describe_source(struct walk *walk, __u64 script) {
        struct v8_cursor *cursor = &walk->cursor.v8;
        __u64 start = (__u64) (walk->frame.flags >> V8_FRAME_PART_SHIFT) * V8_SOURCE_PART_LENGTH;

        if (!v8_find_text(walk, peek_word(walk, script + V8_SCRIPT_SOURCE)) || start > cursor->text_length)
                return 0;
        cursor->text += start << cursor->text_is_wide;
        cursor->text_length -= start;
        v8_describe_text(walk, V8_PIECE_FILE, V8_SOURCE_PART_LENGTH);
        return 1;
}

/* Of the optimised code in the cursor. The next steps then mention the functions that are inlined in it. */
INLINED void v8_describe_tables(struct walk *walk) {
        struct v8_cursor *cursor = &walk->cursor.v8;
        const struct v8_code *code = &cursor->code;

        cursor->mentions_flags = walk->frame.flags & V8_FRAME_USES_EXITS;
        v8_describe_bytes(walk, V8_PIECE_POSITIONS,
                          walk->frame.flags & V8_FRAME_USES_EXITS ? code->relocations : code->positions);
        v8_describe_bytes(walk, V8_PIECE_INLININGS, code->inlinings);
        if (code->lacks_positions) {
                describe_piece(walk, V8_PIECE_CODE, code->header + v8_layout(walk)->header_bytes,
                               (__u64) code->size + code->metadata_size);
                walk->description.numbers[V8_NUMBER_CODE_SIZE] = code->size;
        }
        if (code->inlined_count <= V8_MAX_MENTIONS - cursor->mentions_made) {
                cursor->mentions_left = code->inlined_count;
                cursor->mentions_made += code->inlined_count;
        }
}

/* Bytecode from a snapshot or a code cache may have no positions. */
INLINED void v8_describe_bytecode(struct walk *walk) {
        const struct v8_layout *at = v8_layout(walk);
        __u64 table =
                v8_object(walk, peek_word(walk, walk->frame.owner + at->bytecode_positions), at->bytes_type);

        if (table != 0 && v8_peek_u32(walk, table + V8_ARRAY_LENGTH) <= V8_MAX_BYTECODE_POSITIONS)
                v8_describe_bytes(walk, V8_PIECE_POSITIONS, table);
}

/* Returns the function that the frame stands for, or 0. */
VERIFIED_ONCE __u64 v8_describe_code(struct walk *walk) {
        __u64 shared = walk ? v8_find_function(walk) : 0;

        if (shared != 0 && walk->frame.flags & V8_FRAME_IS_INTERPRETED)
                v8_describe_bytecode(walk);
        if (shared != 0 && (walk->frame.flags & (V8_FRAME_IS_OPTIMIZED | V8_FRAME_IS_INLINED |
                                                 V8_FRAME_IS_SOURCE)) == V8_FRAME_IS_OPTIMIZED)
                v8_describe_tables(walk);
        return shared;
}

VERIFIED_ONCE int v8_describe_script(struct walk *walk) {
        if (!walk)
                return 0;

        __u64 *numbers = walk->description.numbers;
        __u64 script = v8_find_script(walk, block_u64(walk, 0, v8_layout(walk)->shared_script));
        if (walk->frame.flags & V8_FRAME_IS_SOURCE)
                return script != 0 && v8_describe_source(walk, script);
        if (script == 0) {
                numbers[V8_NUMBER_KIND] = V8_FUNCTION_BUILT_IN;
                return 1;
        }
        if (v8_find_text(walk, peek_word(walk, script + V8_SCRIPT_NAME)))
                v8_describe_text(walk, V8_PIECE_FILE, V8_MAX_NAME_LENGTH);
        numbers[V8_NUMBER_FIRST_LINE] = v8_peek_u32(walk, script + V8_SCRIPT_FIRST_LINE);
        numbers[V8_NUMBER_SCRIPT] = v8_script_key(walk, script);
        if (numbers[V8_NUMBER_SCRIPT] != 0)
                numbers[V8_NUMBER_SOURCE_LENGTH] = walk->cursor.v8.text_length;
        return 1;
}

VERIFIED_ONCE int v8_describe(struct walk *walk) {
        if (!walk)
                return 0;
        if (walk->frame.flags & V8_FRAME_IS_WASM) {
                walk->description.numbers[V8_NUMBER_KIND] = V8_FUNCTION_WASM;
                return 1;
        }
        if (!v8_read_shared(walk, v8_describe_code(walk)))
                return 0;
        if (!(walk->frame.flags & V8_FRAME_IS_SOURCE))
                walk->description.numbers[V8_NUMBER_KIND] = v8_describe_name(walk);
        return v8_describe_script(walk);
}
