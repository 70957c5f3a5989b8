/* The output formats, by name and by file name. */
#pragma once

#include "convert/write/base/writer.h"

typedef struct OutputFormat {
        const char *name;
        const char *suffixes[3]; /* the first is for the names that we choose */
        const char *viewer;      /* how to open such a file */
        const WriterType *writer;
        Grouping default_by;
        bool binary;
        bool is_page;          /* around speedscope's JSON; tracectl makes it, so it has no writer */
        bool writes_addresses; /* and not frames, so it can fold none */
        uint64_t default_max_bytes;
} OutputFormat;

const OutputFormat *output_format_default(void);

/* These return NULL if there is none. */
const OutputFormat *output_format_at(size_t index);
const OutputFormat *output_format_by_name(const char *name);
const OutputFormat *output_format_by_path(const char *path);

/* Refuses a name that no format has. */
int output_format_parse(const char *name, Error *error, const OutputFormat **ret);

/* False if the ending promises what that format is not, such as .svg. "text" is any plain text. */
bool output_path_suits(const char *path, const char *format_name);

/* "speedscope (.speedscope.json), …" */
void output_format_append_endings(Buffer *text);
