/* The installed speedscope: `dist/release` of its npm package. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

#define SPEEDSCOPE_REMEDY                                                                \
        "Install nettraced's package, run `./dev build` where npm is installed, or set " \
        "$NETTRACED_SPEEDSCOPE "                                                         \
        "to the whole path of dist/release in speedscope's npm package."

/* What a page needs of it. The texts have a NUL after them. A zeroed one is empty. */
typedef struct SpeedscopeFiles {
        Buffer script, style, font, licences;
} SpeedscopeFiles;

/* Where it should be; the caller frees the path. */
int speedscope_find_folder(Error *error, char **ret_path);

/* The caller deinits the files, whatever the result. */
int speedscope_files_read(SpeedscopeFiles *files, Error *error);
void speedscope_files_deinit(SpeedscopeFiles *files);
