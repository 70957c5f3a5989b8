/* Reads V8's heap. A pointer into it has its lowest bit set, and the second too if it is weak. */
#pragma once

#include "walker.h"

#define V8_FIRST_NON_STRING_TYPE 128
#define V8_STRING_IS_LATIN1 8
#define V8_STRING_IS_UNCACHED 16
#define V8_MAX_STRING_LINKS 4
/* No pointer is as large, unlike most instructions. */
#define V8_POINTER_BITS 47
#define V8_TYPE_BITS 16
#define V8_CODE_KIND_MASK 15
#define V8_MAX_CODE_BYTES (512 * 1024UL)
#define V8_MAX_CODE_RANGE (1UL << 30)
#define V8_BLOCKS_AT_ONCE 8

enum {
        V8_STRING_SEQUENTIAL = 0,
        V8_STRING_JOINED = 1,
        V8_STRING_EXTERNAL = 2,
        V8_STRING_SLICED = 3,
        V8_STRING_SHAPE_MASK = 7,
};

INLINED const struct v8_layout *v8_layout(const struct walk *walk) {
        return &walk->interpreter.layout.v8;
}

INLINED int v8_is_builtin(const struct walk *walk, __u64 address) {
        return address - walk->cursor.v8.builtins < v8_layout(walk)->builtins_bytes;
}

INLINED __u64 v8_untag(__u64 pointer) {
        return pointer & ~3ULL;
}

INLINED __u64 v8_peek_u32(struct walk *walk, __u64 address) {
        return peek(walk, address, sizeof(__u32));
}

/* Returns the object's address, and leaves its type in the cursor; 0 for a small integer. While the collector
 * moves an object, the old copy stays as it was, but for its first word, which is then the new address. */
VERIFIED_ONCE __u64 v8_look_at(struct walk *walk, __u64 pointer) {
        __u64 object = v8_untag(pointer), map = 0;
        __u16 type = 0;

        if (!walk || !(pointer & 1) || !read_counted(walk, &map, sizeof map, sizeof map, object))
                return 0;
        if (!(map & 1)) {
                object = map;
                read_counted(walk, &map, sizeof map, sizeof map, object);
        }
        if (!(map & 1) || map >> V8_POINTER_BITS)
                return 0;

        __u64 *known = &walk->cursor.v8.known_maps[mix(0, map) % V8_KNOWN_MAPS];
        if ((*known ^ map) << V8_TYPE_BITS != 0) {
                if (!read_counted(walk, &type, sizeof type, sizeof type, map - 1 + V8_MAP_TYPE))
                        return 0;
                *known = map | (__u64) type << (64 - V8_TYPE_BITS);
        }
        walk->cursor.v8.type = *known >> (64 - V8_TYPE_BITS);
        return object;
}

/* 0 unless it is of that type. */
INLINED __u64 v8_object(struct walk *walk, __u64 pointer, __u64 type) {
        __u64 object = v8_look_at(walk, pointer);
        return walk->cursor.v8.type == type ? object : 0;
}

/* Leaves where a string's text is in the cursor. Returns whether it is a string, and all in one place.
 */
VERIFIED_ONCE int v8_find_text(struct walk *walk, __u64 pointer) {
        if (!walk)
                return 0;

        struct v8_cursor *cursor = &walk->cursor.v8;
        __u64 start = 0;
        for (int i = 0; i < V8_MAX_STRING_LINKS; i++) {
                __u64 string = v8_look_at(walk, pointer), shape = cursor->type & V8_STRING_SHAPE_MASK;
                if (string == 0 || cursor->type >= V8_FIRST_NON_STRING_TYPE)
                        return 0;

                __u64 length = v8_peek_u32(walk, string + V8_STRING_LENGTH);
                if (i == 0)
                        cursor->text_length = length;
                if (start + cursor->text_length > length)
                        return 0;
                cursor->text_is_wide = !(cursor->type & V8_STRING_IS_LATIN1);
                if (shape == V8_STRING_SEQUENTIAL || shape == V8_STRING_EXTERNAL) {
                        cursor->text = shape == V8_STRING_EXTERNAL ? peek_word(walk, string + V8_STRING_MORE)
                                                                   : string + V8_STRING_DATA;
                        cursor->text += start << cursor->text_is_wide;
                        return !(cursor->type & V8_STRING_IS_UNCACHED);
                }
                if (shape == V8_STRING_SLICED)
                        start += v8_peek_u32(walk, string + V8_STRING_MORE + V8_SMI_VALUE);
                pointer = peek_word(walk, string + V8_STRING_DATA);
        }
        return 0;
}

