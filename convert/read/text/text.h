/* The formats that are text. They have no magic number, so each gives a score to the first lines that are no
 * comments, and the best one reads the input. */
#pragma once

#include "convert/read/bytes/reader.h"
#include "convert/read/text/text-lines.h"

typedef struct TextFormat {
        /* How many of the lines are in this format; 0 if the text is not. */
        size_t (*score)(Bytes preview);
        /* Takes the lines if it gets that far; the caller deinitialises them either way. */
        int (*open)(TextLines *lines, ReadContext *context, Error *error, Reader **ret);
} TextFormat;

/* Of other tracers' stacks, whose lines could pass for perf's: more than a preview has lines. */
#define STACK_COUNTS_SCORE (SIZE_MAX / 2)

extern const TextFormat perf_script_text, folded_text, json_profile_text, bpftrace_text, bcc_text,
        dtrace_text;

/* It takes any text, and says what that is if it is no trace; so it is the last format to ask. */
extern const InputFormat text_input;

/* A closer guess, for choosing among an archive's members by their first bytes. */
bool text_may_be_trace(Bytes head);
