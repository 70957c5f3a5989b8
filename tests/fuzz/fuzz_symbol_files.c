/* The input is taken both as a mapping's metadata and as a file that is offered for its own build. */
#include "ctl/symbols/search.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_free_ char *text = strndup((const char *) data, size);
        _cleanup_close_ int fd = fuzz_input_file(data, size);
        _cleanup_(search_freep) Search *search = NULL;
        Identity identity;
        FoundName found;
        Key key;

        if (text && identity_parse(text, text, &identity))
                for (KeyKind kind = 0; kind < KEY_KIND_COUNT; kind++)
                        if (identity_key(&identity, kind, &key) &&
                            (key.path[0] == '/' || startswith(key.path, "..") || strstr(key.path, "/..") ||
                             strpbrk(key.path, "?#%\\ \n")))
                                abort();

        if (!search_identify_file(fd, &identity) || search_new(&identity, SEARCH_NAMES, &search) < 0)
                return 0;
        (void) search_offer(search, fd, "input");
        (void) search_finish(search);
        identity.has_bias = true;
        (void) search_find(search, 4 * KIB, &found);
        return 0;
}
