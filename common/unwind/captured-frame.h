/* A frame as it was caught, before it has a name. Plain data. */
#pragma once

#include "common/base/macro.h"

typedef enum FrameKind {
        /* The id of these two is an address. A return address is less one, so that it lies within its call.
         */
        FRAME_NATIVE,
        FRAME_KERNEL,
        FRAME_RUNNABLE, /* the leaf of a wait for a CPU */
        /* Plus its row in the table of runtimes. Id and offset are the runtime's own, such as a code object
         * and an instruction in it. */
        FRAME_OF_RUNTIME,
} FrameKind;

/* Frames are compared as bytes, so there is no padding. */
typedef struct CapturedFrame {
        uint64_t id;
        uint32_t offset;
        uint32_t kind;
} CapturedFrame;
