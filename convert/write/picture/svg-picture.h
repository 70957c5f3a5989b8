/* Draws a picture as SVG. The file holds a still of the wider boxes, for where no script runs, and a compact
 * list of the boxes, from which picture.js draws, zooms and searches. */
#pragma once

#include "convert/stream/output.h"
#include "convert/stream/warnings.h"
#include "convert/write/picture/picture.h"

/* Trackers commonly take attachments of 10 MB. */
#define SVG_MAX_BYTES (5 * MIB)

/* The picture is an arranged one. Its lightest boxes are left out until it fits the output's limit, which
 * must be set, and then a warning is added. With `as_page`, the SVG is inside an HTML page. */
int svg_picture_write(Picture *picture, bool as_page, Output *output, Warnings *warnings, Error *error);
