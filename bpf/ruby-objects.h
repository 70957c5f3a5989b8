/* Reads Ruby's strings, arrays, symbols and classes. The collector frees and moves them, so each one's type
 * is checked. All of these use blocks[1]. */
#pragma once

#include "walker.h"

#define RUBY_SLOT_BYTES 40
/* A class's name is among its first variables; a shape is followed from its last one. */
#define RUBY_MAX_TABLE_ENTRIES 32
#define RUBY_MAX_SHAPES 128
/* __classpath__ is one of the first names that Ruby makes, and the only one of them under which a class keeps
 * a string that is a constant's name. */
#define RUBY_EARLY_IDS 16

/* These are private to st.c, shape.c and symbol.c. The symbol that is found proves the last four. */
enum {
        RUBY_ENTRY_BYTES = 24,
        RUBY_SHAPE_SHIFT = 32,
        RUBY_SYMBOLS_CHUNKS = 16,
        RUBY_IDS_PER_CHUNK = 512,
        RUBY_ITEMS_PER_ID = 2,
        RUBY_SYMBOL_ID = 32,
};

INLINED const struct ruby_series *ruby_series(const struct walk *walk) {
        return &walk->interpreter.layout.ruby.series;
}

INLINED int ruby_is_in_image(const struct walk *walk, __u64 address) {
        const struct ruby_layout *layout = &walk->interpreter.layout.ruby;
        return address - walk->interpreter.bias - layout->image_start < layout->image_bytes;
}

/* Reads the start of an object, and gives its flags; 0 for a value that is none. One that has moved fails the
 * walk, since the collector has yet to mend what refers to it. */
VERIFIED_ONCE __u64 ruby_read_object(struct walk *walk, __u64 value) {
        if (!walk || value % 8 != 0 || !is_user_address(value) ||
            !read_block(walk, 1, value, RUBY_SLOT_BYTES))
                return 0;
        walk->read_failed |= (block_u64(walk, 1, 0) & RUBY_TYPE_MASK) == RUBY_TYPE_MOVED;
        return block_u64(walk, 1, 0);
}

INLINED int ruby_has_type(struct walk *walk, __u64 value, __u64 type) {
        return (ruby_read_object(walk, value) & RUBY_TYPE_MASK) == type;
}

/* Puts the string's place in the cursor. */
VERIFIED_ONCE int ruby_find_text(struct walk *walk, __u64 string) {
        if (!walk || !ruby_has_type(walk, string, RUBY_TYPE_STRING))
                return 0;

        struct ruby_cursor *cursor = &walk->cursor.ruby;
        __u64 flags = block_u64(walk, 1, 0), shift = ruby_series(walk)->string_length_shift % 64;

        cursor->text = block_u64(walk, 1, RUBY_STRING_POINTER);
        cursor->text_bytes = block_u64(walk, 1, RUBY_STRING_LENGTH);
        if (flags & RUBY_STRING_ON_HEAP)
                return 1;

        cursor->text = string + ruby_series(walk)->string_text;
        if (shift != 0)
                cursor->text_bytes = flags >> shift & 31;
        return 1;
}

/* 0 if there is none. */
VERIFIED_ONCE __u64 ruby_array_item(struct walk *walk, __u64 array, __u64 index) {
        if (!walk || !ruby_has_type(walk, array, RUBY_TYPE_ARRAY))
                return 0;

        __u64 flags = block_u64(walk, 1, 0);
        __u64 items = block_u64(walk, 1, RUBY_ARRAY_POINTER), count = block_u64(walk, 1, RUBY_ARRAY_LENGTH);
        if (flags & RUBY_ARRAY_EMBEDDED) {
                items = array + RUBY_ARRAY_ITEMS;
                count = flags >> RUBY_ARRAY_LENGTH_SHIFT & ruby_series(walk)->array_length_mask;
        }
        return index < count ? peek_word(walk, items + 8 * index) : 0;
}

