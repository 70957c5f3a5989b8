/* Makes names as Ruby 3.4's backtraces do: Cart#total, Cart.load, block (2 levels) in Cart#total. */
#include <ctype.h>

#include "daemon/runtimes/ruby/ruby.h"

#define DIRECT_RANK_BITS 7
#define WORD_BITS 64
#define WORD_BYTES 8

/* A class that no constant holds has its address in its name. */
static bool is_constant_path(Bytes name) {
        FOREACH_ARRAY(byte, name.data, name.size)
                if (isascii(*byte) && !isalnum(*byte) && *byte != '_' && *byte != ':')
                        return false;
        return name.size > 0;
}

/* Such as <internal:array>. Which of Ruby's own methods are in C changes with the version and with YJIT, so
 * none has a file. A library's <internal:/PATH> is a real one. */
static bool is_built_in(Bytes path) {
        static const char prefix[] = "<internal:";
        Cursor text = cursor_make(path.data, path.size, 0);

        return bytes_equal_text(cursor_bytes(&text, sizeof prefix - 1), prefix) && cursor_u8(&text) != '/';
}

static Bytes text_of(const Description *description, size_t piece) {
        static const char *const literals[] = RUBY_LITERALS;
        uint64_t index = description->numbers[piece];

        return index > 0 && index < ELEMENTSOF(literals) ? bytes_of_text(literals[index])
                                                         : description->pieces[piece];
}

bool ruby_name(const Description *description, Buffer *function, Buffer *file) {
        Bytes label = text_of(description, RUBY_PIECE_LABEL), owner = text_of(description, RUBY_PIECE_OWNER);
        Bytes path = description->pieces[RUBY_PIECE_PATH];
        uint64_t method_bytes = description->numbers[RUBY_NUMBER_METHOD_BYTES];

        if (label.size == 0)
                return false;
        if (is_constant_path(owner) && method_bytes <= label.size) {
                Cursor parts = cursor_make(label.data, label.size, 0);
                Bytes prefix = cursor_bytes(&parts, label.size - method_bytes);

                buffer_append(function, prefix.data, prefix.size);
                buffer_append(function, owner.data, owner.size);
                buffer_append_u8(function, description->numbers[RUBY_NUMBER_IS_SINGLETON] ? '.' : '#');
                label = cursor_bytes(&parts, method_bytes);
        }
        buffer_append(function, label.data, label.size);
        if (!is_built_in(path))
                buffer_append(file, path.data, path.size);
        return true;
}

/* How many entries of the table start at or before that position; 0 if the index does not say. */
static uint64_t rank_of(Bytes bytes, uint64_t position) {
        Cursor index = cursor_make(bytes.data, bytes.size, 0);

        if (position < RUBY_INDEX_DIRECT_POSITIONS) {
                cursor_skip(&index, position / RUBY_INDEX_RANKS_PER_WORD * WORD_BYTES);
                return (cursor_u64(&index) >> position % RUBY_INDEX_RANKS_PER_WORD * DIRECT_RANK_BITS) %
                       (1 << DIRECT_RANK_BITS);
        }

        /* A block has the rank before it, two words on, a bit for each position. */
        position -= RUBY_INDEX_DIRECT_POSITIONS;
        cursor_skip(&index, (uint64_t) RUBY_INDEX_DIRECT_POSITIONS / RUBY_INDEX_RANKS_PER_WORD * WORD_BYTES +
                                    position / RUBY_INDEX_BLOCK_POSITIONS * RUBY_INDEX_BLOCK_BYTES);
        uint64_t rank = (uint32_t) cursor_u64(&index), bit = position % RUBY_INDEX_BLOCK_POSITIONS;
        cursor_skip(&index, WORD_BYTES);
        for (; bit >= WORD_BITS; bit -= WORD_BITS)
                rank += (unsigned) __builtin_popcountll(cursor_u64(&index));
        rank += (unsigned) __builtin_popcountll(cursor_u64(&index) << (WORD_BITS - 1 - bit));
        return index.failed ? 0 : rank;
}

uint32_t ruby_line(const Description *description, uint32_t offset) {
        Bytes table = description->pieces[RUBY_PIECE_LINES];
        Cursor lines = cursor_make(table.data, table.size, 0);
        uint64_t rank = offset > 0 ? rank_of(description->pieces[RUBY_PIECE_LINE_INDEX], offset - 1) : 0;

        if (rank == 0 || is_built_in(description->pieces[RUBY_PIECE_PATH]))
                return 0;
        cursor_skip(&lines, (rank - 1) * description->numbers[RUBY_NUMBER_LINE_BYTES]);
        int32_t line = (int32_t) cursor_u32(&lines); /* `eval` may start at any */
        return line > 0 ? (uint32_t) line : 0;
}
