/* The colours of a picture's boxes: by module, or in a diff by change. */
#pragma once

#include "convert/write/picture/picture.h"

#define MAX_COLOURS 40

typedef struct Colour {
        uint32_t rgb;
        Bytes meaning; /* for the legend, or empty; it may point into the picture's names */
} Colour;

typedef struct Palette {
        Colour colours[MAX_COLOURS];
        size_t count;
} Palette;

/* Gives each box of an arranged picture its index in the palette. Black text can be read on all of them. */
Palette colours_choose(Picture *picture);
