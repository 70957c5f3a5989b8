/* The files of a flat folder, all opened at the start. So a request never gives a path to open, and an
 * upgrade does not put a new page before an old server. A zeroed one is empty. */
#pragma once

#include "ctl/view/server.h"

typedef struct PageFile {
        char *name;
        int fd;
} PageFile;

typedef ARRAY(PageFile) PageFiles;

/* The caller deinits the files, whatever the result. */
int page_files_init(PageFiles *files, const char *folder);
void page_files_deinit(PageFiles *files);

/* NULL if there is none. */
const PageFile *page_files_find(const PageFiles *files, const char *name);

WebReply page_files_serve(const PageFiles *files, const char *name, const char *policy);
