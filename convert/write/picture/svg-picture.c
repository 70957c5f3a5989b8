#include "convert/write/picture/svg-picture.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/text.h"
#include "common/base/time-format.h"
#include "convert/write/picture/caption.h"
#include "convert/write/picture/colours.h"
#include "convert/write/picture/markup.h"

/* In pixels. picture.js has the same figures. */
#define WIDTH 1200
#define MARGIN 12
#define ROW 18
#define COLUMN 6.7 /* of a monospaced font of 11 */
#define PADDING 3
#define MIN_BOX 0.5
#define SMALLER_CALLS_FILL "#ebedf0"

#define INNER_WIDTH (WIDTH - 2 * MARGIN)
#define LINE_COLUMNS ((size_t) (INNER_WIDTH / COLUMN))
#define TITLE_COLUMNS 115
#define LEGEND_COLUMNS 28
#define MIN_LABEL_COLUMNS 3
#define TIP_COLUMNS 300
/* A high still is shrunk to nothing where it is shown. So between these, it ends where only hairs are left.
 */
#define MIN_CUT_ROW 40
#define MAX_CUT_ROW 200
#define HAIR 4
/* No box is listed in less. */
#define MIN_BOX_BYTES 10

#define MERGED_WARNING                                                                                      \
        "to stay within %s, the lightest stacks are merged into their callers. Totals are exact. For more " \
        "detail, select less%s."

extern const char picture_js[];

/* Of a box in the still, in weight. */
typedef struct Place {
        uint64_t left, taken; /* by its children */
} Place;

typedef struct Drawing {
        const Picture *picture;
        Palette palette;
        size_t kept; /* the boxes that the file holds */
        uint64_t max_bytes;
        bool as_page;
        Buffer *out;
        Buffer scratch,
                top; /* the second is all above the boxes, whose height is needed before it is written */
        unsigned y;
        uint32_t rows; /* of the still */
} Drawing;

static void drawing_deinit(Drawing *drawing) {
        buffer_deinit(&drawing->scratch);
        buffer_deinit(&drawing->top);
}

/* How many of the text's bytes fit. East Asian characters and emoji take two columns. */
static size_t bytes_within(Bytes text, size_t columns, size_t *ret_columns) {
        Cursor rest = cursor_make(text.data, text.size, 0);
        size_t size = 0, used = 0;

        for (uint32_t character; (character = text_read_character(&rest)) != 0;
             size = text.size - cursor_remaining(&rest)) {
                size_t next = used + (character >= 0x2e80 ? 2 : 1);
                if (next > columns)
                        break;
                used = next;
        }
        if (ret_columns)
                *ret_columns = used;
        return size;
}

/* Valid until the next call. */
static Bytes visible(Drawing *drawing, Bytes text) {
        drawing->scratch.size = 0;
        markup_append_visible(&drawing->scratch, text);
        return bytes_of_text(buffer_text(&drawing->scratch) ?: "");
}

/* Takes visible text, and returns the columns that it took. */
static size_t append_within(Buffer *out, Bytes text, size_t columns) {
        size_t used;
        bool fits = bytes_within(text, columns, &used) == text.size;

        markup_append(out, fits ? text : (Bytes){ text.data, bytes_within(text, columns - 1, NULL) });
        buffer_append_text(out, fits ? "" : "…");
        return used;
}

static void draw_paragraph(Drawing *drawing, const char *fill, const char *opening, const char *text) {
        Bytes rest = visible(drawing, bytes_of_text(text));

        for (; rest.size > 0; opening = "") {
                size_t size = bytes_within(rest, LINE_COLUMNS - strlen(opening), NULL);
                const uint8_t *blank = size < rest.size ? memrchr(rest.data, ' ', size) : NULL;

                size = blank ? (size_t) (blank - rest.data) + 1 : size;
                buffer_printf(&drawing->top, "<text x=\"%d\" y=\"%u\" fill=\"%s\">%s", MARGIN,
                              drawing->y += ROW - 2, fill, opening);
                markup_append(&drawing->top, (Bytes){ rest.data, size });
                buffer_append_text(&drawing->top, "</text>\n");
                rest = (Bytes){ rest.data + size, rest.size - size };
        }
}

static const char *other_remedy(const Picture *picture) {
        return picture->is_diff ? "" : " or raise --max-size";
}