/* A function's script, or 0. While it is debugged, that is one step further. */
VERIFIED_ONCE __u64 v8_find_script(struct walk *walk, __u64 pointer) {
        __u64 object = walk ? v8_look_at(walk, pointer) : 0;

        if (object == 0 || walk->cursor.v8.type == v8_layout(walk)->script_type)
                return object;
        if (walk->cursor.v8.type != v8_layout(walk)->debug_info_type)
                return 0;
        return v8_object(walk, peek_word(walk, object + V8_DEBUG_INFO_SCRIPT), v8_layout(walk)->script_type);
}

INLINED int v8_is_moved_header(__u64 address, __u64 word) {
        return (word - address) % V8_CODE_ALIGNMENT == 0 &&
               word - address + V8_MAX_CODE_RANGE < 2 * V8_MAX_CODE_RANGE;
}

/* Into blocks[1]. Returns whether it is one. */
INLINED int v8_read_header(struct walk *walk, __u64 header) {
        if (!read_block(walk, 1, header, V8_CODE_ALIGNMENT))
                return 0;

        __u64 map = block_u64(walk, 1, 0);
        if (map % sizeof map != 1 && !v8_is_moved_header(header, map))
                return 0;
        if (map != walk->cursor.v8.header_map &&
            v8_object(walk, header | 1, v8_layout(walk)->header_type) == 0)
                return 0;
        walk->cursor.v8.header_map = map;
        return 1;
}

/* Into the cursor. Returns whether it could. Uses blocks[1]. This runs for most frames, and each object that
 * it reads is likely to miss the CPU's caches, so it reads no more than tells one compilation from another.
 */
VERIFIED_ONCE int v8_read_code(struct walk *walk, __u64 header) {
        if (!walk || header == 0)
                return 0;

        const struct v8_layout *at = v8_layout(walk);
        struct v8_code *code = &walk->cursor.v8.code;
        if (code->header == header)
                return 1;
        __builtin_memset(code, 0, sizeof *code);
        if (!v8_read_header(walk, header))
                return 0;
        code->relocations = v8_untag(block_u64(walk, 1, V8_HEADER_RELOCATIONS));
        if (at->header_code != 0 &&
            !read_block(walk, 1, v8_untag(block_u64(walk, 1, at->header_code)), V8_CODE_ALIGNMENT))
                return 0;
        if (at->code_deopt_data != V8_CODE_RELOCATIONS)
                code->relocations = v8_untag(block_u64(walk, 1, V8_CODE_RELOCATIONS));
        code->size = block_u32(walk, 1, at->code_size);
        code->metadata_size = block_u32(walk, 1, at->code_size + sizeof(__u32));
        code->positions = v8_untag(block_u64(walk, 1, at->code_positions));

        __u64 kind = block_u8(walk, 1, at->code_flags) & V8_CODE_KIND_MASK;
        if (kind > at->baseline_kind) {
                __u64 exits_start = at->deopt_inlinings + sizeof(__u64);
                if (!read_block(walk, 1, v8_untag(block_u64(walk, 1, at->code_deopt_data)),
                                exits_start + sizeof(__u64)) ||
                    V8_ARRAY_DATA + block_u32(walk, 1, V8_ARRAY_LENGTH) * sizeof(__u64) <= exits_start)
                        return 0;
                code->function = block_u64(walk, 1, at->deopt_shared);
                code->literals = v8_untag(block_u64(walk, 1, at->deopt_literals));
                code->inlinings = v8_untag(block_u64(walk, 1, at->deopt_inlinings));
                code->id = block_u32(walk, 1, at->deopt_id + V8_SMI_VALUE);
                code->inlined_count = block_u32(walk, 1, V8_DEOPT_INLINED_COUNT);
                code->exits_start = block_u32(walk, 1, exits_start + V8_SMI_VALUE);
                code->lacks_positions = kind == at->baseline_kind + 1U ? at->maglev_lacks_positions : 0;
                if (!(code->function & 1))
                        return 0;
        }
        code->header = header;
        return 1;
}

