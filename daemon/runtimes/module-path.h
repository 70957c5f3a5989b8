/* Cuts a source file's path to the part that a deploy does not change (docs/interpreters.md). The answer
 * rests on the path and on the folders that it leads through, and never on the process. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"

/* What a folder holds directly. All are false if it can't be read. */
typedef struct FolderContent {
        bool has_manifest; /* a file that marks a project's top, such as Gemfile */
        bool is_package;   /* Python's */
        bool has_source;   /* a file with the same extension */
} FolderContent;

/* `extension` has its dot, or is empty. */
void folder_content_add(FolderContent *content, const char *name, const char *extension);

typedef FolderContent FolderReader(const char *folder, const char *extension, void *userdata);

/* Appends the module. The reader is asked only for an application's own file with an absolute path. */
void module_path_cut(Bytes file, FolderReader *read_folder, void *userdata, Buffer *module);