static void draw_words(Drawing *drawing) {
        const Picture *picture = drawing->picture;
        char merged[2 * sizeof MERGED_WARNING];

        drawing->y = MARGIN + ROW;
        buffer_printf(&drawing->top,
                      "<g id=\"words\"><text x=\"%d\" y=\"%u\" font-size=\"16\" font-weight=\"bold\">",
                      MARGIN, drawing->y - 4);
        append_within(&drawing->top, visible(drawing, (Bytes){ picture->title.data, picture->title.size }),
                      TITLE_COLUMNS);
        buffer_append_text(&drawing->top, "</text>\n");

        for (Cursor texts = cursor_make(picture->facts.data, picture->facts.size, 0);
             cursor_remaining(&texts) > 0;)
                draw_paragraph(drawing, "#475063", "", cursor_string(&texts));
        for (Cursor texts = cursor_make(picture->warnings.data, picture->warnings.size, 0);
             cursor_remaining(&texts) > 0;)
                draw_paragraph(drawing, "#b42318", "Warning: ", cursor_string(&texts));
        (void) snprintf(merged, sizeof merged, MERGED_WARNING, format_size(drawing->max_bytes).text,
                        other_remedy(picture));
        if (drawing->kept < picture->boxes.count)
                draw_paragraph(drawing, "#b42318", "Warning: ", merged);
        buffer_append_text(&drawing->top, "</g>\n");
}

static void draw_legend(Drawing *drawing) {
        Buffer *out = &drawing->top;
        double x = MARGIN;

        drawing->y += ROW + 4;
        buffer_append_text(out, "<g id=\"legend\">\n");
        FOREACH_ARRAY(colour, drawing->palette.colours, drawing->palette.count) {
                if (colour->meaning.size == 0)
                        continue;
                if (x + ROW + LEGEND_COLUMNS * COLUMN > WIDTH && !drawing->picture->is_diff) {
                        x = MARGIN;
                        drawing->y += ROW;
                }
                buffer_printf(
                        out,
                        "<rect x=\"%.0f\" y=\"%u\" width=\"12\" height=\"12\" rx=\"2\" fill=\"#%06" PRIx32
                        "\"/>"
                        "<text x=\"%.0f\" y=\"%u\">",
                        x, drawing->y - 10, colour->rgb, x + 16, drawing->y);
                x += 32 +
                     COLUMN * (double) append_within(out, visible(drawing, colour->meaning), LEGEND_COLUMNS);
                buffer_append_text(out, "</text>\n");
        }
        buffer_append_text(out, "</g>\n");
}

static double pixels_of(const Drawing *drawing, uint64_t weight) {
        return (double) weight * INNER_WIDTH / (double) drawing->picture->boxes.items[ROOT_BOX].width;
}

static void append_weight(Drawing *drawing, const char *opening, uint64_t weight) {
        drawing->scratch.size = 0;
        caption_append_weight(&drawing->scratch, drawing->picture, weight);
        buffer_append_text(drawing->out, opening);
        markup_append(drawing->out, (Bytes){ drawing->scratch.data, drawing->scratch.size });
}

static void draw_tip(Drawing *drawing, const Box *box) {
        const Picture *picture = drawing->picture;

        buffer_append_text(drawing->out, "<title>");
        append_within(drawing->out, visible(drawing, interner_get(&picture->names, box->name)), TIP_COLUMNS);
        if (picture->is_diff) {
                append_weight(drawing, "\nbase ", box->base.total.value);
                append_weight(drawing, ", now ", box->now.total.value);
        } else {
                append_weight(drawing, "\n", box->width);
                buffer_printf(drawing->out, ", %.2f%%", pixels_of(drawing, box->width) * 100 / INNER_WIDTH);
        }
        buffer_append_text(drawing->out, "</title>");
}

/* Where the whole name does not fit, the function says more than its module. */
static void draw_label(Drawing *drawing, Bytes name, double x, unsigned y, double width) {
        if (width < 2 * PADDING + MIN_LABEL_COLUMNS * COLUMN)
                return;

        size_t columns = (size_t) ((width - 2 * PADDING) / COLUMN);
        Bytes text = visible(drawing, name);
        const uint8_t *mark = memchr(text.data, '!', text.size);
        if (mark && bytes_within(text, columns, NULL) < text.size && !streq((const char *) mark, "!?"))
                text = bytes_of_text((const char *) mark + 1);
        buffer_printf(drawing->out, "<text x=\"%.1f\" y=\"%u\">", x + PADDING, y + ROW - 6);
        append_within(drawing->out, text, columns);
        buffer_append_text(drawing->out, "</text>");
}

