/* Reads the folders that source files lie in, for module-path.h, and remembers them. For the main thread. */
#pragma once

#include "common/base/interner.h"
#include "daemon/runtimes/module-path.h"
#include "daemon/symbols/roots.h"

/* Zeroed but for `roots.errands`, it is empty. */
typedef struct SourceFolders {
        Roots roots;
        Interner keys;
        ARRAY(FolderContent) contents; /* by the key's number */
        int64_t busy_until_ns;         /* slow file systems put it ahead of the clock */
} SourceFolders;

void source_folders_deinit(SourceFolders *folders);

/* Appends a file's module. `root` is from `folders->roots`, and `uid` is the process's. A folder that does
 * not answer in time counts as empty. */
void source_folders_cut(SourceFolders *folders, const Root *root, uint32_t uid, Bytes path, Buffer *module);