/* The SharedFunctionInfo of the optimised code in the cursor, or 0. */
VERIFIED_ONCE __u64 v8_shared_of_code(struct walk *walk) {
        if (!walk)
                return 0;

        __u64 pointer = walk->cursor.v8.code.function;
        if (v8_layout(walk)->deopt_shared_is_wrapped)
                pointer = peek_word(walk, v8_untag(pointer) + V8_WRAPPER_SHARED);
        return v8_object(walk, pointer, v8_layout(walk)->shared_type);
}

#define V8_HEADERS_IN_BLOCK (sizeof(union block) / V8_CODE_ALIGNMENT)

/* By the first word there. Instructions may hold pointers too, but only a map has the map that is its own. */
INLINED int v8_is_header(struct walk *walk, __u64 address, __u64 map) {
        if (v8_is_moved_header(address, map))
                map = peek_word(walk, map);
        if (map % sizeof map != 1 || map >> V8_POINTER_BITS ||
            peek(walk, map - 1 + V8_MAP_TYPE, sizeof(__u16)) != v8_layout(walk)->header_type)
                return 0;

        __u64 meta_map = peek_word(walk, map - 1);
        return peek_word(walk, meta_map - 1) == meta_map;
}

/* Looks for a header from `last` backwards, through a few blocks. They are aligned, since the page before
 * some code is a guard. Returns 0 to go on before those, and 1 to give up. */
VERIFIED_ONCE __u64 v8_search_blocks(struct walk *walk, __u64 last) {
        if (!walk || walk->progress.effort >= MAX_WALK_EFFORT)
                return 1;

        for (__u64 i = 0; i < V8_BLOCKS_AT_ONCE * V8_HEADERS_IN_BLOCK; i++, last -= V8_CODE_ALIGNMENT) {
                __u64 offset = last % sizeof(union block);
                if ((i == 0 || offset >= sizeof(union block) - V8_CODE_ALIGNMENT) &&
                    !read_block(walk, 1, last - offset, sizeof(union block)))
                        return 1;
                if (v8_is_header(walk, last, block_u64(walk, 1, offset)))
                        return last;
        }
        return 0;
}

INLINED int v8_code_holds(struct walk *walk, __u64 header, __u64 address) {
        return v8_read_code(walk, header) &&
               address - header - v8_layout(walk)->header_bytes < walk->cursor.v8.code.size;
}

/* Reads the generated code that holds an address into the cursor, and returns whether there is any. A
 * function does not lead to the code that its frame runs, which may have been entered in a loop, or replaced.
 * So this searches backwards for the header. */
VERIFIED_ONCE int v8_find_code(struct walk *walk, __u64 address) {
        if (!walk || !is_user_address(address) || v8_is_builtin(walk, address))
                return 0;

        __u64 line = address / V8_CODE_ALIGNMENT, header = 0;
        __u64 nearest = line * V8_CODE_ALIGNMENT - v8_layout(walk)->header_bytes;
        __u64 hash = mix(0, line);
        struct v8_header_hint *hint = &walk->v8_hints.headers[hash % V8_HEADER_HINTS];
        if (hint->hash == (__u16) (hash / V8_HEADER_HINTS) &&
            v8_code_holds(walk, nearest - (__u64) hint->distance * V8_CODE_ALIGNMENT, address))
                return 1;

        for (__u64 back = 0; back < V8_MAX_CODE_BYTES && header == 0;
             back += V8_BLOCKS_AT_ONCE * sizeof(union block))
                header = v8_search_blocks(walk, nearest - back);
        if (header <= 1 || !v8_code_holds(walk, header, address))
                return 0;
        hint->hash = (__u16) (hash / V8_HEADER_HINTS);
        hint->distance = (__u16) ((nearest - header) / V8_CODE_ALIGNMENT);
        return 1;
}