/* With no box, it is the stretch of those that are too thin to draw, or were merged. */
static void draw_box(Drawing *drawing, const Box *box, uint64_t left, uint64_t weight, uint32_t row) {
        double x = MARGIN + pixels_of(drawing, left), width = pixels_of(drawing, weight);
        char fill[16] = SMALLER_CALLS_FILL;

        if (width < MIN_BOX || row >= drawing->rows)
                return;
        buffer_append_text(drawing->out, "<g>");
        if (box) {
                (void) snprintf(fill, sizeof fill, "#%06" PRIx32, drawing->palette.colours[box->colour].rgb);
                draw_tip(drawing, box);
        }
        buffer_printf(drawing->out, "<rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" fill=\"%s\"/>", x,
                      row * ROW, width, ROW - 1, fill);
        draw_label(drawing,
                   box ? interner_get(&drawing->picture->names, box->name) : bytes_of_text("smaller calls"),
                   x, row * ROW, width);
        buffer_append_text(drawing->out, "</g>\n");
}

static int draw_still(Drawing *drawing, size_t count) {
        const Box *boxes = drawing->picture->boxes.items;
        _cleanup_free_ Place *places = calloc(count + 1, sizeof *places);
        if (!places)
                return -ENOMEM;

        for (size_t index = 0; index < count; index++) {
                const Box *box = &boxes[index];
                if (index != ROOT_BOX) {
                        places[index].left = places[box->parent].left + places[box->parent].taken;
                        places[box->parent].taken += box->width;
                }
                draw_box(drawing, box, places[index].left, box->width, box->depth);
        }
        for (size_t index = 0; index < count; index++)
                draw_box(drawing, NULL, places[index].left + places[index].taken,
                         boxes[index].width - box_own_width(drawing->picture, &boxes[index]) -
                                 places[index].taken,
                         boxes[index].depth + 1);
        return 0;
}

static uint64_t common_divisor(uint64_t a, uint64_t b) {
        while (b != 0)
                a = TAKE_GENERIC(b, a % b);
        return a;
}

/* A box is a line of numbers: its parent, name, colour, width and own weight, and in a diff its total, its
 * base's own weight and total, and whether the change is noise. Weights are in steps, which as a rule are one
 * sample's. */
static int list_boxes(Drawing *drawing) {
        const Picture *picture = drawing->picture;
        Buffer *out = drawing->out;
        _cleanup_free_ uint32_t *numbers = calloc(interner_count(&picture->names), sizeof *numbers); /* + 1 */
        uint32_t name_count = 0;
        uint64_t step = 0;
        if (!numbers)
                return -ENOMEM;

        buffer_append_text(out, "<metadata id=\"names\">");
        FOREACH_ARRAY(box, picture->boxes.items, drawing->kept)
                if (numbers[box->name] == 0) {
                        numbers[box->name] = ++name_count;
                        markup_append(out, interner_get(&picture->names, box->name));
                        buffer_append_u8(out, '\n');
                }
        ARRAY_FOREACH(box, &picture->boxes)
                step = common_divisor(box->now.self.value, common_divisor(box->base.self.value, step));
        step = MAX(step, 1);

        buffer_printf(out, "</metadata>\n<metadata id=\"boxes\" data-step=\"%" PRIu64 "\" data-unit=\"",
                      step);
        markup_append(out, bytes_of_text(picture->unit));
        buffer_append_text(out, "\" data-colours=\"");
        FOREACH_ARRAY(colour, drawing->palette.colours, drawing->palette.count)
                buffer_printf(out, "#%06" PRIx32 " ", colour->rgb);
        buffer_append_text(out, "\">");

        FOREACH_ARRAY(box, picture->boxes.items, drawing->kept) {
                const uint64_t fields[] = { box->parent,
                                            numbers[box->name] - 1,
                                            box->colour,
                                            box->width / step,
                                            box->now.self.value / step,
                                            box->now.total.value / step,
                                            box->base.self.value / step,
                                            box->base.total.value / step,
                                            box->is_noise };
                size_t count = picture->is_diff ? ELEMENTSOF(fields) : 5;
                for (size_t i = 0; i < count; i++) {
                        output_append_decimal(out, fields[i]);
                        buffer_append_u8(out, i + 1 < count ? ' ' : '\n');
                }
        }
        buffer_append_text(out, "</metadata>\n");
        return 0;
}

static void append_title(Drawing *drawing) {
        buffer_append_text(drawing->out, "<title>");
        markup_append(drawing->out, (Bytes){ drawing->picture->title.data, drawing->picture->title.size });
        buffer_append_text(drawing->out, "</title>\n");
}

