/* Reads CPython's code objects and what they point at, to identify and describe them. Each read costs as much
 * as copying several hundred bytes, so there are few. */
#pragma once

#include "walker.h"

#define PYTHON_MAX_CHARACTERS 4096
/* Most names end within this much of their object. */
#define PYTHON_TEXT_HEAD_BYTES 128
/* Of a line table, for an identity. */
#define PYTHON_MAX_MIXED_BYTES 1024

INLINED const struct python_layout *python_layout(const struct walk *walk) {
        return &walk->interpreter.layout.python;
}

INLINED int python_is_static(const struct walk *walk, __u64 object) {
        const struct python_layout *layout = python_layout(walk);
        return object - walk->interpreter.bias - layout->image_start < layout->image_size;
}

/* Into the cursor's `code`. Returns whether it is one. PyCode_Type is told by its content, since a program
 * that embeds Python may have its own copy. Uses blocks[1]. */
VERIFIED_ONCE int python_read_code(struct walk *walk, __u64 object) {
        if (!walk)
                return 0;
        const struct python_layout *layout = python_layout(walk);
        struct python_cursor *cursor = &walk->cursor.python;

        if (object == cursor->code.address)
                return object != 0;
        if (!read_block(walk, 1, object, layout->code_lines + sizeof(__u64)))
                return 0;

        __u64 type = block_u64(walk, 1, layout->object_type);
        if (cursor->code_type == 0 && peek_word(walk, type + layout->type_basic_size) == layout->code_size)
                cursor->code_type = type;
        if (type == 0 || type != cursor->code_type)
                return 0;

        cursor->code = (struct python_code){
                .address = object,
                .name = block_u64(walk, 1, layout->code_name),
                .file = block_u64(walk, 1, layout->code_file),
                .lines = block_u64(walk, 1, layout->code_lines),
                .first_line = block_u32(walk, 1, layout->code_first_line),
                .version = layout->code_version != 0 ? block_u32(walk, 1, layout->code_version) : 0,
        };
        return 1;
}

/* Into blocks[1]: `least` bytes, and up to `most` if those are on the same page. */
INLINED void python_read_head(struct walk *walk, __u64 address, __u64 least, __u64 most) {
        __u64 size = SAMPLE_PAGE_BYTES - address % SAMPLE_PAGE_BYTES;

        size = size < least ? least : size > most ? most : size;
        walk->cursor.python.head_address = address;
        walk->cursor.python.head_size = size;
        read_block(walk, 1, address, size);
}

/* Into the cursor's `text`. */
VERIFIED_ONCE int python_read_text(struct walk *walk, __u64 object) {
        if (!walk)
                return 0;
        const struct python_layout *layout = python_layout(walk);
        struct python_text *text = &walk->cursor.python.text;

        python_read_head(walk, object, layout->text_state + sizeof(__u32), PYTHON_TEXT_HEAD_BYTES);
        __u64 state = block_u32(walk, 1, layout->text_state),
              length = block_u64(walk, 1, layout->text_length);
        text->hash = (__s64) block_u64(walk, 1, layout->text_hash);
        text->character_bytes = state >> (layout->text_kind_bit & 31) & 7;
        text->size =
                (length < PYTHON_MAX_CHARACTERS ? length : PYTHON_MAX_CHARACTERS) * text->character_bytes;

        if (!(state >> (layout->text_compact_bit & 31) & 1))
                text->address = peek_word(walk, object + layout->text_compact_data);
        else if (state >> (layout->text_ascii_bit & 31) & 1)
                text->address = object + layout->text_ascii_data;
        else
                text->address = object + layout->text_compact_data;
        return !walk->read_failed;
}

