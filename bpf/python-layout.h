/* Where CPython keeps what its walker reads. tools/python_layouts.py says which member of which struct each
 * offset is, and in which versions. */
#pragma once

#include <linux/types.h>

struct python_layout {
        __u64 runtime, loop;
        __u64 image_start, image_size; /* of the binary, whose objects never change their meaning */
        __u16 minor, is_free_threaded;

        __u16 runtime_interpreters;
        __u16 interpreter_next, interpreter_threads;
        __u16 thread_previous, thread_next, thread_interpreter, thread_id, thread_frame, thread_cframe;
        __u16 cframe_frame, cframe_previous;
        __u16 frame_previous, frame_code, frame_instruction, frame_is_entry, frame_owner, frame_copy_index;
        __u16 frame_size, frame_generator, frame_saved_stack, generator_owner, first_marker_owner;

        __u16 object_type, object_size, type_basic_size;
        __u16 code_size, code_name, code_file, code_lines, code_first_line, code_version, code_copies;
        __u16 bytes_data;
        __u16 text_length, text_hash, text_state, text_ascii_data, text_compact_data;
        __u16 text_kind_bit, text_compact_bit, text_ascii_bit;
};

/* A str's characters. */
struct python_text {
        __u64 address, size, character_bytes;
        __s64 hash; /* -1 until Python has needed it */
};

struct python_code {
        __u64 address, name, file, lines;
        __u32 first_line, version;
};

#define PYTHON_KNOWN_FILES 8
struct python_file {
        __u64 address, hash;
};

struct python_cursor {
        __u64 next_interpreter, next_thread; /* where the search for this thread's states goes on */
        __u64 thread, cframe, frame;
        __u64 code_type, is_past_leaf;
        __u64 head_address, head_size; /* what python_read_head() has left in blocks[1] */
        struct python_code code;
        struct python_text text;
        struct python_file files[PYTHON_KNOWN_FILES];
};

enum {
        PYTHON_PIECE_NAME,
        PYTHON_PIECE_FILE,
        PYTHON_PIECE_LINES,
};

enum {
        PYTHON_NUMBER_NAME_CHARACTER_BYTES = PYTHON_PIECE_NAME,
        PYTHON_NUMBER_FILE_CHARACTER_BYTES = PYTHON_PIECE_FILE,
        PYTHON_NUMBER_LINES_BYTES, /* a table that is too long comes empty */
        PYTHON_NUMBER_FIRST_LINE,
        PYTHON_NUMBER_MINOR,
};

/* A frame's offset counts instructions of two bytes, but for these. */
#define PYTHON_OFFSET_NOT_STARTED 0xffffffffU
#define PYTHON_OFFSET_UNKNOWN 0xfffffffeU