static void draw_head(Drawing *drawing, bool is_cut) {
        Buffer *out = drawing->out;

        drawing->top.size = 0;
        draw_words(drawing);
        draw_legend(drawing);
        unsigned bar_y = drawing->y + 10, boxes_y = bar_y + 30,
                 height = boxes_y + drawing->rows * ROW + MARGIN;

        if (drawing->as_page) {
                buffer_append_text(out, "<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\"><link "
                                        "rel=\"icon\" href=\"data:,\">\n");
                append_title(drawing);
                buffer_append_text(out, "<body style=\"margin:0\">\n");
        } else
                buffer_append_text(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
        buffer_printf(out,
                      "<svg xmlns=\"http://www.w3.org/2000/svg\" id=\"picture\" width=\"%d\" height=\"%u\" "
                      "viewBox=\"0 0 %d %u\" "
                      "font-family=\"'DejaVu Sans Mono',Menlo,Consolas,monospace\" font-size=\"11\" "
                      "fill=\"#14171f\">\n",
                      WIDTH, height, WIDTH, height);
        if (!drawing->as_page)
                append_title(drawing);
        buffer_append_text(out, "<style>text{white-space:pre}#graph rect{stroke:#fff;stroke-width:.4}#graph "
                                "text{pointer-events:none}</style>\n"
                                "<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n");
        buffer_append(out, drawing->top.data, drawing->top.size);
        buffer_printf(out,
                      "<g id=\"bar\" transform=\"translate(%d %u)\"><text y=\"16\" fill=\"#667085\">Each "
                      "function is above those that it calls. "
                      "Open this file in a browser to search and zoom%s.</text></g>\n<g id=\"graph\" "
                      "transform=\"translate(0 %u)\">\n",
                      MARGIN, bar_y, is_cut ? ", and to see the deeper calls, which are cut off here" : "",
                      boxes_y);
}

static int draw(Drawing *drawing) {
        const Box *boxes = drawing->picture->boxes.items;
        size_t count = 0;
        uint32_t rows = 0, cut_row = MIN_CUT_ROW;

        /* A row more, for the smaller calls. */
        for (; count < drawing->kept && pixels_of(drawing, boxes[count].width) >= MIN_BOX; count++) {
                rows = MAX(rows, boxes[count].depth + 2);
                if (pixels_of(drawing, boxes[count].width) >= HAIR)
                        cut_row = MAX(cut_row, MIN(rows, MAX_CUT_ROW));
        }
        drawing->rows = MIN(rows, cut_row);
        draw_head(drawing, rows > cut_row);
        if (draw_still(drawing, count) < 0)
                return -ENOMEM;
        buffer_append_text(drawing->out, "</g>\n");
        if (list_boxes(drawing) < 0)
                return -ENOMEM;
        buffer_printf(drawing->out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", picture_js);
        return buffer_status(&drawing->scratch) ?: buffer_status(&drawing->top) ?: buffer_status(drawing->out);
}

int svg_picture_write(Picture *picture, bool as_page, Output *output, Warnings *warnings, Error *error) {
        if (picture->title.failed || picture->facts.failed || picture->warnings.failed)
                return -ENOMEM;
        if (picture->boxes.items[ROOT_BOX].width == 0)
                return error_set(error, -ENODATA,
                                 "all the selected samples weigh nothing, so the picture would be empty. "
                                 "`tracectl report --json` and --format pprof count them.");

        _cleanup_(drawing_deinit) Drawing drawing = {
                .picture = picture,
                .palette = colours_choose(picture),
                .kept = MIN(picture->boxes.count, output->max_bytes / MIN_BOX_BYTES),
                .max_bytes = output->max_bytes,
                .as_page = as_page,
                .out = &output->pending,
        };
        int r;
        while ((r = draw(&drawing)) == 0 && output->pending.size > output->max_bytes && drawing.kept > 1) {
                drawing.kept = MAX((size_t) (0.95 * (double) drawing.kept * (double) output->max_bytes /
                                             (double) output->pending.size),
                                   1);
                buffer_clear(&output->pending);
        }
        if (r < 0)
                return r;
        if (drawing.kept < picture->boxes.count && output->pending.size <= output->max_bytes)
                warnings_add(warnings, MERGED_WARNING, format_size(output->max_bytes).text,
                             other_remedy(picture));
        return output_flush(output, error);
}