/* Mixes in the start of that memory, up to a block. It is read unless it came with the last head. */
VERIFIED_ONCE __u64 python_mix_block(struct walk *walk, __u64 hash, __u64 address, __u64 size) {
        if (!walk || size == 0)
                return hash;
        const struct python_cursor *cursor = &walk->cursor.python;
        __u64 offset = address - cursor->head_address;

        if (size > sizeof(union block))
                size = sizeof(union block);
        if (offset % 8 != 0 || offset > cursor->head_size || size > cursor->head_size - offset) {
                python_read_head(walk, address, size, size);
                offset = 0;
        }

        __u64 last = block_u64(walk, 1, offset + size - 1) << (-size % 8 * 8);
        for (__u64 done = 0; done < sizeof(union block) && done + 8 < size; done += 8)
                hash = mix(hash, block_u64(walk, 1, offset + done));
        return mix(hash, last);
}

/* Of a long one it takes the end, where paths differ. */
INLINED __u64 python_hash_text(struct walk *walk, __u64 object) {
        const struct python_text *text = &walk->cursor.python.text;

        if (python_is_static(walk, object) || !python_read_text(walk, object))
                return object;
        if (text->hash != -1)
                return (__u64) text->hash;

        __u64 skipped = text->size > sizeof(union block) ? text->size - sizeof(union block) : 0;
        return python_mix_block(walk, mix(1, text->size), text->address + skipped, text->size - skipped);
}

/* The functions of a stack share a few files, which stay as they are during the walk. */
INLINED __u64 python_hash_file(struct walk *walk, __u64 object) {
        struct python_file *known = &walk->cursor.python.files[mix(1, object) % PYTHON_KNOWN_FILES];

        if (known->address != object) {
                known->hash = python_hash_text(walk, object);
                known->address = walk->read_failed ? 0 : object;
        }
        return known->hash;
}

INLINED __u64 python_mix_lines(struct walk *walk, __u64 hash, __u64 object) {
        const struct python_layout *layout = python_layout(walk);

        python_read_head(walk, object, layout->bytes_data, sizeof(union block));
        __u64 size = block_u64(walk, 1, layout->object_size);
        for (__u64 done = 0; done < PYTHON_MAX_MIXED_BYTES && done < size; done += sizeof(union block))
                hash = python_mix_block(walk, hash, object + layout->bytes_data + done, size - done);
        return mix(hash, size);
}

/* From 3.12 code has a version. That alone will not do, since each new interpreter counts anew. */
VERIFIED_ONCE __u64 python_identify(struct walk *walk) {
        if (!walk)
                return 0;
        const struct python_code *code = &walk->cursor.python.code;

        if (python_is_static(walk, walk->frame.code)) {
                walk->frame.flags |= FRAME_CODE_LASTS;
                return mix(1, walk->frame.code);
        }
        if (!python_read_code(walk, walk->frame.code))
                return 0;

        __u64 hash = mix(mix(1, code->address), (__u64) code->version << 32 | code->first_line);
        hash = mix(hash, python_hash_text(walk, code->name));
        hash = mix(hash, python_hash_file(walk, code->file));
        return code->version != 0 ? hash : python_mix_lines(walk, hash, code->lines);
}

INLINED void python_describe_text(struct walk *walk, int piece, __u64 object) {
        const struct python_text *text = &walk->cursor.python.text;

        python_read_text(walk, object);
        describe_piece(walk, piece, text->address, text->size);
        walk->description.numbers[piece] = text->character_bytes;
}

VERIFIED_ONCE int python_describe(struct walk *walk) {
        if (!walk || !python_read_code(walk, walk->frame.code))
                return 0;
        const struct python_layout *layout = python_layout(walk);
        const struct python_code *code = &walk->cursor.python.code;
        __u64 lines_size = peek_word(walk, code->lines + layout->object_size);

        python_describe_text(walk, PYTHON_PIECE_NAME, code->name);
        python_describe_text(walk, PYTHON_PIECE_FILE, code->file);
        describe_piece(walk, PYTHON_PIECE_LINES, code->lines + layout->bytes_data, lines_size);
        walk->description.numbers[PYTHON_NUMBER_LINES_BYTES] = lines_size;
        walk->description.numbers[PYTHON_NUMBER_FIRST_LINE] = code->first_line;
        walk->description.numbers[PYTHON_NUMBER_MINOR] = layout->minor;
        return !walk->read_failed;
}
