/* A flame graph of one profile, or of a change from a base: a tree of boxes, and the words around it. Add the
 * stacks, sum them up, arrange them, and draw it with svg-picture.h. A zeroed picture is empty. */
#pragma once

#include "common/base/id-map.h"
#include "common/base/interner.h"
#include "convert/stream/event.h"

/* It stands for all the stacks. */
#define ROOT_BOX 0

/* One profile's part in a box. */
typedef struct BoxSide {
        Weight self, total; /* the total is set by picture_sum_up() */
} BoxSide;

typedef struct Box {
        uint32_t parent, name, depth;
        bool is_group; /* such as a program, and no function */
        bool is_noise; /* sampling alone may explain its change */
        uint8_t colour;
        BoxSide now, base;
        uint64_t width; /* in weight; set by picture_sum_up() */
} Box;

typedef struct Picture {
        Interner names;
        ARRAY(Box) boxes; /* a parent comes before its children */
        IdMap children;   /* by parent and name */
        bool is_diff;
        double base_scale; /* for the widths of a base whose weights are not scaled; else 0 */
        const char *unit;  /* not owned */
        Buffer title;
        Buffer facts, warnings; /* each text ends in a NUL */
} Picture;

void picture_deinit(Picture *picture);

/* Goes from a box to its child of that name, which it makes if need be. A stack starts at ROOT_BOX. */
int picture_descend(Picture *picture, Bytes name, uint32_t *box);

/* Adds to the box at which a stack ends. */
void picture_weigh(Picture *picture, uint32_t box, Weight now, Weight base);

/* Nothing can be added afterwards. */
int picture_sum_up(Picture *picture);

/* For qsort_r() of the indices of boxes: widest first. */
int picture_compare_boxes(const void *a, const void *b, void *context);

/* Drops the boxes that have no width, and sorts the others. So any first part of them is a tree. */
int picture_arrange(Picture *picture);

/* The larger side, so that what has vanished keeps its room. */
uint64_t box_own_width(const Picture *picture, const Box *box);