/* The string; 0 if there is none. */
INLINED __u64 ruby_name_of_id(struct walk *walk, __u64 id) {
        __u64 serial = id > ruby_series(walk)->last_operator_id ? id >> RUBY_ID_SHIFT : id;
        __u64 table = walk->interpreter.bias + walk->interpreter.layout.ruby.symbols;
        __u64 chunk = ruby_array_item(walk, peek_word(walk, table + RUBY_SYMBOLS_CHUNKS),
                                      serial / RUBY_IDS_PER_CHUNK);
        __u64 index = serial % RUBY_IDS_PER_CHUNK * RUBY_ITEMS_PER_ID;
        __u64 symbol = ruby_array_item(walk, chunk, index + 1);

        if (symbol != (id << RUBY_STATIC_SYMBOL_SHIFT | RUBY_STATIC_SYMBOL) &&
            (!ruby_has_type(walk, symbol, RUBY_TYPE_SYMBOL) || block_u64(walk, 1, RUBY_SYMBOL_ID) != id))
                return 0;
        return ruby_array_item(walk, chunk, index);
}

/* An `id` of 0 stands for the class's name. */
VERIFIED_ONCE int ruby_is_variable(struct walk *walk, __u64 id, __u64 key, __u64 value_address) {
        if (!walk || id != 0)
                return key == id;
        if ((key >> RUBY_ID_SHIFT) - ruby_series(walk)->first_free_id >= RUBY_EARLY_IDS)
                return 0;

        __u64 value = peek_word(walk, value_address);
        __u64 type = value % 8 == 0 && is_user_address(value) ? peek_word(walk, value) & RUBY_TYPE_MASK : 0;
        return type == RUBY_TYPE_STRING || type == RUBY_TYPE_MOVED;
}

/* Up to 3.1. An entry is a hash, a key and a value. */
VERIFIED_ONCE __u64 ruby_variable_in_table(struct walk *walk, __u64 class, __u64 id) {
        if (!walk)
                return 0;

        const struct ruby_series *series = ruby_series(walk);
        __u64 table =
                peek_word(walk, peek_word(walk, class + series->class_extension) + series->class_variables);
        if (table == 0)
                return 0;

        __u64 entry = peek_word(walk, table + series->table_entries);
        __u64 count = peek_word(walk, table + series->table_bound);
        for (__u32 i = 0; i < RUBY_MAX_TABLE_ENTRIES && i < count; i++, entry += RUBY_ENTRY_BYTES) {
                read_block(walk, 1, entry, RUBY_ENTRY_BYTES);
                __u64 live_key = block_u64(walk, 1, 0) == ~0ULL ? 0 : block_u64(walk, 1, 8);
                if (ruby_is_variable(walk, id, live_key, entry + 16))
                        return block_u64(walk, 1, 16);
        }
        return 0;
}

/* In 3.2. Each shape adds one variable to its parent. */
VERIFIED_ONCE __u64 ruby_variable_in_shape(struct walk *walk, __u64 class, __u64 id) {
        if (!walk)
                return 0;

        const struct ruby_series *series = ruby_series(walk);
        __u64 vm = peek_word(walk, walk->interpreter.bias + walk->interpreter.layout.ruby.vm);
        __u64 shapes = peek_word(walk, vm + series->vm_shapes);
        __u64 values = peek_word(walk, class + series->class_variables);
        __u64 shape = peek_word(walk, class) >> RUBY_SHAPE_SHIFT;

        for (__u32 i = 0; i < RUBY_MAX_SHAPES && shape != 0; i++) {
                read_block(walk, 1, shapes + shape * series->shape_bytes, series->shape_bytes);
                __u64 address = values + 8 * (block_u32(walk, 1, series->shape_count) - 1ULL);
                if (ruby_is_variable(walk, id, block_u64(walk, 1, series->shape_id), address))
                        return peek_word(walk, address);
                shape = block_u32(walk, 1, series->shape_parent);
        }
        return 0;
}

/* From 3.3 a field, at `offset`. */
INLINED __u64 ruby_class_property(struct walk *walk, __u64 class, __u64 offset, __u64 id) {
        if (offset != 0)
                return peek_word(walk, class + offset);
        return ruby_series(walk)->vm_shapes != 0 ? ruby_variable_in_shape(walk, class, id)
                                                 : ruby_variable_in_table(walk, class, id);
}

INLINED int ruby_is_class_or_module(__u64 flags) {
        return (flags & RUBY_TYPE_MASK) == RUBY_TYPE_CLASS || (flags & RUBY_TYPE_MASK) == RUBY_TYPE_MODULE;
}
