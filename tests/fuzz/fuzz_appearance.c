/* The input is a source file's path, and a command line. */
#include "daemon/runtimes/appearance.h"
#include "daemon/runtimes/module-path.h"
#include "tests/fuzz/fuzz.h"

static FolderContent read_folder(const char *folder, const char *extension, void *userdata) {
        size_t choice = strlen(folder) + strlen(extension);
        return (FolderContent){ .has_manifest = choice % 7 == 0,
                                .is_package = choice % 3 == 0,
                                .has_source = choice % 2 == 0 };
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        static const Appearance *const appearances[] = { &python_appearance, &ruby_appearance,
                                                         &php_appearance };
        _cleanup_(buffer_deinit) Buffer module = { 0 };

        module_path_cut((Bytes){ data, size }, read_folder, NULL, &module);
        if (module.size > size)
                abort();
        FOREACH_ARRAY(appearance, appearances, ELEMENTSOF(appearances)) {
                const char *script = appearance_find_script(*appearance, (Bytes){ data, size });
                if (script && (const uint8_t *) script + strlen(script) >= data + size)
                        abort();
        }
        return 0;
}
