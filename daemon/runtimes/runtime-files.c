#include "daemon/runtimes/runtime-files.h"

#include "daemon/runtimes/table.h"

static int read_precompiled(int fd, ElfFile *file, Precompiled *ret) {
        FOREACH_ARRAY(row, runtime_table, runtime_count) {
                int r = (*row)->files ? (*row)->files->read_precompiled(fd, file, ret) : 0;
                if (r < 0 || ret->methods.count > 0)
                        return r;
        }
        return 0;
}

static char *identify(int fd) {
        FOREACH_ARRAY(row, runtime_table, runtime_count) {
                char *identity = (*row)->files ? (*row)->files->identify(fd) : NULL;
                if (identity)
                        return identity;
        }
        return NULL;
}

static bool may_be_image(const char *path) {
        FOREACH_ARRAY(row, runtime_table, runtime_count)
                if ((*row)->files && (*row)->files->may_be_image(path))
                        return true;
        return false;
}

static bool is_code_heap(const char *path) {
        FOREACH_ARRAY(row, runtime_table, runtime_count)
                if ((*row)->files && (*row)->files->is_code_heap(path))
                        return true;
        return false;
}

const RuntimeFiles runtime_files = {
        .read_precompiled = read_precompiled,
        .identify = identify,
        .may_be_image = may_be_image,
        .is_code_heap = is_code_heap,
};
