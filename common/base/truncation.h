/* Why a stack is not whole. */
#pragma once

/* What is shown in place of the frames that it lacks. */
#define TRUNCATED_FRAME_NAME "[truncated]"

/* The outermost frame is where the walk had to stop. Chunks store these numbers. */
typedef enum TruncationCause {
        TRUNCATED_NO_UNWIND_RULES,  /* a file with neither rules for that address nor frame pointers */
        TRUNCATED_NO_FRAME_POINTER, /* in code that no file holds */
        TRUNCATED_TOO_DEEP,         /* for the copy, or for a stack in a chunk */
        TRUNCATED_STACK_NOT_COPIED, /* a page that could not be read, or another stack */
        TRUNCATED_FILE_NOT_READ,    /* it could not be opened, or was still being read */
        TRUNCATED_CALLER_IN_DOUBT,  /* it reached the thread's start, but by frame pointers that may skip a
                                       caller */
        TRUNCATED_NO_INTERPRETER_FRAMES, /* it ran interpreted code whose frames, or the outer ones, are
                                            missing */
        TRUNCATION_CAUSE_COUNT,
        TRUNCATED_CAUSE_UNKNOWN = 14, /* as in folded text */
} TruncationCause;
