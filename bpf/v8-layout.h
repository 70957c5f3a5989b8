/* Where V8 keeps what its walker reads. Only x86-64 without pointer compression is known. */
#pragma once

#include <linux/types.h>

/* These are the same in every version that is known. Offsets count from an object's start. */
enum {
        V8_SMI_VALUE = 4, /* a small integer is the upper half of its word */
        V8_MAP_TYPE = 12,
        V8_ARRAY_LENGTH = 8 + V8_SMI_VALUE,
        V8_ARRAY_DATA = 16,

        V8_STRING_HASH = 8,
        V8_STRING_LENGTH = 12,
        V8_STRING_DATA = 16, /* or the first string that it is made of */
        V8_STRING_MORE = 24, /* its second part, where its slice begins, or where its external text is */

        V8_SCRIPT_SOURCE = 8,
        V8_SCRIPT_NAME = 16,
        V8_SCRIPT_FIRST_LINE = 24 + V8_SMI_VALUE,
        V8_SCRIPT_ID = 64 + V8_SMI_VALUE,
        V8_DEBUG_INFO_SCRIPT = 24,
        V8_WRAPPER_SHARED = 8,
        V8_SCOPE_LOCAL_COUNT = 24 + V8_SMI_VALUE,
        V8_SCOPE_POSITIONS = 32,
        V8_DEOPT_INLINED_COUNT = V8_ARRAY_DATA + 8 + V8_SMI_VALUE,
        V8_HEADER_RELOCATIONS = 16,
        V8_CODE_RELOCATIONS = 8, /* in their place, before V8 12 */

        V8_CODE_ALIGNMENT = 64,
        V8_ENTRY_SAVED_EXIT = 64, /* below an entry frame's pointer */
        V8_IGNITION_OFFSET = 40,  /* below its frame pointer. The next word is the bytecode. */
};

struct v8_layout {
        /* The builtins are one piece of code, of which an isolate may run a copy. */
        __u32 builtins_bytes;
        __u32 entry_offset;      /* in them, of the one by which native code calls JavaScript */
        __u32 entry_return_slot; /* below its frame pointer, while it does */

        __u32 isolate_entry_frame;                          /* the outermost */
        __u32 isolate_exit_frame;                           /* the innermost, while native code runs */
        __u32 isolate_caller_frame, isolate_caller_address; /* of native code that was called without one */

        __u16 function_shared;
        __u16 shared_name, shared_script, shared_literal_id;
        __u16 scope_flags, scope_variables, scope_has_fixed_positions, function_scope;
        /* Instructions follow a header, which points to their Code or, if `header_code` is 0, is that. */
        __u16 header_bytes, header_code;
        __u16 code_deopt_data, code_positions, code_flags, code_size, baseline_kind;
        __u16 deopt_literals, deopt_id, deopt_shared, deopt_inlinings, deopt_shared_is_wrapped;
        __u16 bytecode_positions, bytecode_data;
        __u16 position_flag_bits, position_relocation;
        __u16 exit_relocation_delay; /* in bytes, from the exit that it is about */
        /* `safepoints_count` is in the header of Maglev's table of calls. */
        __u16 maglev_lacks_positions, safepoints_count;

        __u16 shared_type, script_type, debug_info_type, scope_type, header_type, bytecode_type, bytes_type;
        __u16 entry_marker, construct_entry_marker, builtin_exit_marker, wasm_marker;
};

/* Code that V8 has generated. */
struct v8_code {
        __u64 header, positions, relocations;
        __u32 size, metadata_size; /* which follows the instructions */
        /* The rest is 0 unless it is optimised. `function` points to a SharedFunctionInfo or its wrapper. */
        __u64 function, literals, inlinings;
        __u32 id, inlined_count;
        __u32 exits_start, lacks_positions;
};

#define V8_KNOWN_MAPS 16

struct v8_cursor {
        __u64 sp, fp, pc; /* of the next frame. `pc` is within an instruction, or 0 if it is not known. */
        __u64 last_fp, builtins, header_map;
        __u32 is_leaf, is_past_function;
        __u32 mentions_left, mentions_made, mentions_flags;
        struct v8_code code;             /* the last that was read */
        __u64 type;                      /* of the last object that was looked at */
        __u64 known_maps[V8_KNOWN_MAPS]; /* each with its type in the highest bits */
        __u64 text, text_length, text_is_wide;
        __u64 name, start, scope;
};

#define V8_HEADER_HINTS 8192

/* What earlier walks on this CPU have left, in any process. It only saves work. */
struct v8_hints {
        /* By the hash of an instruction's address. */
        struct v8_header_hint {
                __u16 hash, distance; /* in V8_CODE_ALIGNMENT */
        } headers[V8_HEADER_HINTS];
};

/* A frame's `code` is its SharedFunctionInfo. These are its flags, from FRAME_FIRST_OWN_FLAG on. */
enum {
        /* `owner` is the header of its optimised code, `offset` lies in that, and `code` is its `function`.
         */
        V8_FRAME_IS_OPTIMIZED = 256,
        /* It stands for one of the functions that are inlined there. BPF mentions each, with no anchor, so
         * that it is described. */
        V8_FRAME_IS_INLINED = 512,
        /* It stands for a part of its script's text. Only the daemon asks for that. */
        V8_FRAME_IS_SOURCE = 1024,
        V8_FRAME_IS_WASM = 2048,
        /* Its code was not found, so functions may be inlined in it that can't be told. */
        V8_FRAME_LACKS_CODE = 4096,
        /* V8's table of positions has nothing for it, but the exits by which its code deoptimises have. */
        V8_FRAME_USES_EXITS = 8192,
        /* Ignition runs it. `owner` is its bytecode, and `offset` lies in that. */
        V8_FRAME_IS_INTERPRETED = 16384,
};
/* A byte of the flags tells which function, and another which part. */
#define V8_FRAME_INDEX_SHIFT 16
#define V8_FRAME_PART_SHIFT 24
#define V8_SOURCE_PART_LENGTH 131072

static inline __u64 v8_inlined_identity(__u64 outer_identity, __u64 index) {
        return outer_identity + 2 * (index + 1);
}

enum {
        V8_PIECE_NAME, /* the last three parts of one such as `module.exports.run` */
        V8_PIECE_LAST_NAME = V8_PIECE_NAME + 2,
        V8_PIECE_FILE,
        V8_PIECE_POSITIONS, /* with V8_FRAME_USES_EXITS, the relocations */
        V8_PIECE_INLININGS,
        V8_PIECE_CODE, /* with its metadata; only Maglev's that lacks positions */
};

enum {
        V8_NUMBER_KIND,
        V8_NUMBER_WIDE_PIECES, /* a bit for each that is UTF-16, and not Latin-1 */
        V8_NUMBER_SCRIPT,      /* tells it from the process's others; 0 if it has no lines */
        V8_NUMBER_START,       /* the function's position in that */
        V8_NUMBER_FIRST_LINE,  /* the script's, from 0 */
        V8_NUMBER_SOURCE_LENGTH,
        V8_NUMBER_CODE_SIZE, /* without the metadata */
};

enum {
        V8_FUNCTION_NAMED = 1,
        V8_FUNCTION_ANONYMOUS, /* the name, if any, is that of a function around it */
        V8_FUNCTION_TOP_LEVEL,
        V8_FUNCTION_BUILT_IN,
        V8_FUNCTION_WASM,
};
